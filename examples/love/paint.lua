-- The colours and the few shapes that everything is drawn with.
local graphics = love.graphics

local paint = {}

---@alias Colour number[] red, green, blue and perhaps alpha, from 0 to 1

-- Names that differ by one in their last letter are this far apart in hue, so numbered names never look alike.
local GOLDEN_ANGLE = 137.508
local GLOW_PIXELS = 64

---@param x number
---@param y number
---@return number radians
function paint.angle_of(x, y) return math.atan2(y, x) end ---@diagnostic disable-line: deprecated

---@param hex integer
---@param alpha? number
---@return Colour
function paint.rgb(hex, alpha)
  return { math.floor(hex / 65536) / 255, math.floor(hex / 256) % 256 / 255, hex % 256 / 255, alpha or 1 }
end

---The same as on the arena's page.
---@param name string
---@param lightness number from 0 to 1
---@param alpha? number
---@return Colour
function paint.colour_of(name, lightness, alpha)
  local hash = 0
  for at = 1, #name do
    hash = (hash * 37 + name:byte(at)) % 65521
  end
  local colour, chroma = {}, 0.85 * math.min(lightness, 1 - lightness)
  for channel, offset in ipairs({ 0, 8, 4 }) do
    local sector = (offset + hash * GOLDEN_ANGLE / 30) % 12
    colour[channel] = lightness - chroma * math.max(-1, math.min(sector - 3, 9 - sector, 1))
  end
  colour[4] = alpha or 1
  return colour
end

---@type fun(colour: Colour, x: number, y: number, radius: number)
function paint.disc(colour, x, y, radius)
  graphics.setColor(colour)
  graphics.circle("fill", x, y, radius, 20)
end

---@type fun(colour: Colour, width: number, x: number, y: number, radius: number)
function paint.ring(colour, width, x, y, radius)
  graphics.setColor(colour)
  graphics.setLineWidth(width)
  graphics.circle("line", x, y, radius, 64)
end

---A line with round ends.
---@type fun(colour: Colour, width: number, x: number, y: number, to_x: number, to_y: number)
function paint.line(colour, width, x, y, to_x, to_y)
  graphics.push()
  graphics.translate(x, y)
  graphics.rotate(paint.angle_of(to_x - x, to_y - y))
  graphics.setColor(colour)
  local length, radius = math.sqrt((to_x - x) ^ 2 + (to_y - y) ^ 2), width / 2
  graphics.rectangle("fill", -radius, -radius, length + width, width, radius, radius, 6)
  graphics.pop()
end

local glow_pixels = love.image.newImageData(GLOW_PIXELS, GLOW_PIXELS)
glow_pixels:mapPixel(function(x, y)
  local distance = math.sqrt((2 * (x + 0.5) / GLOW_PIXELS - 1) ^ 2 + (2 * (y + 0.5) / GLOW_PIXELS - 1) ^ 2)
  return 1, 1, 1, math.max(0, 1 - distance) ^ 1.5
end)
local glow = graphics.newImage(glow_pixels)

---@type fun(colour: Colour, x: number, y: number, radius: number)
function paint.glow(colour, x, y, radius)
  graphics.push("all")
  graphics.setBlendMode("add")
  graphics.setColor(colour)
  graphics.draw(glow, x - radius, y - radius, 0, 2 * radius / GLOW_PIXELS)
  graphics.pop()
end

return paint
