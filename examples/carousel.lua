-- A game script: horses go round, and each player who joins rides one.
--   tidelock serve examples/carousel.lua --policy scripts/policies/default.lua
local HORSES = 8
local RADIUS = 5
local DEGREES_PER_SECOND = 30

local horses, turned, riders = {}, 0, 0

---@param number integer
---@return table<string, any>
local function pose(number)
  local degrees = turned + number * 360 / HORSES
  local radians = math.rad(degrees)
  return { position = { RADIUS * math.cos(radians), RADIUS * math.sin(radians), 0 }, yaw = (degrees + 90) % 360 }
end

---@type tidelock.Game
return {
  schema = {
    horse = { position = { type = "position", step = 0.01 }, yaw = { type = "angle", step = 1 } },
    rider = {
      position = { type = "position", step = 0.01 },
      name = "string",
      tickets = { type = "int", min = 0, to = "owner" },
    },
  },
  start = function(host)
    for number = 1, HORSES do
      horses[number] = host:spawn("horse", pose(number))
    end
  end,
  tick = function(host, dt)
    turned = (turned + DEGREES_PER_SECOND * dt) % 360
    for number, horse in ipairs(horses) do
      host:set(horse, pose(number))
    end
  end,
  join = function(host, client)
    -- A rider's position is relative to the horse, so riding costs no bytes.
    riders = riders + 1
    local horse = horses[riders % HORSES + 1]
    return (host:spawn("rider", { parent = horse, position = { 0, 0, 1 }, name = client.identity, tickets = 3 }))
  end,
  leave = function(host, client)
    if client.avatar then host:despawn(client.avatar) end
  end,
}
