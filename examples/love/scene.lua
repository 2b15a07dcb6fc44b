-- Draws the arena around the player. Its lengths are metres, with y up.
local draw_fighter = require("fighter")
local draw_props = require("props")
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

---The way from a player to a place in the window, in metres.
---@param from Player
---@param x number
---@param y number
---@return { x: number, y: number }
function scene.way(from, x, y)
  x, y = camera:inverseTransformPoint(x, y)
  return { x = x - from.x, y = y - from.y }
end

---@param players Player[]
---@param props Prop[]
---@param own? Player
function scene.draw(players, props, own)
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
  draw_props(props, "platform")
  draw_props(props, "crate")
  for _, player in ipairs(players) do
    draw_fighter(player, player == own)
  end
  draw_props(props, "grenade")
  effects.draw()
  graphics.pop()
  for _, player in ipairs(players) do
    hud.draw_label(player, camera:transformPoint(player.x, player.y + 1.2))
  end
end

return scene
