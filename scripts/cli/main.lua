-- Runs one subcommand. Each is a file beside this one that returns a Command.
local options = require("cli.support.options")
local tl = require("tidelock")

local NAMES = { "init", "check", "serve", "replay", "bots", "token", "sim", "tune", "bench", "encode", "decode" }

---@param arguments string[]
---@return integer status
return function(arguments)
  -- Another program may wait for a line, and LuaJIT's print does not flush.
  io.stdout:setvbuf("line")
  local parser, commands = options.new_parser("tidelock " .. tl.version), {}
  for _, name in ipairs(NAMES) do
    commands[name] = require("cli." .. name)
    options.add_command(parser, name, commands[name])
  end
  local values = options.parse(parser, arguments)
  return values and commands[values.command].run(values) or 0
end
