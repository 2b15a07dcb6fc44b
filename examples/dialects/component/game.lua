-- A game script for clients of the component protocol: each steers a player by "move" commands.
--   tidelock serve examples/dialects/component/game.lua --component 127.0.0.1:4001
--   lua5.4 examples/dialects/component/client.lua 127.0.0.1 4001
-- A move is a signed byte for each axis, and 127 is a whole stride.
local AXIS = { type = "int", min = -128, max = 127 }
local STEP = 0.5 / 127

---@type tidelock.Game
return {
  schema = {
    player = { position = { type = "position", dimensions = 2 }, health = "float", full_health = "float" },
  },
  inputs = { move = { x = AXIS, y = AXIS } },
  dialects = {
    component = {
      kinds = { player = { position = "position", ["health.current"] = "health", ["health.max"] = "full_health" } },
      inputs = { move = { ["input.dx"] = "x", ["input.dy"] = "y" } },
    },
  },
  -- The format has no credentials, so the address is all there is to go by.
  admit = function(_, client) return client.address:find("^127%.") ~= nil end,
  join = function(host) return host:spawn("player", { health = 80, full_health = 100 }) end,
  leave = function(host, client)
    if client.avatar then host:despawn(client.avatar) end
  end,
  input = function(host, client, _, move)
    local at = assert(host:get(client.avatar)).position
    host:set(client.avatar, { position = { at[1] + move.x * STEP, at[2] + move.y * STEP } })
  end,
}
