-- Writes the report: one page with no script, which loads nothing.
local number = require("cli.support.grid").number
local plot = require("cli.sim.plot")
local tables = require("cli.sim.tables")

-- Told apart with any colour vision.
local COLOURS = { "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555" }

local page = {}

-- A file that begins so is a report, of this release or an earlier one.
page.START = [[
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
]]

local HEAD = [[
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<style>
body { margin: 0 auto; padding: 24px; max-width: 1120px; color: #1c2430; background: #f4f5f7 }
body { font: 14px/1.45 system-ui, sans-serif }
h1 { margin: 0; font-size: 22px; overflow-wrap: anywhere }
h2 { margin: 0; font-size: 15px }
p { margin: 2px 0 10px; color: #5a6472 }
.empty { padding: 60px 0; text-align: center }
.cards, main { display: grid; gap: 14px; margin: 14px 0 }
.cards { grid-template-columns: repeat(auto-fit, minmax(min(330px, 100%), 1fr)) }
main { grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr)) }
section { padding: 14px 16px; overflow-x: auto; background: #fff; border: 1px solid #dfe3e8; border-radius: 8px }
.wide { grid-column: 1 / -1 }
.cards h2 { overflow-wrap: anywhere }
.cards div { display: inline-block; margin: 6px 18px 0 0; color: #5a6472; font-size: 12px }
.cards b { display: block; color: #1c2430; font-size: 20px }
.key { display: inline-block; width: 10px; height: 10px; margin-right: 6px; border-radius: 50% }
.legend { margin-top: 6px; font-size: 12px } .legend span { margin-right: 14px }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 4px 8px; text-align: right; white-space: nowrap; border-bottom: 1px solid #eceef1 }
th { color: #5a6472; font-weight: 600 }
.label { text-align: left }
svg { display: block; width: 100% } svg text { font-size: 11px; fill: #5a6472 }
.rule { stroke: #e6e9ed } .line { fill: none; stroke-width: 1.6; stroke-linejoin: round; stroke-linecap: round }
</style>
]]

---@param text string
---@return string
local function escape(text)
  return (text:gsub("[%c&<>\"']", function(character) return ("&#%d;"):format(character:byte()) end))
end

---@param index integer
---@return string
local function colour(index) return COLOURS[(index - 1) % #COLOURS + 1] end

---@param runs NamedRun[]
---@param render fun(run: NamedRun, label: string): string
---@return string
local function each_run(runs, render)
  local parts = {}
  for index, run in ipairs(runs) do
    parts[index] = render(run, ('<i class="key" style="background:%s"></i>%s'):format(colour(index), escape(run.name)))
  end
  return table.concat(parts)
end

---@param run NamedRun
---@param label string
---@return string
local function card(run, label)
  local figures, figure = run.figures, "<div><b>%s</b>%s</div>"
  return ("<section><h2>%s</h2>%s%s%s</section>"):format(
    label,
    figure:format(number(figures.state_bytes_per_second), "state bytes/s"),
    figure:format(number(figures.error_p95), "error p95"),
    figure:format(figures.lag_p50 and number(math.floor(figures.lag_p50 * 1000 + 0.5)) .. " ms" or "-", "behind host")
  )
end

---@param rows Grid
---@return string
local function table_of(rows)
  local parts = {}
  for index, row in ipairs(rows) do
    local tag = index == 1 and "th" or "td"
    parts[#parts + 1] = "<tr>"
    for column, cell in ipairs(row) do
      parts[#parts + 1] = ("<%s%s>%s</%s>"):format(
        tag,
        column <= rows.labels and ' class="label"' or "",
        escape(cell),
        tag
      )
    end
  end
  return "<table>" .. table.concat(parts) .. "</table>"
end

---@param runs NamedRun[]
---@param key string of the timeline's points, or "spread"
---@return string
local function plot_of(runs, key)
  local lines = {}
  for index, run in ipairs(runs) do
    lines[index] = { colour = colour(index) }
    for at, point in ipairs((key == "spread" and run.spread or key ~= "spread" and run.timeline) or {}) do
      lines[index][at] = type(point) == "number" and { at - 1, point } or { point.time, point[key] }
    end
  end
  local legend = each_run(runs, function(_, label) return "<span>" .. label .. "</span>" end)
  return plot(lines, key == "spread" and "percentile" or "seconds into the trace")
    .. (#runs > 1 and '<div class="legend">' .. legend .. "</div>" or "")
end

---@param title string
---@param subtitle string
---@param runs NamedRun[]
---@return string html
function page.html(title, subtitle, runs)
  local parts = {
    page.START .. HEAD,
    ("<title>%s</title>\n<h1>%s</h1><p>%s</p>"):format(escape(title), escape(title), escape(subtitle)),
    '<div class="cards">' .. each_run(runs, card) .. "</div><main>",
  }
  local function add(id, heading, note, body)
    local class = body:find("^<table") and ' class="wide"' or ""
    parts[#parts + 1] = ('<section id="%s"%s><h2>%s</h2><p>%s</p>%s</section>'):format(id, class, heading, note, body)
  end
  add("bytes", "Cost", "State bytes a second sent to this client.", plot_of(runs, "bytes"))
  add("mean", "Usual error", "Mean distance from where an entity is drawn to where it was.", plot_of(runs, "mean"))
  add("worst", "Worst error", "The furthest off that anything was drawn. Peaks show as jerks.", plot_of(runs, "worst"))
  add("spread", "How often", "At 95, the error that 95% of all drawn positions stay within.", plot_of(runs, "spread"))
  add("tiers", "Tiers", "Entities are a mean over time. Errors are in the game's unit.", table_of(tables.tiers(runs)))
  add(
    "totals",
    "Totals",
    "Wire bytes add each packet's header and encryption to the state.",
    table_of(tables.totals(runs))
  )
  return table.concat(parts, "\n") .. "</main></html>\n"
end

return page
