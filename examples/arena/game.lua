-- A game script: players run about a square, shoot each other, die and come back.
--   tidelock serve examples/arena/game.lua --policy examples/arena/policy.lua
--   tidelock bots examples/arena/bot.lua --count 8 --seconds 60
local movement = require("movement")

local HEALTH, DAMAGE = 100, 34
local BODY_RADIUS, RANGE = 0.4, 40
local RELOAD_SECONDS, RESPAWN_SECONDS = 0.4, 2

local now = 0
local fighters = {} ---@type table<integer, { loaded_at: number, returns_at?: number }> by avatar

---@return number[]
local function spawn_point()
  return { (2 * math.random() - 1) * movement.HALF_WIDTH, (2 * math.random() - 1) * movement.HALF_WIDTH, 0 }
end

---The first living player on the line, as the shooter was drawing them when they fired.
---@param host tidelock.Host
---@param client tidelock.ClientInfo
---@param from number[]
---@param yaw number
---@return tidelock.State? victim
---@return number distance
local function trace_shot(host, client, from, yaw)
  local direction = { math.cos(math.rad(yaw)), math.sin(math.rad(yaw)), 0 }
  local ray = { client = client.id, from = from, direction = direction, range = RANGE, radius = BODY_RADIUS }
  for _, hit in ipairs(host:raycast(ray)) do
    local player = assert(host:get(hit.id))
    if player.health > 0 then return player, hit.distance end
  end
  return nil, RANGE
end

---@param host tidelock.Host
---@param victim tidelock.State
---@param shooter tidelock.State
local function wound(host, victim, shooter)
  local health = math.max(victim.health - DAMAGE, 0)
  host:set(victim.id, { health = health })
  if health > 0 then return host:play(victim.id, "hit") end
  fighters[victim.id].returns_at = now + RESPAWN_SECONDS
  host:set(shooter.id, { kills = shooter.kills + 1 })
  host:send("kill", { killer = shooter.name, victim = victim.name })
end

---@param host tidelock.Host
---@param client tidelock.ClientInfo
---@param yaw number
local function shoot(host, client, yaw)
  local shooter, fighter = assert(host:get(client.avatar)), fighters[client.avatar]
  if shooter.health == 0 or now < fighter.loaded_at then return end
  fighter.loaded_at = now + RELOAD_SECONDS
  host:play(shooter.id, "attack")
  local victim, distance = trace_shot(host, client, shooter.position, yaw)
  -- A tracer that is late is of no use, so a lost one is not sent again.
  host:send("tracer", { yaw = yaw, length = distance }, { about = shooter.id, unreliable = true })
  if victim then wound(host, victim, shooter) end
end

---@type tidelock.Game
return {
  schema = {
    player = {
      position = { type = "position", step = 0.01 },
      velocity = { type = "vec2", step = 0.01, to = "owner" },
      yaw = { type = "angle", step = 1 },
      health = { type = "int", min = 0, max = HEALTH },
      kills = { type = "int", min = 0 },
      name = "string",
      animation = "animation",
    },
  },
  inputs = {
    move = {
      x = { type = "float", min = -1, max = 1, step = 0.01 },
      y = { type = "float", min = -1, max = 1, step = 0.01 },
      yaw = { type = "angle", step = 1 },
    },
    shoot = { yaw = { type = "angle", step = 0.05 } },
  },
  events = {
    tracer = { yaw = "angle", length = { type = "float", step = 0.1 } },
    kill = { killer = "string", victim = "string" },
    chat = { name = "string", text = { type = "string", max = 200 } },
  },
  step = movement.step,
  join = function(host, client)
    local avatar = host:spawn("player", { position = spawn_point(), health = HEALTH, name = client.identity })
    if avatar then fighters[avatar] = { loaded_at = now } end
    return avatar
  end,
  leave = function(host, client)
    if not client.avatar then return end
    fighters[client.avatar] = nil
    host:despawn(client.avatar)
  end,
  input = function(host, client, name, fields)
    if name == "shoot" and client.avatar then shoot(host, client, fields.yaw) end
  end,
  event = function(host, client, name, fields)
    -- A client can send any event, under any name: only chat is passed on, and the host says whose it is.
    if name == "chat" then host:send("chat", { name = client.identity, text = fields.text }) end
  end,
  tick = function(host, dt)
    now = now + dt
    for avatar, fighter in pairs(fighters) do
      if fighter.returns_at and now >= fighter.returns_at then
        fighter.returns_at = nil
        host:teleport(avatar, spawn_point())
        host:set(avatar, { health = HEALTH, velocity = { 0, 0 } })
      end
    end
  end,
}
