-- A bot script: circles the nearest living player, and shoots and throws at where it draws them.
local movement = require("movement")

local SECONDS_BETWEEN_SHOTS, SECONDS_BETWEEN_SWERVES, SECONDS_BETWEEN_THROWS = 0.9, 1.5, 7
-- A bot holds its fire until a person would have it on their screen.
local FAVOURITE_DISTANCE, FIRING_DISTANCE = 8, 12
-- Its aim sways by a little more than a body's radius, so that some shots miss.
local SWAY = 0.44
local DEATHS_BETWEEN_REMARKS = 4
local REMARKS = { "good shot", "ouch", "I blame the latency", "that was behind me", "again!", "well aimed" }

-- LuaJIT's math.atan ignores a second argument.
---@diagnostic disable-next-line: deprecated
local atan2 = math.atan2 or math.atan

---@param client tidelock.Client
---@param me tidelock.Sample
---@return number? bearing in radians
---@return number distance
local function find_enemy(client, me)
  local bearing, nearest = nil, math.huge
  for _, id in ipairs(client:entities("drawn")) do
    local other = assert(client:sample(id))
    local x, y = other.world_position[1] - me.world_position[1], other.world_position[2] - me.world_position[2]
    local distance = math.sqrt(x * x + y * y)
    if other.kind == "player" and id ~= me.id and other.health > 0 and distance < nearest then
      bearing, nearest = atan2(y, x), distance
    end
  end
  return bearing, nearest
end

---@type tidelock.BotScript
return function(client, number)
  client:predict(movement.step, movement.simulate)
  -- Each bot has its own rhythm, so that they do not all fire on one tick.
  local now, fires_at, throws_at, deaths = number * 0.37, 0, number % SECONDS_BETWEEN_THROWS, 0
  return function(events, dt)
    now = now + dt
    local avatar = client:stats().avatar
    local me = avatar and client:sample(avatar)
    if not me then return end
    for _, event in ipairs(events) do
      if event.name == "kill" and event.fields.victim == me.name then
        local remark = REMARKS[(number + deaths) % #REMARKS + 1]
        if deaths % DEATHS_BETWEEN_REMARKS == 0 then client:send("chat", { text = remark }) end
        deaths = deaths + 1
      end
    end

    local enemy, distance = find_enemy(client, me)
    local facing = enemy or atan2(-me.world_position[2], -me.world_position[1])
    -- The shot goes before the move, so that it leaves from where it was aimed.
    if enemy and distance < FIRING_DISTANCE and me.health > 0 and now >= fires_at then
      fires_at = now + SECONDS_BETWEEN_SHOTS
      client:input("shoot", { yaw = math.deg(enemy + atan2(SWAY * math.sin(5 * now), distance)) })
    end
    if enemy and distance < movement.THROW_RANGE and now >= throws_at then
      throws_at = now + SECONDS_BETWEEN_THROWS
      client:input("throw", { x = distance * math.cos(enemy), y = distance * math.sin(enemy) })
    end
    local side = math.floor(now / SECONDS_BETWEEN_SWERVES) % 2 * 2 - 1
    local heading = facing + side * math.rad(distance > FAVOURITE_DISTANCE and 45 or 100)
    client:input("move", { x = math.cos(heading), y = math.sin(heading), yaw = math.deg(facing) })
  end
end
