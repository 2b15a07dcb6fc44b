-- Entities that are frozen out of view and seen again, and a client that is frozen by a kick.
local files = require("spec.support.files")
local hunger = require("spec.allocation.support.hunger")
local stage = require("spec.allocation.support.stage")
local tl = hunger.tl

local folder = ...
local POLICY = "return { view = { radius = 100 }, tiers = { { keep = true, tolerance = { position = 0.05 } } } }"

local host = stage.host({ policy = files.write(folder .. "/policy.lua", POLICY) })
local sim, hero = tl.sim(host), host:spawn("player")
local client, kicked = assert(sim:connect({ avatar = hero })), assert(sim:connect({ avatar = hero }))
local crates = {}
for index = 1, 12 do
  crates[index] = host:spawn("crate", { label = ("large"):rep(100 * index), parent = index == 2 and crates[1] or nil })
end
for tick = 1, 6 do
  host:set(crates[3], { position = { tick, 0, 0 } })
  sim:step()
end
host:teleport(hero, { 500, 0, 0 })
sim:step(3)
host:kick(kicked.id)
host:despawn(crates[4])
host:set(crates[5], { label = "changed" })
sim:step(3)
host:teleport(hero, { 0, 0, 0 })
sim:step(3)
stage.converge(host, sim, client, function() return stage.living(host, hero, crates) end)
