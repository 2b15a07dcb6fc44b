-- Hosts game.lua with the module, and watches it over UDP.
local game = dofile("game.lua")
local tl = require("tidelock")

local host, key = assert(tl.host({ schema = game.schema, policy = "policy.lua", tick = game.tick })), tl.key()
game.start(host)
local address = assert(host:listen({ address = "127.0.0.1:0", key = key }))
local client = assert(tl.connect({ token = tl.token({ key = key, address = address }) }))
for _ = 1, 2000 do
  tl.run(0.01)
  local first = client:entities()[1]
  if first and client:get(first).position[1] == 5 then break end
end
for _, id in ipairs(client:entities()) do
  print(("%s is at %g"):format(client:get(id).name, client:get(id).position[1]))
end
