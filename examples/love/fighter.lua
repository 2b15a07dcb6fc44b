-- Draws one player, in metres. The pose comes from the animation state that the policy chose.
local paint = require("paint")

local graphics, line, colour_of = love.graphics, paint.line, paint.colour_of

-- How far the feet swing.
local STRIDES = { walk = 0.3, run = 0.5, attack = 0.3, hit = 0.2 }
local RECOIL_SECONDS = 0.3

---@param player Player
---@param pose tidelock.Animation
---@param is_own boolean
local function draw_feet(player, pose, is_own)
  local swing = (STRIDES[pose.state] or 0) * math.sin(pose.time * 16)
  graphics.push()
  graphics.rotate(paint.angle_of(player.velocity[1], player.velocity[2]))
  -- Only its owner has a player's own velocity. The one that others sample is in the parent's axes.
  if not is_own then graphics.rotate(math.rad(player.world_yaw or 0)) end
  for side = -1, 1, 2 do
    line(colour_of(player.name, 0.3), 0.24, 0, side * 0.18, side * swing, side * 0.18)
  end
  graphics.pop()
end

---@param player Player
---@param pose tidelock.Animation
---@param alpha number
local function draw_body(player, pose, alpha)
  local recoil = pose.state == "attack" and 0.2 * math.max(0, 1 - pose.time / RECOIL_SECONDS) or 0
  local flash, outline = pose.state == "hit" and 0.22 or 0, paint.rgb(0x060a13, alpha)
  local function shade(lightness) return colour_of(player.name, lightness + flash, alpha) end
  graphics.rotate(math.rad(player.yaw))
  line(outline, 0.24, 0.2, 0, 0.98 - recoil, 0)
  line(paint.rgb(0xb9c7de, alpha), 0.13, 0.2, 0, 0.98 - recoil, 0)
  line(shade(0.42), 0.18, 0, 0.4, 0.62 - recoil, 0.08)
  line(shade(0.42), 0.18, 0, -0.4, 0.42 - recoil, -0.1)
  graphics.rotate(pose.state == "run" and 0.1 * math.sin(pose.time * 16) or 0)
  line(outline, 0.56, 0, -0.3, 0, 0.3)
  line(shade(0.56), 0.46, 0, -0.3, 0, 0.3)
  paint.disc(outline, 0.02, 0, 0.31)
  paint.disc(shade(0.76), 0.02, 0, 0.26)
  line(outline, 0.09, 0.18, -0.09, 0.18, 0.09)
end

---@param player Player
---@param is_own boolean
return function(player, is_own)
  local pose = assert(player.animation)
  -- A predicted player is back a moment before the playback reaches the end of their death.
  local is_down = pose.state == "death" and player.health == 0
  local fall = is_down and 1 - (1 - math.min(pose.time, 1)) ^ 3 or 0
  graphics.push()
  graphics.translate(player.x, player.y)
  if not is_down then
    paint.glow(colour_of(player.name, 0.5, 0.35), 0, 0, 2.1)
    if is_own then paint.ring({ 1, 1, 1, 0.7 }, 0.05, 0, 0, 0.84) end
    draw_feet(player, pose, is_own)
  end
  graphics.rotate(2 * fall)
  draw_body(player, pose, 1 - 0.75 * fall)
  graphics.pop()
end
