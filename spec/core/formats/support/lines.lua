-- Lines through `tidelock encode` and `decode`, and hex.
local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local compat = require("spec.support.compat")

local lines = {}

function lines.hex(bytes)
  return (bytes:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end))
end

function lines.bytes(hex)
  return (hex:gsub("%s", ""):gsub("..", function(pair) return string.char(tonumber(pair, 16)) end))
end

function lines.run(arguments, input)
  local folder = Folder.new()
  local result = command.run(arguments, ("exec <'%s'"):format(folder:write("input", input)))
  folder:remove()
  return result
end

-- One answer for each line. The command must fail exactly when one of them is an error.
function lines.answers(arguments, inputs)
  local result, answers, status = lines.run(arguments, table.concat(inputs, "\n") .. "\n"), {}, 0
  for line in result.stdout:gmatch("([^\n]*)\n") do
    answers[#answers + 1] = line
    if line:find("^error: ") then status = 1 end
  end
  assert(#answers == #inputs and result.status == status, result.stderr)
  assert(result.stderr == "" or result.stderr:find("^tidelock: [^\n]*\n$"), result.stderr)
  return answers
end

local function is_float(value) return type(value) == "number" and (compat.IS_LUAJIT or math.type(value) == "float") end

-- For comparing: every number as its bits, so that -0.0 is not 0.0 and NaN is itself.
function lines.exact(value)
  if is_float(value) then return "float " .. lines.hex(compat.binary.pack(">d", value)) end
  if type(value) ~= "table" then return value end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = lines.exact(item)
  end
  return copy
end
-- Compiled by Debian 12's LuaJIT, that loop now and then skips keys.
if compat.IS_LUAJIT then package.loaded.jit.off(lines.exact) end

return lines
