-- Draws the arena around the player. Its lengths are metres, with y up.
local draw_fighter = require("fighter")
local effects = require("effects")
local floor = require("floor")
local hud = require("hud")
local paint = require("paint")

local graphics = love.graphics

-- The metres in view from the top of the window to the bottom.
local VIEW = 22
-- How far past the wall the view goes, which keeps a player in a corner clear of the scores and the map.
local MARGIN = 6

local scene = {}

local camera = love.math.newTransform()

---The angle from a player to a place in the window, in radians.
---@param from Player
---@param x number
---@param y number
---@return number
function scene.bearing(from, x, y)
  x, y = camera:inverseTransformPoint(x, y)
  return paint.angle_of(x - from.x, y - from.y)
end

---@param players Player[]
---@param own? Player
function scene.draw(players, own)
  local width, height = graphics.getDimensions()
  local scale = height / VIEW
  local function follow(place, pixels)
    local reach = math.max(0, floor.WALL + MARGIN - pixels / 2 / scale)
    return math.max(-reach, math.min(place or 0, reach))
  end
  camera:setTransformation(
    width / 2,
    height / 2,
    0,
    scale,
    -scale,
    follow(own and own.x, width),
    follow(own and own.y, height)
  )
  graphics.clear(paint.rgb(0x0a1120))
  graphics.push("all")
  graphics.applyTransform(camera)
  graphics.setLineStyle("rough")
  floor.draw()
  for _, player in ipairs(players) do
    draw_fighter(player, player == own)
  end
  effects.draw()
  graphics.pop()
  for _, player in ipairs(players) do
    hud.draw_label(player, camera:transformPoint(player.x, player.y + 1.2))
  end
end

return scene
