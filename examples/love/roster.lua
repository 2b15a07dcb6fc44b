-- Reads from the client what to draw of each entity on this frame.
local movement = require("movement")

local roster = {}

-- As in ../arena/game.lua.
local RANGE = 40

---@class Prop: tidelock.Sample
---@field x number in the world
---@field y number

---@class Player: Prop
---@field name string
---@field health integer
---@field kills integer
---@field yaw number

---@param client tidelock.Client
---@return Player[] players
---@return Prop[] props everything else
---@return Player? own
function roster.read(client)
  local players, props, own, avatar = {}, {}, nil, client:stats().avatar
  for _, id in ipairs(client:entities("drawn")) do
    local entity = client:sample(id) --[[@as Player]]
    entity.x, entity.y = entity.world_position[1], entity.world_position[2]
    table.insert(entity.kind == "player" and players or props, entity)
    if id == avatar then own = entity end
  end
  return players, props, own
end

---@type fun(crate: Prop, x: number, y: number): boolean
local function is_in_crate(crate, x, y)
  local cos, sin = math.cos(math.rad(crate.world_yaw)), math.sin(math.rad(crate.world_yaw))
  x, y = x - crate.x, y - crate.y
  return math.max(math.abs(x * cos + y * sin), math.abs(y * cos - x * sin)) < movement.CRATE_SIDE / 2
end

---How far a shot goes among what is drawn, which is how the host will judge it.
---@param shooter Player
---@param angle number
---@param players Player[]
---@param props Prop[]
---@return number
function roster.shot_length(shooter, angle, players, props)
  for length = 0, RANGE, 0.1 do
    local x, y = shooter.x + length * math.cos(angle), shooter.y + length * math.sin(angle)
    for _, player in ipairs(players) do
      local is_met = (x - player.x) ^ 2 + (y - player.y) ^ 2 < movement.BODY_RADIUS ^ 2
      if is_met and player ~= shooter and player.health > 0 then return length end
    end
    for _, prop in ipairs(props) do
      if prop.kind == "crate" and is_in_crate(prop, x, y) then return length end
    end
  end
  return RANGE
end

return roster
