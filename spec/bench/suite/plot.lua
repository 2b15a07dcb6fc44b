-- Draws a client's bytes against each tier's error, which is on a logarithmic axis.
local WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 640, 360, 56, 580, 36, 312
local LEAST_METRES, MOST_METRES, MOST_BYTES = 0.004, 3, 8000
local COLOURS = { "#0b62a4", "#b45309", "#15803d" }

local function x_of(metres)
  local share = math.log(math.max(metres / LEAST_METRES, 1)) / math.log(MOST_METRES / LEAST_METRES)
  return LEFT + (RIGHT - LEFT) * share
end

local function y_of(bytes) return BOTTOM - (BOTTOM - TOP) * bytes / MOST_BYTES end

return function(points, tiers)
  local parts = {}
  local function add(format, ...) parts[#parts + 1] = format:format(...) end
  local function text(x, y, anchor, words, colour)
    add('<text x="%.0f" y="%.0f" text-anchor="%s" fill="%s">%s</text>', x, y, anchor, colour or "#333", words)
  end
  add(
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">',
    WIDTH,
    HEIGHT
  )
  add('<rect width="%d" height="%d" fill="#fff"/>', WIDTH, HEIGHT)
  for bytes = 0, MOST_BYTES, 2000 do
    add('<path d="M%d %.0fH%d" stroke="#ddd"/>', LEFT, y_of(bytes), RIGHT)
    text(LEFT - 8, y_of(bytes) + 4, "end", bytes)
  end
  for _, centimetres in ipairs({ 1, 3, 10, 30, 100 }) do
    add('<path d="M%.0f %dV%d" stroke="#ddd"/>', x_of(centimetres / 100), TOP, BOTTOM)
    text(x_of(centimetres / 100), BOTTOM + 16, "middle", centimetres)
  end
  text(12, 20, "start", "State bytes per client a second, for all tiers together")
  text((LEFT + RIGHT) / 2, HEIGHT - 10, "middle", "p95 position error, cm")
  for index, tier in ipairs(tiers) do
    local corners, colour = {}, COLOURS[index]
    for _, point in ipairs(points) do
      local x, y =
        x_of(point.figures.position_error_p95[tier.name] or 0), y_of(point.figures.state_bytes_per_client_second)
      corners[#corners + 1] = ("%.0f,%.0f"):format(x, y)
      add('<circle cx="%.0f" cy="%.0f" r="3" fill="%s"/>', x, y, colour)
      if index == #tiers then text(x + 7, y - 5, "start", point.label) end
    end
    add('<polyline points="%s" fill="none" stroke="%s" stroke-width="1.5"/>', table.concat(corners, " "), colour)
    text(RIGHT + 12, TOP + 16 * index, "start", tier.name, colour)
  end
  return table.concat(parts, "\n") .. "\n</svg>\n"
end
