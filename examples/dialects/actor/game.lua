-- A game script for clients of the actor protocol. They may send their position, or the keys that they hold.
--   tidelock serve examples/dialects/actor/game.lua --policy examples/dialects/actor/policy.lua --actor 127.0.0.1:4001
--   cd examples/dialects/actor && npm install && node client.js ws://127.0.0.1:4001 ada
local SPEED = 6

---@type tidelock.Game
return {
  schema = {
    player = { position = { type = "position", step = 0.01 }, yaw = "angle", name = "string", health = "int" },
    statue = { position = { type = "position", step = 0.01 } },
  },
  inputs = { move = { left = "bool", right = "bool" } },
  dialects = {
    actor = {
      kinds = {
        player = { position = "position", rotation = "yaw", name = "name", ["properties.hp"] = "health" },
        statue = { position = "position" },
      },
      inputs = { move = { ["keys.a"] = "left", ["keys.d"] = "right" } },
    },
  },
  start = function(host) host:spawn("statue", { position = { 5, 5, 0 } }) end,
  -- The format has no credentials, so the address is all there is to go by.
  admit = function(_, client) return client.address:find("^127%.") ~= nil end,
  join = function(host, client) return host:spawn("player", { name = client.identity, health = 100 }) end,
  step = function(avatar, _, input, dt)
    local x, y, z = avatar.position[1], avatar.position[2], avatar.position[3]
    return { position = { x + ((input.right and 1 or 0) - (input.left and 1 or 0)) * SPEED * dt, y, z } }
  end,
}
