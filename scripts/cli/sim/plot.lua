-- Draws line plots as SVG.
local number = require("cli.support.grid").number
local portable = require("cli.support.portable")

---@class PlotLine
---@field colour string
---@field [integer] { [1]: number, [2]?: number } x, rising, and y; without a y the line breaks

local WIDTH, HEIGHT = 520, 220
local LEFT, RIGHT, TOP, BOTTOM = 52, 504, 10, 180
local FLATTENS = 20

---@param span number
---@return number step 1, 2 or 5 times a power of ten, for at most six marks
local function mark_step(span)
  local power = 10 ^ math.floor(portable.log10(span / 5))
  for _, factor in ipairs({ 1, 2, 5 }) do
    if span / (power * factor) <= 5.001 then return power * factor end
  end
  return power * 10
end

---@param line PlotLine
---@param x_of fun(x: number): number
---@param y_of fun(y: number): number
---@return string
local function draw_line(line, x_of, y_of)
  local path, is_joined = {}, false
  for _, point in ipairs(line) do
    -- A step of no length shows a point that has no neighbours.
    if point[2] then
      path[#path + 1] = portable.format(is_joined and "L%.1f %.1f" or "M%.1f %.1fh0", x_of(point[1]), y_of(point[2]))
    end
    is_joined = point[2] ~= nil
  end
  return ('<path class="line" stroke="%s" d="%s"/>'):format(line.colour, table.concat(path))
end

---Where one line would press another flat, the marks are powers of ten.
---@param usual number the lowest median of a line
---@param highest number
---@return number[] marks evenly spaced
---@return fun(y: number): number height from 0 to 1
---@return boolean is_logarithmic
local function y_axis(usual, highest)
  local marks, top = {}, highest > 0 and highest or 1
  if usual > 0 and top > FLATTENS * usual then
    local first, last = math.floor(portable.log10(usual / 3)), math.ceil(portable.log10(top))
    for power = first, last do
      marks[#marks + 1] = 10 ^ power
    end
    return marks, function(y) return math.max(portable.log10(y) - first, 0) / (last - first) end, true
  end
  local step = mark_step(top)
  for mark = 0, math.ceil(top / step) do
    marks[mark + 1] = mark * step
  end
  return marks, function(y) return y / marks[#marks] end, false
end

---@param lines PlotLine[]
---@param x_label string
---@return string html
return function(lines, x_label)
  local low, high, usual, top = math.huge, -math.huge, math.huge, nil
  for _, line in ipairs(lines) do
    local heights = {}
    for _, point in ipairs(line) do
      low, high = math.min(low, point[1]), math.max(high, point[1])
      heights[#heights + 1] = point[2]
    end
    table.sort(heights)
    if heights[1] then
      usual, top = math.min(usual, heights[math.ceil(#heights / 2)]), math.max(top or 0, heights[#heights])
    end
  end
  if not top then return '<p class="empty">Nothing was drawn for long enough to measure.</p>' end
  high = math.max(high, low + 1)
  local x_step, y_marks, height_of, is_logarithmic = mark_step(high - low), y_axis(usual, top)
  local function x_of(x) return LEFT + (x - low) / (high - low) * (RIGHT - LEFT) end
  local function y_of(y) return BOTTOM - height_of(y) * (BOTTOM - TOP) end
  local parts = { ('<svg viewBox="0 0 %d %d" role="img">'):format(WIDTH, HEIGHT) }
  local function add(format, ...) parts[#parts + 1] = portable.format(format, ...) end
  for _, mark in ipairs(y_marks) do
    local y = y_of(mark)
    add('<path class="rule" d="M%d %.1fH%d"/>', LEFT, y, RIGHT)
    add('<text x="%d" y="%.1f" text-anchor="end">%s</text>', LEFT - 8, y + 4, number(mark))
  end
  -- Under LuaJIT math.ceil can give -0, which would be printed so.
  for mark = 0 - math.floor(-low / x_step), math.floor(high / x_step) do
    add('<text x="%.1f" y="%d" text-anchor="middle">%.12g</text>', x_of(mark * x_step), BOTTOM + 17, mark * x_step)
  end
  add('<text x="%d" y="%d" text-anchor="middle">%s</text>', (LEFT + RIGHT) / 2, HEIGHT - 4, x_label)
  if is_logarithmic then add('<text x="0" y="%d">log scale</text>', HEIGHT - 4) end
  for _, line in ipairs(lines) do
    add("%s", draw_line(line, x_of, y_of))
  end
  return table.concat(parts) .. "</svg>"
end
