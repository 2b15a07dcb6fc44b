-- Loading and reloading a policy with every kind of function, and going back from one that fails.
local files = require("spec.support.files")
local hunger = require("spec.allocation.support.hunger")
local stage = require("spec.allocation.support.stage")
local tl = hunger.tl

local folder = ...
local SOURCE = [[return {
  view = { radius = require("reach") },
  tiers = { { name = "near", within = 20, tolerance = { position = 0.05 } }, { name = "far", rate = %d } },
  classify = function(entity) if entity.hidden or entity.label == "secret" then return false end %s end,
  throttle = function(link) return { budget = link.rtt < 5 and 50000 or 9000 } end,
  animation = { rules = { { faster_than = 1, state = "walk" }, { state = "idle" } } },
}]]
local function save(rate, more) return files.write(folder .. "/policy.lua", SOURCE:format(rate, more or "")) end

files.write(folder .. "/reach.lua", "return 100")
local host = stage.host({ policy = save(5) })
assert(host:policy_version() == 1)
save(10)
assert(host:reload() == host:policy_version())
local sim = tl.sim(host)
local id = host:spawn("crate")
local client = assert(sim:connect({ avatar = id }))
host:spawn("crate", { hidden = true })
save(10, "error('planned')")
assert(host:reload())
sim:step(5)
hunger.expect(host:stats().rollbacks == 1, "a rollback")
hunger.finish()
save(10)
assert(host:reload())
stage.converge(host, sim, client, function() return { id } end)
