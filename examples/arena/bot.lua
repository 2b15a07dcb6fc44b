-- A bot script: circles the nearest living player, and shoots at where it draws them.
local movement = require("movement")

local SECONDS_BETWEEN_SHOTS, SECONDS_BETWEEN_SWERVES = 0.5, 1.5
local FAVOURITE_DISTANCE = 10

---@param client tidelock.Client
---@param me tidelock.Sample
---@return number? bearing in radians
---@return number distance
local function find_enemy(client, me)
  local bearing, nearest = nil, math.huge
  for _, id in ipairs(client:entities("drawn")) do
    local other = assert(client:sample(id))
    local x, y = other.position[1] - me.position[1], other.position[2] - me.position[2]
    local distance = math.sqrt(x * x + y * y)
    if id ~= me.id and other.health > 0 and distance < nearest then
      bearing, nearest = math.atan(y, x), distance
    end
  end
  return bearing, nearest
end

---@type tidelock.BotScript
return function(client, number)
  client:predict(movement.step)
  -- Each bot has its own rhythm, so that they do not all fire on one tick.
  local now, fires_at = number * 0.37, 0
  return function(events, dt)
    now = now + dt
    local avatar = client:stats().avatar
    local me = avatar and client:sample(avatar)
    if not me then return end
    for _, event in ipairs(events) do
      if event.name == "kill" and event.fields.victim == me.name then client:send("chat", { text = "good shot" }) end
    end

    local enemy, distance = find_enemy(client, me)
    local facing = enemy or math.atan(-me.position[2], -me.position[1])
    -- The shot goes before the move, so that it leaves from where it was aimed.
    if enemy and me.health > 0 and now >= fires_at then
      fires_at = now + SECONDS_BETWEEN_SHOTS
      client:input("shoot", { yaw = math.deg(enemy) })
    end
    local side = math.floor(now / SECONDS_BETWEEN_SWERVES) % 2 * 2 - 1
    local heading = facing + side * math.rad(distance > FAVOURITE_DISTANCE and 45 or 100)
    client:input("move", { x = math.cos(heading), y = math.sin(heading), yaw = math.deg(facing) })
  end
end
