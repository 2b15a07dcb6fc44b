-- Prints a command's figures.
local native = require("cli.native")
local portable = require("cli.support.portable")

local report = {}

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
