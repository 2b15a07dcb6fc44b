-- The arena, with everyone starting in the middle, the crate to the south and the platform to the north.
local game = require("game")

local join = game.join

function game.start(host)
  host:spawn("crate", { position = { 0, -4, 0 } })
  host:spawn("platform", { position = { 0, 7, 0 } })
end

function game.join(host, client)
  local avatar = join(host, client)
  host:teleport(avatar, { 0, 0, 0 })
  return avatar
end

return game
