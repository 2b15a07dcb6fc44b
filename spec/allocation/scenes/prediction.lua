-- Predicted spawns, despawns and events, another player, missing inputs, and a reload of what is predicted.
local files = require("spec.support.files")
local hunger = require("spec.allocation.support.hunger")
local stage = require("spec.allocation.support.stage")
local tl = hunger.tl

local folder = ...

---@param kinds string
---@return string path
local function write_policy(kinds)
  local source = ('return { prediction = { kinds = { %s }, missing_input = "neutral" } }'):format(kinds)
  return files.write(folder .. "/policy.lua", source)
end

local function step(state, name, fields, _, world)
  local at = state.position
  if name == "move" then return { position = { at[1] + fields.x, 0, 0 } } end
  world:spawn("grenade", { position = at, fuse = 4 })
  world:send("thrown", {})
  for _, id in ipairs(world:near(at, 50, "crate")) do
    world:set(id, { label = ("x"):rep(at[1] % 2 < 1 and 900 or 9) })
    world:set_parent(id, not world:get(id).parent and state.id)
  end
end

local simulate = {}
function simulate.grenade(state, _, world)
  if state.fuse > 1 then return { fuse = state.fuse - 1 } end
  world:send("burst", {})
  world:despawn(state.id)
end

local host = stage.host({
  schema = {
    player = { position = "position" },
    grenade = { position = "position", fuse = "int" },
    crate = { position = "position", label = { type = "string", max = 1000 } },
  },
  inputs = { move = { x = "int" }, throw = {} },
  events = { thrown = {}, burst = {} },
  policy = write_policy("grenade = { owned = true }, crate = true, player = true"),
  step = step,
  simulate = simulate,
})
local sim, hero, rival, crate = tl.sim(host), host:spawn("player"), host:spawn("player"), host:spawn("crate")
local client = assert(sim:connect({ avatar = hero, latency = 0.06, jitter = 0.03, loss = 0.1 }))
local other = assert(sim:connect({ avatar = rival }))
client:predict(step, simulate)
sim:step(15)

for tick = 1, 30 do
  if not stage.is_cut_off(other) then other:input("move", { x = tick % 8 < 4 and 1 or -1 }) end
  if not stage.is_cut_off(client) and (tick < 12 or tick > 18) then client:input("move", { x = 1 }) end
  if not stage.is_cut_off(client) and tick % 5 == 1 then client:input("throw") end
  if tick == 8 then host:teleport(hero, { 3, 0, 0 }) end
  if tick == 22 then
    write_policy("grenade = true")
    host:reload()
  end
  sim:step()
  client:sample(hero)
end
sim:step(25)

hunger.finish()
local told = { thrown = 0, burst = 0 }
for _, event in ipairs(client:events()) do
  if event.name then told[event.name] = told[event.name] + 1 end
end
hunger.expect(told.thrown == 6 and told.burst == 6 and client:stats().corrections > 0, "the client predicts")
stage.converge(host, sim, client, function() return { hero, rival, crate } end)
