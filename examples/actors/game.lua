-- A short scene for each player who joins: they mount, ride down a wolf with their pet beside them, and get off.
-- Lengths are metres. x is east and y north, and yaw turns from east toward north.
local SADDLE_HEIGHT = 1.5

---@param fields table<string, string|table>
---@return table<string, string|table>
local function body(fields)
  fields.position, fields.yaw, fields.animation = "position", "angle", "animation"
  return fields
end

---@param seconds number
---@param each_tick? fun(passed: number)
local function pass(seconds, each_tick)
  local passed = 0
  while passed < seconds do
    passed = math.min(passed + coroutine.yield(), seconds)
    if each_tick then each_tick(passed) end
  end
end

---@param host tidelock.Host
---@param player integer
local function scene(host, player)
  local horse = assert(host:spawn("mount", { position = { 3, 1, 0 }, yaw = 53.1, saddled = true }))
  local dog = assert(host:spawn("pet", { position = { 1, 2, 0 }, yaw = 53.1, master = player }))
  local wolf = assert(host:spawn("creature", { position = { 10, 9, 0 }, yaw = 225, health = 30 }))
  pass(1)
  host:set(player, { parent = horse, position = { 0, 0, SADDLE_HEIGHT }, yaw = 53.1 })
  pass(2, function(passed)
    host:set(horse, { position = { 3 + 3 * passed, 1 + 4 * passed, 0 } })
    host:set(dog, { position = { 1 + 3 * passed, 2 + 4 * passed, 0 } })
  end)
  host:play(player, "attack")
  host:play(wolf, "death")
  host:set(wolf, { health = 0 })
  pass(0.7)
  host:despawn(wolf)
  host:set(player, { parent = false, position = { 8, 9, 0 } })
  pass(0.7)
  host:despawn(player)
  pass(0.7)
  host:despawn(horse)
  host:despawn(dog)
end

---@type table<thread, true>
local scenes = {}

---@type tidelock.Game
return {
  schema = {
    player = body({ name = "string" }),
    creature = body({ health = { type = "int", min = 0, max = 100 } }),
    mount = body({ saddled = "bool" }),
    pet = body({ master = "ref" }),
  },
  join = function(host, client)
    local player = assert(host:spawn("player", { position = { 2, 1, 0 }, yaw = 90, name = client.identity }))
    scenes[coroutine.create(function() scene(host, player) end)] = true
    return player
  end,
  tick = function(_, dt)
    for playing in pairs(scenes) do
      assert(coroutine.resume(playing, dt))
      if coroutine.status(playing) == "dead" then scenes[playing] = nil end
    end
  end,
}
