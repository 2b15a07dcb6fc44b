-- The arena, made predictable: everyone starts in the middle, and a pacer runs in a circle to the south.
local game = require("game")

local join, tick = game.join, game.tick
local pacer, angle = nil, 0

function game.start(host) pacer = host:spawn("player", { name = "pacer", health = 100 }) end

function game.join(host, client)
  local avatar = join(host, client)
  host:teleport(avatar, { 0, 0, 0 })
  return avatar
end

function game.tick(host, dt)
  tick(host, dt)
  angle = angle + 4 * dt
  host:set(pacer, { position = { 1.5 * math.cos(angle), 1.5 * math.sin(angle) - 5, 0 } })
end

return game
