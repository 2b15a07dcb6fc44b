-- Reads from the client what to draw of each player on this frame.
local roster = {}

-- As in ../arena/game.lua.
local BODY_RADIUS, RANGE = 0.4, 40

---@class Player: tidelock.Sample
---@field x number
---@field y number
---@field name string
---@field health integer
---@field kills integer
---@field yaw number

---@param client tidelock.Client
---@param lead number seconds by which the predicted avatar, which moves in whole ticks, is ahead of this frame
---@return Player[] players
---@return Player? own
function roster.read(client, lead)
  local players, own, avatar = {}, nil, client:stats().avatar
  for index, id in ipairs(client:entities("drawn")) do
    local player = client:sample(id) --[[@as Player]]
    local back = id == avatar and player.health > 0 and lead or 0
    player.x, player.y = player.position[1] - player.velocity[1] * back, player.position[2] - player.velocity[2] * back
    players[index] = player
    if id == avatar then own = player end
  end
  return players, own
end

---How far a shot goes among the players as they are drawn, which is how the host will judge it.
---@param shooter Player
---@param angle number
---@param players Player[]
---@return number
function roster.shot_length(shooter, angle, players)
  local nearest, cos, sin = RANGE, math.cos(angle), math.sin(angle)
  for _, player in ipairs(players) do
    local x, y = player.x - shooter.x, player.y - shooter.y
    local along, aside = x * cos + y * sin, y * cos - x * sin
    if player.health > 0 and along > 0 and math.abs(aside) < BODY_RADIUS then nearest = math.min(nearest, along) end
  end
  return nearest
end

return roster
