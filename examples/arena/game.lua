-- A game script: players run about a square with a turning platform and a crate, fight, die and come back.
--   tidelock serve examples/arena/game.lua --policy examples/arena/policy.lua
--   tidelock bots examples/arena/bot.lua --count 8 --seconds 60
local movement = require("movement")

local HEALTH, SHOT_DAMAGE, BLAST_DAMAGE = 100, 34, 68
local RANGE, MUZZLE_HEIGHT, BLAST_RADIUS = 40, 1.2, 3
local RELOAD_SECONDS, RESPAWN_SECONDS = 0.4, 2

local now = 0
local fighters = {} ---@type table<integer, { loaded_at: number, returns_at?: number }> by avatar

---Somewhere on a ring that is clear of the platform.
---@return number[]
local function spawn_point()
  local angle, distance = 2 * math.pi * math.random(), 10 + 6 * math.random()
  return { distance * math.cos(angle), distance * math.sin(angle), 0 }
end

---The first living player on the line, unless the crate covers them. The ray starts where the shooter saw itself, and
---finds the others where it was drawing them.
---@param host tidelock.Host
---@param client tidelock.ClientInfo
---@param yaw number
---@return tidelock.State? victim
---@return number distance
local function trace_shot(host, client, yaw)
  local direction = { math.cos(math.rad(yaw)), math.sin(math.rad(yaw)), 0 }
  local ray = { client = client.id, offset = { 0, 0, MUZZLE_HEIGHT }, direction = direction, range = RANGE }
  for _, hit in ipairs(host:raycast(ray)) do
    if hit.kind == "crate" then return nil, hit.distance end
    if hit.kind == "player" and host:get(hit.id).health > 0 then return host:get(hit.id), hit.distance end
  end
  return nil, RANGE
end

---@param host tidelock.Host
---@param victim tidelock.State
---@param attacker tidelock.State
---@param damage integer
---@param verb string
local function wound(host, victim, attacker, damage, verb)
  local health = math.max(victim.health - damage, 0)
  host:set(victim.id, { health = health })
  if health > 0 then return host:play(victim.id, "hit") end
  fighters[victim.id].returns_at = now + RESPAWN_SECONDS
  host:set(attacker.id, { kills = host:get(attacker.id).kills + 1 })
  host:send("kill", { killer = attacker.name, verb = verb, victim = victim.name })
end

---@param host tidelock.Host
---@param client tidelock.ClientInfo
---@param yaw number
local function shoot(host, client, yaw)
  local shooter, fighter = assert(host:get(client.avatar)), fighters[client.avatar]
  if shooter.health == 0 or now < fighter.loaded_at then return end
  fighter.loaded_at = now + RELOAD_SECONDS
  host:play(shooter.id, "attack")
  local victim, distance = trace_shot(host, client, yaw)
  -- A tracer that is late is of no use, so a lost one is not sent again.
  host:send("tracer", { yaw = yaw, length = distance }, { about = shooter.id, unreliable = true })
  if victim then wound(host, victim, shooter, SHOT_DAMAGE, "shot") end
end

---Clients predict a grenade's flight and its burst, but only the host says whom it hurts.
---@param host tidelock.Host
---@param grenade tidelock.State
local function blast(host, grenade)
  local thrower = grenade.thrower and host:get(grenade.thrower)
  if not thrower then return end
  for _, hit in ipairs(host:overlap({ from = grenade.position, radius = BLAST_RADIUS, kind = "player" })) do
    local victim = assert(host:get(hit.id))
    if victim.health > 0 and victim.id ~= thrower.id then wound(host, victim, thrower, BLAST_DAMAGE, "blasted") end
  end
end

local POSITION = { type = "position", step = 0.01 }
-- A field that orients turns the entity's body, and whatever rides on it.
local FACING = { type = "angle", step = 0.05, orients = true }
local SIDE = movement.CRATE_SIDE

---@type tidelock.Game
return {
  schema = {
    player = {
      position = POSITION,
      -- These two are in the world's axes, on the platform as well.
      velocity = { type = "vec2", step = 0.01, to = "owner" },
      yaw = { type = "angle", step = 1 },
      health = { type = "int", min = 0, max = HEALTH },
      kills = { type = "int", min = 0 },
      cooldown = { type = "int", min = 0, to = "owner" }, -- ticks until the next grenade
      name = "string",
      animation = "animation",
    },
    platform = { position = POSITION, yaw = FACING },
    crate = { position = POSITION, yaw = FACING },
    grenade = {
      -- Each tick's move is rounded to this step, and a short throw moves little in a tick.
      position = { type = "position", step = 0.001 },
      velocity = { type = "vec2", step = 0.01 },
      fuse = "int",
      thrower = "ref",
    },
  },
  bodies = {
    player = { capsule = { radius = movement.BODY_RADIUS, height = 1.8 }, offset = { 0, 0, 0.9 } },
    crate = { box = { SIDE, SIDE, SIDE }, offset = { 0, 0, SIDE / 2 } },
  },
  inputs = {
    move = {
      x = { type = "float", min = -1, max = 1, step = 0.01 },
      y = { type = "float", min = -1, max = 1, step = 0.01 },
      yaw = { type = "angle", step = 1 },
    },
    shoot = { yaw = { type = "angle", step = 0.05 } },
    throw = { x = { type = "float", step = 0.01 }, y = { type = "float", step = 0.01 } },
  },
  events = {
    tracer = { yaw = "angle", length = { type = "float", step = 0.1 } },
    burst = { at = "vec3" },
    kill = { killer = "string", verb = { type = "enum", values = { "shot", "blasted" } }, victim = "string" },
    chat = { name = "string", text = { type = "string", max = 200 } },
  },
  step = movement.step,
  simulate = movement.simulate,
  start = function(host)
    host:spawn("platform", {})
    host:spawn("crate", { position = { 7.5, 2, 0 } })
  end,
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
    for _, hit in ipairs(host:overlap({ from = { 0, 0, 0 }, radius = 2 * movement.HALF_WIDTH, kind = "grenade" })) do
      local grenade = assert(host:get(hit.id))
      if grenade.fuse == 0 then blast(host, grenade) end
    end
    for avatar, fighter in pairs(fighters) do
      if fighter.returns_at and now >= fighter.returns_at then
        fighter.returns_at = nil
        host:set_parent(avatar, false)
        host:teleport(avatar, spawn_point())
        host:set(avatar, { health = HEALTH, velocity = { 0, 0 } })
      end
    end
  end,
}
