-- A game script for clients that send their own position in quantized packets. Its unit is the centimetre.
--   tidelock serve examples/dialects/quantized/game.lua --policy examples/dialects/quantized/policy.lua \
--     --quantized 127.0.0.1:4001
--   lua5.4 examples/dialects/quantized/client.lua 127.0.0.1 4001

---@type tidelock.Game
return {
  schema = { player = { position = { type = "position", step = 1 }, yaw = "angle", animation = "animation" } },
  dialects = { quantized = { kinds = { player = { position = "position", yaw = "yaw", animation = "animation" } } } },
  -- The format has no credentials, so the address is all there is to go by.
  admit = function(_, client) return client.address:find("^127%.") ~= nil end,
  join = function(host) return host:spawn("player") end,
  leave = function(host, client)
    if client.avatar then host:despawn(client.avatar) end
  end,
}
