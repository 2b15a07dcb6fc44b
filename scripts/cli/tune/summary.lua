-- Prints what `tune` found: the trade-off between bytes and error, and the changes to the policy.
local sorted_pairs = require("cli.tune.policy_source").sorted_pairs
local tables = require("cli.sim.tables")
local text_table = require("cli.support.text_table")

local number = text_table.number
local summary = {}

local BAR_WIDTH = 24
local CURVE_SPACING = 1.12
local CURVE_LOWEST = 0.3

---The runs that no other beats on both bytes and position error, thinned, by rising bytes. The chosen one is kept.
---@param trials Trial[]
---@param chosen table<string, any>
---@return table<string, any>[] figures
function summary.curve(trials, chosen)
  local sorted, order, curve = {}, {}, {}
  for index, trial in ipairs(trials) do
    sorted[index], order[trial] = trial, index
  end
  table.sort(sorted, function(a, b) return a.bytes < b.bytes or a.bytes == b.bytes and order[a] < order[b] end)
  local least, last_bytes = math.huge, 0
  for _, trial in ipairs(sorted) do
    local ratio, off = trial.bytes / chosen.state_bytes_per_second, trial.figures.error_p95 or 0
    local is_apart = trial.bytes > last_bytes * CURVE_SPACING and math.max(ratio, 1 / ratio) > CURVE_SPACING
    if trial.figures == chosen or (is_apart and ratio > CURVE_LOWEST and off < least) then
      curve[#curve + 1], last_bytes = trial.figures, trial.bytes
    end
    least = math.min(least, off)
  end
  return curve
end

---@param entries { label: string, figures?: table<string, any> }[]
---@param fields string[]
---@return TextTable
local function comparison(entries, fields)
  local rows = { labels = 1, { "", "bytes/s", "error p95", "p99" } }
  for _, name in ipairs(fields) do
    table.insert(rows[1], name .. " p95")
  end
  table.insert(rows[1], "seconds behind")
  for _, entry in ipairs(entries) do
    local figures, row = entry.figures, { entry.label, "too many" }
    if figures then
      row =
        { entry.label, number(figures.state_bytes_per_second), number(figures.error_p95), number(figures.error_p99) }
      for _, name in ipairs(fields) do
        row[#row + 1] = tables.field_error(figures, name)
      end
      row[#row + 1] = number(figures.lag_p50)
    end
    rows[#rows + 1] = row
  end
  return rows
end

---@param old TierValues[]
---@param new TierValues[]
---@return TextTable
local function changes(old, new)
  local rows = { labels = 2, { "tier", "setting", "was", "now" } }
  for index, tier in ipairs(new) do
    local was, name = old[index] or { tolerance = {} }, tier.name or ("tier " .. index)
    local function add(what, before, after, absent)
      if before ~= after then
        rows[#rows + 1] = { name, what, before and ("%g"):format(before) or absent, ("%g"):format(after) }
      end
    end
    add("rate", was.rate, tier.rate, "every tick")
    for field, value in sorted_pairs(tier.tolerance) do
      add(field .. " tolerance", was.tolerance[field], value, "exact")
    end
  end
  return rows
end

---@param result TuneResult
---@param old TierValues[]
---@return string
function summary.text(result, old)
  local fields, entries, worst = tables.other_fields({ { figures = result.tuned } }), {}, 1e-9
  for _, point in ipairs(result.curve) do
    worst = math.max(worst, point.error_p95 or 0)
  end
  for index, point in ipairs(result.curve) do
    local bar = ("#"):rep(math.ceil((point.error_p95 or 0) / worst * BAR_WIDTH))
    entries[index] = { label = bar .. (point == result.tuned and " < chosen" or ""), figures = point }
  end
  local curve, edits = comparison(entries, fields), changes(old, result.tiers)
  curve[1][1] = "position error"
  local rivals = comparison({
    { label = "as written", figures = result.original },
    { label = "tolerances alone", figures = result.tolerances_alone },
    { label = "rates alone", figures = result.rates_alone },
    { label = "tuned", figures = result.tuned },
  }, fields)
  return ("The trade-off\n%s\nFor a budget of %s state bytes a second\n%s\n%s"):format(
    text_table.text(curve),
    number(result.budget),
    text_table.text(rivals),
    edits[2] and text_table.text(edits) or "No change does better.\n"
  )
end

return summary
