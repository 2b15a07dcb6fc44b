-- Draws the ground, its markings and the wall, in metres.
local movement = require("movement")
local paint = require("paint")

local graphics, rgb = love.graphics, paint.rgb

-- Players' centres stop at the half width, so the wall stands a body further out.
local HALF_WIDTH = movement.HALF_WIDTH
local WALL = HALF_WIDTH + 0.7
local TILE, SEAM = 2, 0.03
local SHADES = { rgb(0x121d33), rgb(0x131f36), rgb(0x111b30), rgb(0x14213a) }
local MARKING = rgb(0x1f3a55)

local floor = { WALL = WALL }

local light = graphics.newMesh({
  { WALL - 2.5, -WALL, 0, 0, 1, 1, 1, 0 },
  { WALL, -WALL, 0, 0, 1, 1, 1, 1 },
  { WALL, WALL, 0, 0, 1, 1, 1, 1 },
  { WALL - 2.5, WALL, 0, 0, 1, 1, 1, 0 },
})

-- One side's markings and wall. The other three are the same, turned.
local function draw_side()
  paint.line(MARKING, 0.08, 6, 0, 12, 0)
  for x = 13.4, 15.5 do
    paint.line(MARKING, 0.22, x, 0, x + 0.8, 0.9)
    paint.line(MARKING, 0.22, x, 0, x + 0.8, -0.9)
  end
  paint.ring(MARKING, 0.08, 12, 12, 2.4)
  paint.ring(rgb(0x182b46), 0.5, 12, 12, 1.4)
  graphics.setColor(rgb(0x4fe3d0, 0.15))
  graphics.draw(light)
  paint.line(rgb(0x4fe3d0), 0.1, WALL, -WALL, WALL, WALL)
end

function floor.draw()
  for x = -HALF_WIDTH, HALF_WIDTH - TILE, TILE do
    for y = -HALF_WIDTH, HALF_WIDTH - TILE, TILE do
      graphics.setColor(SHADES[math.floor(math.abs(math.sin(x * 12.9 + y * 78.2)) * 1e4) % #SHADES + 1])
      graphics.rectangle("fill", x + SEAM, y + SEAM, TILE - 2 * SEAM, TILE - 2 * SEAM)
    end
  end
  paint.ring(MARKING, 0.08, 0, 0, 6)
  graphics.push()
  for _ = 1, 4 do
    draw_side()
    graphics.rotate(math.pi / 2)
  end
  graphics.pop()
end

return floor
