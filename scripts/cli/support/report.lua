-- Prints a command's figures and its progress.
local native = require("cli.native")
local portable = require("cli.support.portable")

local PROGRESS_SECONDS = 3

local report = {}

---@return fun(format: string, ...: any) progress prints to standard error at intervals, so a short job prints nothing
function report.new_progress()
  local due = native.now() + PROGRESS_SECONDS
  return function(format, ...)
    if native.now() < due then return end
    due = native.now() + PROGRESS_SECONDS
    io.stderr:write(format:format(...), "\n")
  end
end

---@param value number
---@param digits integer
---@return number
function report.round(value, digits)
  local scale = 10 ^ digits
  return math.floor(value * scale + 0.5) / scale
end

---Sorts the values, and gives the one below which that share of them lie.
---@param values number[]
---@param ... number shares
---@return number ...
function report.percentiles(values, ...)
  table.sort(values)
  local results = {}
  for index, share in ipairs({ ... }) do
    results[index] = report.round(values[math.floor(share * (#values - 1)) + 1] or 0, 4)
  end
  return portable.unpack(results)
end

---@param value any
---@return string
local function show(value)
  if type(value) == "number" then return ("%.10g"):format(value) end
  if type(value) ~= "table" then return tostring(value) end
  local parts = {}
  for key, item in pairs(value) do
    parts[#parts + 1] = (value[1] and "" or key .. " ") .. show(item)
  end
  if not value[1] then table.sort(parts) end
  return table.concat(parts, ", ")
end

---JSON holds only UTF-8, and a name from a game may be any bytes.
---@param value any
---@param repair fun(text: string, at: integer): string takes a string and its first bad byte, until none is left
---@return any copy
function report.as_utf8(value, repair)
  local at = type(value) == "string" and native.find_invalid_utf8(value)
  if at then return report.as_utf8(repair(value, at), repair) end
  if type(value) ~= "table" then return value end
  local copy = {}
  for key, item in pairs(value) do
    copy[report.as_utf8(key, repair)] = report.as_utf8(item, repair)
  end
  return copy
end

---@param figures table<string, any>
---@param as_json? boolean
function report.print(figures, as_json)
  if as_json then return print(native.json(figures)) end
  local lines = {}
  for name, value in pairs(figures) do
    lines[#lines + 1] = ("%-31s %s"):format(name, show(value))
  end
  table.sort(lines)
  print(table.concat(lines, "\n"))
end

return report
