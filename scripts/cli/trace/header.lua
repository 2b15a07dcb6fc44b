-- Finds a trace's header, and with it the delimiter and the place of each column.
local native = require("cli.native")

---@class TraceHeader
---@field line integer
---@field start integer where its line begins in the text
---@field delimiter string
---@field cells string[]
---@field columns table<string, integer> by name
---@field found integer how many of the known columns it has
---@field problem? string

local DELIMITERS = { ",", ";", "\t", "|", " " }
local LINES_SEARCHED = 100
local REQUIRED = { "time", "id", "x", "y" }
local KNOWN = { time = true, id = true, x = true, y = true, z = true, yaw = true }
local UNITS = {
  time = { wanted = "seconds", s = true, sec = true, seconds = true },
  yaw = { wanted = "degrees", deg = true, degrees = true, ["°"] = true },
}

local headers = {}

---@param column string
---@param unit string in lower case
---@return string? wanted nil if the unit will do
function headers.wanted_unit(column, unit)
  return UNITS[column] and not UNITS[column][unit] and UNITS[column].wanted or nil
end

---@param header TraceHeader
local function name_columns(header)
  for index, cell in ipairs(header.cells) do
    local name, rest = cell:lower():gsub("\u{A0}", " "):match("^[#%s]*(%a*)%s*(.*)")
    local unit = rest:match("^[%(%[](.*)[%)%]]$")
    if KNOWN[name] and (unit or rest == "") then
      if header.columns[name] then
        header.problem = ('columns %d and %d are both "%s"'):format(header.columns[name], index, name)
      elseif unit and headers.wanted_unit(name, unit) then
        header.problem = ('column "%s" must be in %s'):format(cell, UNITS[name].wanted)
      end
      header.columns[name], header.found = index, header.found + 1
    end
  end
end

---@param header TraceHeader
---@return string? name
local function missing_column(header)
  for _, name in ipairs(REQUIRED) do
    if not header.columns[name] then return name end
  end
end

---@param path string
---@param text string
---@return TraceHeader
function headers.find(path, text)
  local best, line = nil, 0
  for start, content in text:gmatch("()([^\n]*)\n?") do
    line = line + 1
    for _, delimiter in ipairs(DELIMITERS) do
      local _, cells = native.csv_rows(content, delimiter)()
      local header = { line = line, start = start, delimiter = delimiter, cells = cells or {}, columns = {}, found = 0 }
      name_columns(header)
      if not missing_column(header) then
        if header.problem then error(("%s:%d: %s"):format(path, line, header.problem), 0) end
        return header
      end
      if header.found > (best and best.found or 0) then best = header end
    end
    if line == LINES_SEARCHED then break end
  end
  local cause = best and ('%d: the header has no column "%s"'):format(best.line, missing_column(best)) or "1: no header"
  error(("%s:%s (a trace has the columns time, id, x, y, and perhaps z and yaw)"):format(path, cause), 0)
end

return headers
