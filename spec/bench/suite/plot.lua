-- Has gnuplot draw a client's bytes against each tier's error, which is on a logarithmic axis.
local shell = require("spec.support.shell")

local COLOURS = { "#0b62a4", "#b45309", "#15803d" }
local LEAST_CENTIMETRES = 0.4

local SCRIPT = [[
set terminal svg size 640,360 font "sans-serif,12" background "white" noenhanced
set encoding utf8
set title "State bytes per client a second, for all tiers together"
set xlabel "p95 position error, cm"
set logscale x
set xtics (1, 3, 10, 30, 100) scale 0
set ytics 2000 scale 0
set grid linetype 1 linecolor "#dddddd"
set border 0
set key outside right top
plot [%g:300] [0:8000] %s
%s]]

---@param points { label: string, figures: table }[]
---@param tiers { name: string }[] the last of which gets the points' labels
---@return string svg
return function(points, tiers)
  local curves, blocks = {}, {}
  for index, tier in ipairs(tiers) do
    local rows = {}
    for at, point in ipairs(points) do
      local centimetres = math.max(100 * (point.figures.position_error_p95[tier.name] or 0), LEAST_CENTIMETRES)
      rows[at] = ("%g %g %s\n"):format(centimetres, point.figures.state_bytes_per_client_second, point.label)
    end
    local curve = '"-" with linespoints pointtype 7 pointsize 0.6 linewidth 1.5 linecolor "%s" title "%s"'
    curves[index], blocks[index] = curve:format(COLOURS[index], tier.name), table.concat(rows) .. "e\n"
  end
  curves[#curves + 1], blocks[#blocks + 1] = '"-" with labels left offset 0.7,0.5 notitle', blocks[#blocks]
  local script = SCRIPT:format(LEAST_CENTIMETRES, table.concat(curves, ", "), table.concat(blocks))
  return shell.output(("printf %%s %s | gnuplot"):format(shell.quote(script)))
end
