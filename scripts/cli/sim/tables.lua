-- Lays out the figures of runs, for the terminal and the report alike.
local native = require("cli.native")
local number = require("cli.support.text_table").number
local portable = require("cli.support.portable")

---@class NamedRun: Run
---@field name string

local tables = {}

---@param runs { figures: table<string, any> }[]
---@return string[] names of the measured fields that are not positions
function tables.other_fields(runs)
  local names, seen = {}, {}
  for _, run in ipairs(runs) do
    for name, field in pairs(run.figures.fields) do
      if field.type ~= "position" and not seen[name] then
        names[#names + 1], seen[name] = name, true
      end
    end
  end
  table.sort(names)
  return names
end

---@param figures table<string, any>
---@param name string
---@return string
function tables.field_error(figures, name)
  local field = figures.fields[name]
  local class = field and native.field_types()[field.type].class
  local is_turn = class == "angle" or class == "rotation"
  return number(field and field.error_p95) .. (is_turn and "°" or "")
end

---@param from? number
---@param to? number
---@return string
local function change(from, to)
  local ratio = from and to and from > 0 and to / from or 1
  if ratio >= 2 then return ("(%sx) "):format(number(ratio)) end
  return math.abs(ratio - 1) >= 0.005 and portable.format("(%+.0f%%) ", 100 * ratio - 100) or ""
end

---A column for each policy; the later ones are compared with the first.
---@param runs NamedRun[]
---@return TextTable
function tables.totals(runs)
  local rows = { labels = 1, { "" } }
  ---@param label string
  ---@param read fun(figures: table<string, any>): number?, string?
  local function add(label, read)
    local row, first = { label }, read(runs[1].figures)
    for index, run in ipairs(runs) do
      local value, text = read(run.figures)
      row[index + 1] = change(first, value) .. (text or number(value))
    end
    rows[#rows + 1] = row
  end
  for index, run in ipairs(runs) do
    rows[1][index + 1] = run.name
  end
  for _, name in ipairs({ "state bytes", "wire bytes", "packets", "updates" }) do
    add(name .. " a second", function(figures) return figures[name:gsub(" ", "_") .. "_per_second"] end)
  end
  for _, share in ipairs({ "p50", "p95", "p99" }) do
    add("position error " .. share, function(figures) return figures["error_" .. share] end)
  end
  for _, name in ipairs(tables.other_fields(runs)) do
    add(
      name .. " error p95",
      function(figures) return (figures.fields[name] or {}).error_p95, tables.field_error(figures, name) end
    )
  end
  add("seconds behind the host", function(figures) return figures.lag_p50 end)
  return rows
end

---A row for each tier.
---@param runs NamedRun[]
---@return TextTable
function tables.tiers(runs)
  local fields = tables.other_fields(runs)
  local rows = { labels = 1, { "tier", "entities", "bytes/s", "share", "updates/s", "error p50", "p95", "p99" } }
  for _, name in ipairs(fields) do
    table.insert(rows[1], name .. " p95")
  end
  if #runs > 1 then
    rows.labels = 2
    table.insert(rows[1], 1, "policy")
  end
  for _, run in ipairs(runs) do
    local total = 0
    for _, tier in ipairs(run.figures.tiers) do
      total = total + tier.state_bytes_per_second
    end
    for index, tier in ipairs(run.figures.tiers) do
      local bytes = tier.state_bytes_per_second
      local share = portable.format("%.0f%%", bytes > 0 and 100 * bytes / total or 0)
      local row = { tier.name, number(tier.entities), number(bytes), share }
      for _, key in ipairs({ "updates_per_second", "error_p50", "error_p95", "error_p99" }) do
        row[#row + 1] = number(tier[key])
      end
      for _, name in ipairs(fields) do
        row[#row + 1] = tables.field_error(tier, name)
      end
      if #runs > 1 then table.insert(row, 1, index == 1 and run.name or "") end
      rows[#rows + 1] = row
    end
  end
  return rows
end

return tables
