-- A loaded policy at work: views, tiers, classify, throttling, animation, writes and conflicts.
local files = require("spec.support.files")
local hunger = require("spec.allocation.support.hunger")
local stage = require("spec.allocation.support.stage")
local tl = hunger.tl

local folder = ...
local POLICY = [[return {
  view = { radius = 100 },
  tiers = { { name = "near", within = 20, tolerance = { position = 0.05 } }, { name = "far", rate = 5 } },
  classify = function(entity, viewer, client)
    if entity.hidden or entity.label == "secret " .. client.role then return false end
    if entity.health and entity.health > (viewer.health or 0) then return "near" end
  end,
  throttle = function(link) return { budget = link.rtt < 5 and 4000 or 3000, refresh = 1 } end,
  animation = { rules = { { faster_than = 1, state = "walk" }, { state = "idle" } } },
  refusals = { kick = 2 },
  writes = {
    player = { fields = { "position", "name" }, max_speed = 100, rate = 100 },
    crate = {
      spawn = true, request = true, shared = true, on_leave = "despawn",
      check = function(_, changes) return { label = (changes.label or "") .. "!", bag = changes.bag } end,
    },
  },
  conflicts = { kinds = { crate = { fields = { label = function(a, b) return #a.value > #b.value and a or b end } } } },
}]]

hunger.finish()
local host = stage.host({ policy = files.write(folder .. "/policy.lua", POLICY) })
local sim = tl.sim(host)
hunger.begin()
local hero, rival = host:spawn("player"), host:spawn("player", { health = 5 })
local open, prize = host:spawn("crate"), host:spawn("crate", { position = { 60, 0, 0 } })
local covered, distant = host:spawn("crate"), host:spawn("crate", { position = { 500, 0, 0 } })
local secrets = { host:spawn("crate", { hidden = true }), host:spawn("crate", { label = "secret player" }) }
local client, other = assert(sim:connect({ avatar = hero, latency = 0.03 })), assert(sim:connect({ avatar = rival }))

local function run(ticks)
  for _ = 1, ticks do
    sim:step()
    for _, id in ipairs(secrets) do
      assert(not client:get(id), "a hidden entity reached the client")
    end
  end
end

run(8)
client:set(hero, { position = { 3, 0, 0 }, name = ("long"):rep(50) })
client:set(open, { label = "mine", bag = { gold = 1 } })
other:set(open, { label = "theirs" })
client:set(rival, { name = "stolen" })
client:request(prize)
other:spawn("crate", { label = "new" })
client:get(hero)
client:sample(open)
host:set(covered, { hidden = true })
run(6)
host:set(distant, { position = { 90, 0, 0 } })
client:release(prize)
hunger.expect(#host:decisions() > 0 and host:stats().entities == 9, "a conflict and a spawn")
host:version(open)
host:explain(covered, client.id)
client:events()
other:close()
run(6)
assert(host:stats().kicks == 0, "a client was blamed for the host's want of memory")
assert(host:get(rival).name == "", "a forbidden write was applied")

hunger.finish()
stage.converge(host, sim, client, function() return { hero, rival, open, prize, distant } end)
