-- Entities that come, move, change hands and go, with large values, on a bad link.
local hunger = require("spec.allocation.support.hunger")
local stage = require("spec.allocation.support.stage")
local tl = hunger.tl

local host = stage.host({})
local sim = tl.sim(host)
local hero = host:spawn("player", { name = "ada", mood = { wet = true } })
local client = assert(sim:connect(stage.LINK))
local crates = {}
for index = 1, 20 do
  crates[index] = host:spawn("crate", { position = { 50 * index, 0, 0 }, label = index < 3 and "small" or nil })
end
assert(host:stats().entities == 21, "a failed spawn left an entity")
sim:step(6)
local late = assert(sim:connect({ avatar = hero }))
host:set(crates[1], { label = ("large"):rep(1000), path = { { 1, 2 }, { 3, 4 } }, bag = { gold = 1, ore = 2 } })
host:set(crates[2], { parent = hero, owner = client.id })
host:set(crates[6], { keeper = crates[4], peers = { crates[4], hero } })
host:set_viewpoints(client.id, { hero, { 1, 2, 3 } })
for tick = 1, 16 do
  host:set(hero, { position = { tick, tick * tick, 0 }, yaw = 10 * tick, name = "ada " .. math.floor(tick / 8) })
  if tick == 6 then host:teleport(crates[3], { -900, 0, 0 }) end
  if tick == 8 then host:set(crates[1], { label = ("large"):rep(999) .. "st" }) end
  if tick == 10 then host:despawn(crates[4]) end
  if tick == 12 then host:set_owner(crates[5], client.id) end
  sim:step()
  for _, id in ipairs({ hero, crates[1] }) do
    host:get(id)
    client:get(id)
    client:sample(id)
  end
end
host:set_columns({ crates[7], crates[8] }, { position = { 9, 1, 0, 9, 2, 0 } })
client:entities()
client:events()
client:stats()
host:explain(hero, client.id)
late:close()
sim:step(2)
assert(host:get(crates[1]).bag.ore == 2 and host:get(hero).name == "ada 2")
stage.converge(host, sim, client, function() return stage.living(host, hero, crates) end)
