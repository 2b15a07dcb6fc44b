-- Times the ticks around a reload at 10,000 entities and 1,000 clients, all of which decode.
-- From the project's root: LUA_CPATH='build/lua/?.so' lua5.4 spec/bench/reload.lua
local Scene = require("spec.support.scene")

local ENTITIES, CLIENTS, SIDE = 10000, 1000, 1250
local BEFORE = [[return { view = { radius = 100 }, tiers = {
  { within = 20, rate = 60, tolerance = { position = 0.05 } },
  { within = 50, rate = 30, tolerance = { position = 0.15 } },
  { rate = 10, tolerance = { position = 0.5 } },
} }]]
-- Every tier changes, one is added and the view grows. The hiding of a beacon shows when a client has the new version.
local AFTER = [[return { view = { radius = 110 }, tiers = {
  { within = 1, rate = 60 },
  { within = 25, rate = 60, tolerance = { position = 0.04 } },
  { within = 60, rate = 20, tolerance = { position = 0.2 } },
  { rate = 8, tolerance = { position = 0.4 } },
}, classify = function(entity, viewer)
  if entity.kind == "beacon" or (entity.health == 0 and viewer.health > 1) then return false end
end }]]

local scene = Scene.new({ schema = { unit = Scene.SCHEMA.unit, beacon = {} }, policy = BEFORE })
local host, walkers, clients = scene.host, {}, {}
local beacon = host:spawn("beacon", {})
for i = 1, ENTITIES do
  local fields = { position = { math.random() * SIDE, math.random() * SIDE, 0 }, health = math.random(0, 20) }
  walkers[i] = { id = host:spawn("unit", fields), fields = fields, heading = math.random() * 7, speed = i % 3 * 0.04 }
  clients[i] = i <= CLIENTS and scene.sim:connect({ avatar = walkers[i].id }) or nil
end

local function tick()
  for _, walker in ipairs(walkers) do
    local at = walker.fields.position
    walker.heading = walker.heading + 0.01
    at[1], at[2] = at[1] + math.cos(walker.heading) * walker.speed, at[2] + math.sin(walker.heading) * walker.speed
    host:set(walker.id, walker.fields)
  end
  scene.sim:step()
  return host:stats().tick_seconds * 1000
end

local steady = {}
for i = 1, 180 do
  steady[i % 60 + 1] = tick()
end
table.sort(steady)
local began = os.clock()
scene:reload(AFTER)
local loading, longest, complete = (os.clock() - began) * 1000, 0, nil
for count = 1, 60 do
  longest = math.max(longest, tick())
  local all_have_it = true
  for _, client in ipairs(clients) do
    all_have_it = all_have_it and not client:get(beacon)
  end
  complete = complete or (all_have_it and count / 60 or nil)
end
local line = "steady tick %.1f ms; load %.1f ms; longest tick after %.1f ms (%.1f times steady); complete in %.2f s"
print(line:format(steady[30], loading, longest, longest / steady[30], complete or math.huge))
scene:close()
