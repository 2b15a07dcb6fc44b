-- Riders that come and go on a turning ship, bodies, and shots at what has just left the view.
local files = require("spec.support.files")
local hunger = require("spec.allocation.support.hunger")
local stage = require("spec.allocation.support.stage")
local tl = hunger.tl

local folder = ...
local POLICY = "return { view = { radius = 100 }, tiers = { { tolerance = { position = 0.05, yaw = 20 } } } }"
local POSED = { position = "position", yaw = { type = "angle", orients = true } }

local host = stage.host({
  schema = { ship = POSED, player = POSED },
  bodies = { ship = { box = { 20, 4, 1 } }, player = { parts = { head = { sphere = { radius = 1 } } } } },
  policy = files.write(folder .. "/policy.lua", POLICY),
  inputs = { shoot = {} },
})
local sim, hero, ship, riders = tl.sim(host), host:spawn("player"), host:spawn("ship"), {}
local client = assert(sim:connect({ avatar = hero }))
for tick = 1, 24 do
  riders[tick] = host:spawn("player", { position = { tick, 0, 0 } })
  host:set_parent(riders[tick], tick % 3 == 0 and riders[tick - 1] or ship)
  host:set(ship, { yaw = 5 * tick })
  if tick % 8 == 0 then host:teleport(hero, { tick == 16 and 500 or 0, 0, 0 }) end
  sim:step()
  if not stage.is_cut_off(client) then client:input("shoot", {}) end
  host:overlap({ from = { 0, 0 }, radius = 30 })
end
host:despawn(ship)
stage.converge(host, sim, client, function() return stage.living(host, hero, riders) end)
