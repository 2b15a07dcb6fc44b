-- The log of `serve` and `replay`, on standard error: lines of text, or one JSON object on each line.
local native = require("cli.native")

local RANKS = { info = 1, warning = 2, error = 3 }

---@class Log
---@field least integer the rank of the lowest level that is written
---@field is_json boolean
---@field lost integer lines since the last that could be written
local Log = {}
Log.__index = Log

---JSON holds only UTF-8, and a name from the game may be any bytes.
---@param value any
---@return any
local function repaired(value)
  if type(value) == "table" then
    local copy = {}
    for name, member in pairs(value) do
      copy[name] = repaired(member)
    end
    return copy
  end
  while type(value) == "string" do
    local fault = native.find_invalid_utf8(value)
    if not fault then break end
    value = value:sub(1, fault - 1) .. "\u{FFFD}" .. value:sub(fault + 1)
  end
  return value
end

---@param level string
---@param format string
---@return Log
function Log.new(level, format)
  if not RANKS[level] then error(('--log-level takes info, warning or error, not "%s"'):format(level), 0) end
  if format ~= "text" and format ~= "json" then
    error(('--log-format takes text or json, not "%s"'):format(format), 0)
  end
  return setmetatable({ least = RANKS[level], is_json = format == "json", lost = 0 }, Log)
end

---@param level string
---@param message string
---@param status? table
---@return boolean is_taken
function Log:put(level, message, status)
  local line = status and message or "tidelock: " .. message
  if self.is_json then
    line = native.json(
      repaired({ time = os.date("!%Y-%m-%dT%H:%M:%SZ"), level = level, message = message, status = status })
    )
  end
  return native.write_output("stderr", line .. "\n")
end

---@param level "info"|"warning"|"error"
---@param message string
---@param status? table the figures of a status line, which as text has no prefix
function Log:write(level, message, status)
  if self.lost > 0 and self:put("error", ("lines lost while the log could not be written: %d"):format(self.lost)) then
    self.lost = 0
  end
  if RANKS[level] >= self.least and not self:put(level, message, status) then self.lost = self.lost + 1 end
end

return Log
