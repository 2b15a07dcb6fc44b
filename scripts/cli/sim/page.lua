-- Writes the report: one HTML page, which loads nothing. Names and figures reach its scripts only as escaped data.
local native = require("cli.native")
local number = require("cli.support.text_table").number
local tables = require("cli.sim.tables")

-- These can be told apart with any colour vision.
local COLOURS = { "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555" }

-- `key` names the measure in a run's timeline; the chart without one shows the run's percentiles.
local CHARTS = {
  { key = "bytes", heading = "Cost", note = "State bytes a second sent to this client." },
  { key = "mean", heading = "Usual error", note = "Mean distance from where an entity is drawn to where it was." },
  { key = "worst", heading = "Worst error", note = "The furthest off that anything was drawn. Peaks show as jerks." },
  { heading = "How often", note = "At 95, the error that 95% of all drawn positions stay within." },
}

local page = {}

-- Every report begins with this, also those of earlier releases. It ends within the content security policy.
page.START = [[
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:]]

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
.chart { position: relative; height: 220px }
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

---@param rows TextTable
---@return string
local function table_of(rows)
  local parts = {}
  for index, row in ipairs(rows) do
    local tag = index == 1 and "th" or "td"
    parts[#parts + 1] = "<tr>"
    for column, cell in ipairs(row) do
      local class = column <= rows.labels and ' class="label"' or ""
      parts[#parts + 1] = ("<%s%s>%s</%s>"):format(tag, class, escape(cell), tag)
    end
  end
  return "<table>" .. table.concat(parts) .. "</table>"
end

---@param runs NamedRun[]
---@param chart { key?: string, heading: string, note: string }
---@return string html a canvas with the points for charts.js to draw, and a legend
local function chart_of(runs, chart)
  local lines, has_values = {}, false
  for index, run in ipairs(runs) do
    local points = {}
    for at, point in ipairs(chart.key and run.timeline or run.spread or {}) do
      points[at] = type(point) == "number" and { x = at - 1, y = point } or { x = point.time, y = point[chart.key] }
      has_values = has_values or points[at].y ~= nil
    end
    lines[index] = { colour = colour(index), points = points[1] and points }
  end
  if not has_values then return '<p class="empty">Nothing was drawn for long enough to measure.</p>' end
  local canvas = '<div class="chart"><canvas role="img" aria-label="%s. %s" data-x="%s" data-lines="%s"></canvas></div>'
  local x_label = chart.key and "seconds into the trace" or "percentile"
  local legend = each_run(runs, function(_, label) return "<span>" .. label .. "</span>" end)
  return canvas:format(chart.heading, chart.note, x_label, escape(native.json(lines)))
    .. (#runs > 1 and '<div class="legend">' .. legend .. "</div>" or "")
end

---@return string? source of Chart.js and then charts.js; nil in a build without Chart.js
local function chart_script()
  local library = native.embedded_files("inspector")["chart.min.js"]
  if not library:find("%S") then return nil end
  -- A browser hashes a script with plain line feeds.
  return ((library .. "\n" .. native.embedded_files("command")["cli/sim/charts.js"]):gsub("\r\n?", "\n"))
end

---@param title string
---@param subtitle string
---@param runs NamedRun[]
---@return string html
function page.html(title, subtitle, runs)
  local script = chart_script()
  local parts = {
    page.START .. (script and ("; script-src 'sha256-%s'"):format(native.sha256_base64(script)) or "") .. '">',
    HEAD .. ("<title>%s</title>\n<h1>%s</h1><p>%s</p>"):format(escape(title), escape(title), escape(subtitle)),
    '<div class="cards">' .. each_run(runs, card) .. "</div>",
    script and "<noscript><p>The charts need JavaScript.</p></noscript>"
      or "<p>There are no charts, as Tidelock was built without Chart.js.</p>",
    "<main>",
  }
  local function add(id, heading, note, body)
    local class = body:find("^<table") and ' class="wide"' or ""
    parts[#parts + 1] = ('<section id="%s"%s><h2>%s</h2><p>%s</p>%s</section>'):format(id, class, heading, note, body)
  end
  for _, chart in ipairs(script and CHARTS or {}) do
    add(chart.key or "spread", chart.heading, chart.note, chart_of(runs, chart))
  end
  local tiers, totals = table_of(tables.tiers(runs)), table_of(tables.totals(runs))
  add("tiers", "Tiers", "Entities are a mean over time. Errors are in the game's unit.", tiers)
  add("totals", "Totals", "Wire bytes add each packet's header and encryption to the state.", totals)
  return table.concat(parts, "\n") .. "</main>" .. (script and "<script>" .. script .. "</script>" or "") .. "</html>\n"
end

return page
