-- The game: a meadow where sheep amble, wolves dart about, and a chest stands still. Distances are in metres.
-- It says what exists and how it moves. What each player is told of that is up to policy.lua.
local tl = require("tidelock")

local SHEEP, WOLVES = 120, 12
local MEADOW_RADIUS = 70

local position, yaw = { type = "position", step = 0.01 }, { type = "angle", step = 1 }
local animals, now = {}, 0

---Scatters the animals evenly, in a spiral.
---@param host tidelock.Host
---@param kind string
---@param count integer
---@param speed number metres a second
local function add_animals(host, kind, count, speed)
  for number = 1, count do
    local distance, bearing = MEADOW_RADIUS * math.sqrt(number / count), number * 2.4 + speed
    local x, y = distance * math.cos(bearing), distance * math.sin(bearing)
    local id = host:spawn(kind, { position = { x, y, 0 } })
    table.insert(animals, { id = id, x = x, y = y, heading = bearing + 2, speed = speed })
  end
end

---Each swerves to its own rhythm, and turns back at the meadow's edge.
---@param host tidelock.Host
---@param dt number seconds since the last tick
local function move_animals(host, dt)
  now = now + dt
  for number, animal in ipairs(animals) do
    local turn = math.sin(now * (0.5 + number % 7 / 5) + number) * animal.speed / 2
    if animal.x ^ 2 + animal.y ^ 2 > MEADOW_RADIUS ^ 2 then
      turn = animal.x * math.cos(animal.heading) + animal.y * math.sin(animal.heading) > 0 and 3 or 0
    end
    animal.heading = animal.heading + turn * dt
    animal.x = animal.x + math.cos(animal.heading) * animal.speed * dt
    animal.y = animal.y + math.sin(animal.heading) * animal.speed * dt
    host:set(animal.id, { position = { animal.x, animal.y, 0 }, yaw = math.deg(animal.heading) % 360 })
  end
end

---@type tidelock.Game
return {
  -- The kinds of entity, and the fields of each.
  schema = {
    player = { position = position, velocity = "vec3", name = "string" },
    sheep = { position = position, yaw = yaw },
    wolf = { position = position, yaw = yaw, hiding = "bool" },
    chest = { position = position, gold = { type = "int", min = 0 } },
  },

  -- What a player may send, and how that moves them.
  inputs = { move = { x = "float", y = "float" } },
  step = tl.walk({ input = "move", max_speed = 4 }),

  start = function(host)
    add_animals(host, "sheep", SHEEP, 1.2)
    add_animals(host, "wolf", WOLVES, 6)
    host:spawn("chest", { position = { 10, 5, 0 }, gold = 100 })
  end,
  tick = move_animals,

  -- What `join` returns is the player's avatar, from which they see.
  join = function(host, client) return (host:spawn("player", { position = { 0, 0, 0 }, name = client.identity })) end,
  leave = function(host, client)
    if client.avatar then host:despawn(client.avatar) end
  end,
}
