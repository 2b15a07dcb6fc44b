-- Runs one subcommand. Each is a file beside this one that returns a Command.
local options = require("cli.support.options")
local tl = require("tidelock")

local COMMANDS = { "init", "check", "serve", "replay", "bots", "token", "sim", "tune", "bench", "encode", "decode" }

---@return string
local function overview()
  local lines = { "usage: tidelock COMMAND [OPTIONS]", "" }
  for _, name in ipairs(COMMANDS) do
    lines[#lines + 1] = ("  %-6s %s"):format(name, require("cli." .. name).summary)
  end
  return table.concat(lines, "\n") .. "\n\nEach command has --help.\n"
end

---@param arguments string[]
---@return integer status
return function(arguments)
  -- Another program may wait for a line, and LuaJIT's print does not flush.
  io.stdout:setvbuf("line")
  local name = table.remove(arguments, 1)
  if name == "--help" or name == "-h" or name == "help" then
    io.write(overview())
    return 0
  elseif name == "--version" then
    print("tidelock " .. tl.version)
    return 0
  end
  for _, known in ipairs(COMMANDS) do
    if name == known then
      local command = require("cli." .. name)
      local values = options.parse(command, arguments)
      if values then return command.run(values) or 0 end
      io.write(options.help(name, command))
      return 0
    end
  end
  local cause = name and ('unknown command "%s"'):format(name) or "no command given"
  error(("%s (there are %s)"):format(cause, table.concat(COMMANDS, ", ")), 0)
end
