-- Tracers, blasts and bursts of sparks, which last a moment and are this client's alone.
local floor = require("floor")
local paint = require("paint")

local graphics, colour_of = love.graphics, paint.colour_of

local MUZZLE = 1
-- As in ../arena/game.lua.
local BLAST_RADIUS = 3

local effects = {}

---@class Effect
---@field at { x: number, y: number }
---@field angle number
---@field age number
---@field seconds number
---@field draw fun(progress: number, alpha: number) around the origin, as progress goes from 0 to 1

local live = {} ---@type Effect[]

---@param from number
---@param slope number
---@return number
local function to_wall(from, slope) return (floor.WALL - (slope < 0 and -from or from)) / math.abs(slope) end

---@param shooter Player
---@param angle number
---@param length number
function effects.tracer(shooter, angle, length)
  local tip = math.min(length, to_wall(shooter.x, math.cos(angle)), to_wall(shooter.y, math.sin(angle)))
  tip = math.max(tip, MUZZLE)
  local function draw(progress, alpha)
    local tail = MUZZLE + (tip - MUZZLE) * progress ^ 2
    paint.line(colour_of(shooter.name, 0.14, alpha), 0.3, tail, 0, tip, 0)
    paint.line(colour_of(shooter.name, 0.5, alpha), 0.11, tail, 0, tip, 0)
    paint.line({ 1, 1, 1, alpha }, 0.035, tail, 0, tip, 0)
    paint.glow(paint.rgb(0xffc978, math.max(0, 1 - 3 * progress)), MUZZLE + 0.15, 0, 0.8)
    paint.glow(colour_of(shooter.name, 0.68, alpha), tip, 0, 0.6)
  end
  table.insert(live, { at = shooter, angle = angle, age = 0, seconds = 0.35, draw = draw })
end

---@param player Player
---@param radius number
function effects.burst(player, radius)
  local sparks = {}
  for index = 1, 8 * radius do
    sparks[index] = { angle = 2 * math.pi * math.random(), share = 0.4 + 0.6 * math.random() }
  end
  local function draw(progress, alpha)
    local reach = radius * (1 - (1 - progress) ^ 3)
    paint.ring(colour_of(player.name, 0.35, alpha), 0.12 * (1 - progress), 0, 0, 0.8 * reach)
    for _, spark in ipairs(sparks) do
      local x, y = math.cos(spark.angle) * spark.share * reach, math.sin(spark.angle) * spark.share * reach
      paint.disc(colour_of(player.name, 0.75, alpha), x, y, 0.07)
    end
  end
  table.insert(live, { at = player, angle = 0, age = 0, seconds = 0.3 * radius, draw = draw })
end

---@param at number[]
function effects.blast(at)
  local function draw(progress, alpha)
    local reach = BLAST_RADIUS * (1 - (1 - progress) ^ 4)
    paint.glow(paint.rgb(0xff7a2e, alpha), 0, 0, 0.5 + 1.3 * reach)
    paint.glow(paint.rgb(0xfff1d0, (1 - progress) ^ 2), 0, 0, 0.5 + 0.6 * reach)
    paint.ring(paint.rgb(0xffb648, alpha), 0.2 * (1 - progress), 0, 0, reach)
  end
  table.insert(live, { at = { x = at[1], y = at[2] }, angle = 0, age = 0, seconds = 0.7, draw = draw })
end

---@param elapsed number
function effects.age(elapsed)
  for index = #live, 1, -1 do
    live[index].age = live[index].age + elapsed
    if live[index].age >= live[index].seconds then table.remove(live, index) end
  end
end

function effects.draw()
  for _, effect in ipairs(live) do
    local progress = effect.age / effect.seconds
    graphics.push("all")
    graphics.translate(effect.at.x, effect.at.y)
    graphics.rotate(effect.angle)
    graphics.setBlendMode("add")
    effect.draw(progress, 1 - progress ^ 2)
    graphics.pop()
  end
end

return effects
