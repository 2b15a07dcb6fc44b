-- The log of `serve` and `replay`, on standard error: lines of text, or one JSON object on each line.
local native = require("cli.native")
local report = require("cli.support.report")

local RANKS = { info = 1, warning = 2, error = 3 }

---@class Log
---@field least integer the rank of the lowest level that is written
---@field is_json boolean
---@field lost integer lines since the last that could be written
local Log = {}
Log.__index = Log

---@param text string
---@param at integer
---@return string
local function replace_byte(text, at) return text:sub(1, at - 1) .. "\u{FFFD}" .. text:sub(at + 1) end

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
    local entry = { time = os.date("!%Y-%m-%dT%H:%M:%SZ"), level = level, message = message, status = status }
    line = native.json(report.as_utf8(entry, replace_byte))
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
