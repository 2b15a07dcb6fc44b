-- Draws the platform, the crate and the grenades, in metres.
local movement = require("movement")
local paint = require("paint")

local graphics, rgb, disc, line, ring = love.graphics, paint.rgb, paint.disc, paint.line, paint.ring

local SECTORS = 12
local AMBER = 0xffb648

-- Each draws around the origin.
local painters = {} ---@type table<string, fun(prop: Prop)>

function painters.platform()
  local rim = movement.PLATFORM_RADIUS
  ring(rgb(0x050912), 0.5, 0, 0, rim)
  ring(rgb(0x4fe3d0, 0.33), 0.05, 0, 0, rim + 0.25)
  for sector = 1, SECTORS do
    graphics.setColor(rgb(sector % 2 == 0 and 0x1b2c49 or 0x203455))
    graphics.arc("fill", 0, 0, rim - 0.5, 0, 2 * math.pi / SECTORS, 6)
    graphics.rotate(math.pi / SECTORS)
    if sector % 2 == 0 then
      line(rgb(0x3a7f93), 0.14, 3.4, 0.25, 3, -0.2)
      line(rgb(0x3a7f93), 0.14, 3.4, 0.25, 3.8, -0.2)
    end
    line(rgb(0xb98a3c), 0.2, rim - 0.25, -0.5, rim - 0.25, 0.5)
    graphics.rotate(math.pi / SECTORS)
  end
  disc(rgb(0x111c32), 0, 0, 1.2)
  ring(rgb(0x3a7f93), 0.08, 0, 0, 0.9)
  paint.glow(rgb(0x4fe3d0, 0.4), 0, 0, 1.1)
end

---@type fun(colour: Colour, side: number)
local function square(colour, side)
  graphics.setColor(colour)
  graphics.rectangle("fill", -side / 2, -side / 2, side, side)
end

function painters.crate()
  local inner = movement.CRATE_SIDE / 2 - 0.25
  square(rgb(0x060a13), movement.CRATE_SIDE + 0.08)
  square(rgb(0xc98d4b), movement.CRATE_SIDE)
  square(rgb(0x7d5229), 2 * inner + 0.1)
  for plank = -1, 1 do
    line(rgb(0x5c3a1b), 0.04, -inner, 0.35 * plank, inner, 0.35 * plank)
  end
  line(rgb(0xb57b3e), 0.2, -inner, inner, inner, -inner)
  line(rgb(0xb57b3e), 0.2, -inner, -inner, inner, inner)
end

-- Height shows as size, and as the distance from its shadow.
function painters.grenade(grenade)
  local lift, radius = 0.3 * grenade.position[3], 0.2 + 0.04 * grenade.position[3]
  disc({ 0, 0, 0, 0.45 }, 0, 0, 0.2)
  paint.glow(rgb(AMBER, 0.7), 0, lift, 3.5 * radius)
  disc(rgb(0x1a1208), 0, lift, radius)
  ring(rgb(AMBER), 0.06, 0, lift, radius)
  disc(rgb(0xfff1d0), 0, lift, 0.35 * radius)
end

---@param props Prop[]
---@param kind string
return function(props, kind)
  for _, prop in ipairs(props) do
    if prop.kind == kind then
      graphics.push()
      graphics.translate(prop.x, prop.y)
      graphics.rotate(math.rad(prop.world_yaw or 0))
      painters[kind](prop)
      graphics.pop()
    end
  end
end
