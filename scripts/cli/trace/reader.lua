-- Reads a movement trace: CSV with the columns time, id, x, y, and perhaps z and yaw.
local headers = require("cli.trace.header")
local native = require("cli.native")
local portable = require("cli.support.portable")
local read_text = require("cli.support.text")

---@class Trajectory
---@field id string as in the file
---@field rows number[][] time, x, y, z, yaw, and the row's line; in order of time

---@class TraceCell
---@field line integer
---@field column string
---@field text string

local NUMBERS = { "time", "x", "y", "z", "yaw" }
local OPTIONAL = { z = true, yaw = true } -- such a column may be empty throughout
local LINE = #NUMBERS + 1
local MAGNITUDE_MAX = 1e10

-- Every tick of a gap is played, so one mistyped time could take days.
local GAP_MAX = 3600

---@class TraceReader
---@field path string
---@field header TraceHeader
---@field marks table<string, TraceCell> the first cell that has each decimal mark
---@field has_decimal_comma boolean whether some comma cannot be a thousands separator
---@field first_empty table<string, integer> a line, by column
---@field is_filled table<string, boolean> by column
local Reader = {}
Reader.__index = Reader

---@param line number
---@param column string?
---@param format string
function Reader:fail(line, column, format, ...)
  local place = column and ('column %d ("%s"): '):format(self.header.columns[column], column) or ""
  error(("%s:%d: %s%s"):format(self.path, line, place, format:format(...):gsub("%c", " ")), 0)
end

---@param line integer
---@param cells string[]
---@param column string
---@return string
function Reader:cell(line, cells, column)
  local text = cells[self.header.columns[column]] or ""
  if text:find("\u{A0}", 1, true) then text = text:gsub("^\u{A0}", ""):gsub("\u{A0}$", "") end
  if text == "" then self:fail(line, column, "the value is missing") end
  return text
end

---@param line integer
---@param column string
---@param text string
---@return number
function Reader:number(line, column, text)
  local mark = text:match("[.,]")
  local number = not text:find("[xX]") and portable.number((text:gsub(",", "."):gsub("^\u{2212}", "-")))
  if not number then
    self:fail(line, column, '"%s" is not a plain number, such as -1234.5', text:sub(1, 40))
  elseif math.abs(number + 0.0) > MAGNITUDE_MAX then
    self:fail(line, column, "%s is out of range (at most %g either way)", text:sub(1, 40), MAGNITUDE_MAX)
  end
  if mark and not self.marks[mark] then self.marks[mark] = { line = line, column = column, text = text } end
  if mark == "," and not text:find("^[^%d,]*[1-9]%d?%d?,%d%d%d$") then self.has_decimal_comma = true end
  return number + 0.0
end

---"1,234" is read as a fraction only where the file shows that its commas are decimal marks.
function Reader:check_marks()
  local comma, point = self.marks[","], self.marks["."]
  if comma and point then
    local cause = '"%s" has a comma, but "%s" on line %d has a point; use one decimal mark and no thousands separator'
    self:fail(comma.line, comma.column, cause, comma.text, point.text, point.line)
  elseif comma and not self.has_decimal_comma and self.header.delimiter ~= ";" then
    local cause = '"%s" could be a fraction or thousands; use a decimal point and no thousands separator'
    self:fail(comma.line, comma.column, cause, comma.text)
  end
end

---Blank rows, comments, Markdown fences, and the header again where files were joined.
---@param cells string[]
---@return boolean
function Reader:is_filler(cells)
  local time = self.header.columns.time
  if cells[time] == self.header.cells[time] then return true end
  return table.concat(cells, "", 2) == "" and (cells[1] == "" or cells[1]:find("^[#`]") ~= nil)
end

---Whether a row only gives the columns' units, as some tools write below the header.
---@param line integer
---@param cells string[]
---@return boolean
function Reader:is_units(line, cells)
  for _, column in ipairs(NUMBERS) do
    if (cells[self.header.columns[column]] or ""):find("%d") then return false end
  end
  if (cells[self.header.columns.time] or "") == "" then return false end
  for _, column in ipairs(NUMBERS) do
    local unit = (cells[self.header.columns[column]] or ""):lower():gsub("[][()]", "")
    local wanted = unit:find("[^-]") and headers.wanted_unit(column, unit)
    if wanted then self:fail(line, column, 'the unit must be %s, not "%s"', wanted, unit:sub(1, 40)) end
  end
  return true
end

---@param line integer
---@param cells string[]
---@return number[]
function Reader:row(line, cells)
  local width, row = #self.header.cells, { 0.0, 0.0, 0.0, 0.0, 0.0, line }
  if table.concat(cells, "", width + 1) ~= "" then
    self:fail(line, nil, "the row has %d cells, but the header has %d", #cells, width)
  end
  for index, column in ipairs(NUMBERS) do
    local place = self.header.columns[column]
    if place and OPTIONAL[column] and (cells[place] or "") == "" then
      self.first_empty[column] = self.first_empty[column] or line
    elseif place then
      row[index], self.is_filled[column] = self:number(line, column, self:cell(line, cells, column)), true
    end
    if self.first_empty[column] and self.is_filled[column] then
      self:fail(self.first_empty[column], column, "the value is missing")
    end
  end
  return row
end

---@param text string from the header on
---@return Trajectory[]
function Reader:trajectories(text)
  local trajectories, by_id = {}, {}
  for offset, cells in native.csv_rows(text, self.header.delimiter) do
    local line = self.header.line + offset - 1
    if not cells then
      self:fail(line, nil, "a quote is never closed")
    elseif not self:is_filler(cells) and (trajectories[1] or not self:is_units(line, cells)) then
      local id = self:cell(line, cells, "id")
      if not by_id[id] then
        by_id[id] = { id = id, rows = {} }
        table.insert(trajectories, by_id[id])
      end
      table.insert(by_id[id].rows, self:row(line, cells))
    end
  end
  if #trajectories == 0 then self:fail(self.header.line, nil, "there are no rows below the header") end
  return trajectories
end

---Sorts by time where that is needed, and drops rows that only repeat another.
---@param trajectory Trajectory
function Reader:order(trajectory)
  local rows, kept = trajectory.rows, {}
  for index = 2, #rows do
    if rows[index][1] < rows[index - 1][1] then
      table.sort(rows, function(a, b) return a[1] < b[1] or (a[1] == b[1] and a[LINE] < b[LINE]) end)
      break
    end
  end
  for _, row in ipairs(rows) do
    local last = kept[#kept]
    if not last or last[1] ~= row[1] then
      kept[#kept + 1] = row
    else
      for index, column in ipairs(NUMBERS) do
        if row[index] ~= last[index] then
          self:fail(row[LINE], column, 'id "%s" has another value at this time, on line %d', trajectory.id, last[LINE])
        end
      end
    end
  end
  trajectory.rows = kept
end

---A gap that is too long cannot lie inside a span of that length, so only each span's ends are compared.
---@param trajectories Trajectory[]
function Reader:check_gaps(trajectories)
  local spans, by_number = {}, {}
  for _, trajectory in ipairs(trajectories) do
    for _, row in ipairs(trajectory.rows) do
      local number = math.floor(row[1] / GAP_MAX)
      local span = by_number[number]
      if not span then
        span = { first = row, last = row }
        by_number[number], spans[#spans + 1] = span, span
      end
      if row[1] < span.first[1] then span.first = row end
      if row[1] > span.last[1] then span.last = row end
    end
  end
  table.sort(spans, function(a, b) return a.first[1] < b.first[1] end)
  for index = 2, #spans do
    local before, after = spans[index - 1].last, spans[index].first
    if after[1] - before[1] > GAP_MAX then
      local cause = "nothing happens for %.10g seconds after line %d (at most %d; times are in seconds)"
      self:fail(after[LINE], "time", cause, after[1] - before[1], before[LINE], GAP_MAX)
    end
  end
end

---@param a Trajectory
---@param b Trajectory
---@return boolean
local function is_id_before(a, b)
  -- As floats, which is all that LuaJIT has.
  local first, second = (portable.number(a.id) or math.huge) + 0.0, (portable.number(b.id) or math.huge) + 0.0
  return first < second or (first == second and a.id < b.id)
end

---@param path string
---@return Trajectory[] trajectories in order of id, numbers before names
return function(path)
  local text = read_text(path)
  local header = headers.find(path, text)
  local reader =
    { path = path, header = header, marks = {}, has_decimal_comma = false, first_empty = {}, is_filled = {} }
  setmetatable(reader, Reader)
  local trajectories = reader:trajectories(text:sub(header.start))
  reader:check_marks()
  for _, trajectory in ipairs(trajectories) do
    reader:order(trajectory)
  end
  reader:check_gaps(trajectories)
  table.sort(trajectories, is_id_before)
  return trajectories
end
