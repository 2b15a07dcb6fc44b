-- Operations whose cost should follow their size. Each builds a world of a size, and returns the work to time.
local Scene = require("spec.support.scene")

local SCHEMA = {
  unit = { position = "position", health = "int", heat = "float", target = "ref" },
  boss = { position = "position" },
  quest = { stage = "int" },
}

-- In order, and by name.
local operations = {}

function operations.set_up(operation, size)
  local scene = Scene.new({ schema = SCHEMA, policy = operation.policy, host = { events = { note = {} } } })
  return scene, operation.prepare(scene, size)
end

-- `is_counted` if a product in it would show in spec/cost's counts.
local function add(name, size, policy, prepare, is_counted)
  operations[name] = { name = name, size = size, policy = policy, prepare = prepare, is_counted = is_counted }
  operations[#operations + 1] = operations[name]
end

local function with_view(rest) return ("return { view = { radius = 50 }, %s }"):format(rest or "") end
local function tiers(first) return with_view(("tiers = { %s, { name = 'rest' } }"):format(first)) end

local function each(count, act)
  local results = {}
  for i = 1, count do
    results[i] = act(i)
  end
  return results
end

-- Ten entities for each client, as dense at any size. `fields_of(i)` may give each more fields.
local function town(scene, count, fields_of)
  local side = math.sqrt(count * 10) * 13
  local self = { place = function() return { math.random() * side, math.random() * side, 0 } end }
  self.ids = each(count * 10, function(i)
    local fields = fields_of and fields_of(i) or {}
    local kind = fields.kind or "unit"
    fields.position = kind ~= "quest" and self.place() or nil
    return scene.host:spawn(kind, fields)
  end)
  self.clients = each(count, function(i) return scene.sim:connect({ avatar = self.ids[i * 10] }) end)
  scene.sim:step(30)
  return self
end

-- Half a second in which nothing moves, and one in which a single avatar does.
local function quiet(name, policy, fields_of, prepare)
  for _, moves in ipairs({ false, true }) do
    add((moves and "one mover: " or "still: ") .. name, 100, policy, function(scene, count)
      local given = prepare and prepare(scene.host)
      local mover = town(scene, count, fields_of and function(i) return fields_of(i, given) end).ids[10]
      local at = scene.host:get(mover).position
      return function()
        for _ = 1, 30 do
          at[1] = at[1] + 0.5
          if moves then scene.host:set(mover, { position = at }) end
          scene.sim:step()
        end
      end
    end, true)
  end
end

local function layered(i) return { layer = math.ceil(i / 10) } end

quiet("a view alone", with_view())
quiet("owned, always", tiers("{ owned = true, always = true }"))
quiet("when, always", tiers("{ when = { health = { min = 1 } }, always = true }"))
quiet("when on a float, always", tiers("{ when = { heat = { min = 1 } }, always = true }"))
quiet("within, always", tiers("{ within = 60, always = true }"))
quiet("keep", tiers("{ keep = true }"))
quiet(
  "a kind with a wide view",
  "return { view = { radius = 50, kinds = { boss = { radius = 4000 } } } }",
  function(i) return { kind = i == 1 and "boss" or nil } end
)
quiet("a layer each, with no view", "return {}", layered)
quiet(
  "a layer each, with no positions",
  with_view(),
  function(i) return { layer = layered(i).layer, kind = i % 10 > 0 and "quest" or nil } end
)
quiet(
  "classify",
  with_view("classify = function(e, v) if e.health ~= v.health then return false end end"),
  function(i) return { health = i % 3 } end
)

quiet(
  "classify on a float",
  with_view("classify = function(e) if e.heat > 1 then return false end end"),
  function(i) return { heat = i % 3 } end
)
quiet(
  "one parent of all",
  with_view(),
  function(_, root) return { parent = root } end,
  function(host) return host:spawn("boss", {}) end
)

-- Does something for each client, and lets the host and the clients deal with it.
local function for_each_client(name, policy, act, fields_of)
  add(name, 100, policy, function(scene, count)
    local world = town(scene, count, fields_of)
    return function()
      for i = 1, count do
        act(scene.host, world, i, scene.sim)
        if i % (count / 4) == 0 then scene.sim:step() end
      end
    end
  end, true)
end

local MINE = tiers("{ owned = true, always = true }")

for_each_client("join", MINE, function(_, world, i, sim) sim:connect({ avatar = world.ids[i * 10 - 1] }) end)
for_each_client("join an empty lobby", MINE, function(_, _, _, sim) sim:connect({}) end, layered)
for_each_client("leave, owning more", MINE, function(host, world, i)
  host:set(world.ids[i * 10 - 1], { owner = world.clients[i].id })
  world.clients[i]:close()
end)
for_each_client("spawn", MINE, function(host, world) host:spawn("unit", { position = world.place() }) end)
for_each_client("spawn a child", MINE, function(host, world, i) host:spawn("unit", { parent = world.ids[i] }) end)
for_each_client("spawn in a layer", MINE, function(host, _, i) host:spawn("quest", { layer = i }) end, layered)
for_each_client("despawn", MINE, function(host, world, i) host:despawn(world.ids[i * 10 - 1]) end)
for_each_client("teleport", MINE, function(host, world, i) host:teleport(world.ids[i * 10], world.place()) end)
for_each_client(
  "change owner",
  MINE,
  function(host, world, i) host:set(world.ids[i * 10 - 1], { owner = world.clients[i].id }) end
)
for_each_client(
  "change parent",
  MINE,
  function(host, world, i) host:set(world.ids[i * 10 - 1], { parent = world.ids[i * 10], position = { 1, 0, 0 } }) end
)
for_each_client("change layer", MINE, function(host, world, i) host:set(world.ids[i * 10], { layer = i }) end)
for_each_client(
  "change avatar",
  MINE,
  function(host, world, i) host:set_avatar(world.clients[i].id, world.ids[i * 10 - 1]) end
)
for_each_client("send to one", MINE, function(host, world, i)
  for _ = 1, 10 do
    assert(host:send("note", {}, { to = world.clients[i].id }))
  end
end)
for_each_client("send about one", MINE, function(host, world, i)
  for k = 0, 9 do
    assert(host:send("note", {}, { about = world.ids[i * 10 - k] }))
  end
end)
for_each_client("spawn and send about it", MINE, function(host, world)
  for _ = 1, 5 do
    assert(host:send("note", {}, { about = host:spawn("unit", { position = world.place() }) }))
  end
end)
for_each_client("move and overlap", MINE, function(host, world, i)
  for k = 1, 5 do
    local at = world.place()
    host:set(world.ids[i * 10 - k], { position = at })
    host:overlap({ from = at, radius = 10 })
  end
end)

add("reload", 100, MINE, function(scene, count)
  town(scene, count)
  return function()
    scene:reload(tiers("{ within = 20, rate = 30 }"))
    scene.sim:step(30)
  end
end, true)

-- One client sees a hub and all the entities that `link` ties to it, and something is done to each.
local function for_each_entity(name, link, act, policy)
  add(name, 3000, policy or "return {}", function(scene, count)
    local host, client = scene.host, scene.sim:connect({})
    local hub = host:spawn("boss", {})
    scene.sim:step(5)
    local ids = each(count, function() return host:spawn("unit", link(hub, client)) end)
    scene.sim:step(90)
    return function()
      for _, id in ipairs(ids) do
        act(host, id, client)
      end
      scene.sim:step(10)
    end
  end)
end

local function child(hub) return { parent = hub } end

for_each_entity(
  "drop a ref to one target",
  function(hub) return { target = hub } end,
  function(host, id) host:set(id, { target = false }) end
)
for_each_entity("leave one parent", child, function(host, id) host:set(id, { parent = false }) end)
for_each_entity("despawn children of one parent", child, function(host, id) host:despawn(id) end)
for_each_entity("send about each in one view", child, function(host, id) host:send("note", {}, { about = id }) end)
for_each_entity("sample each child", child, function(_, id, client) client:sample(id) end)

add(
  "write and sample what a client owns",
  100,
  "return { writes = { unit = { fields = { 'health' } } } }",
  function(scene, count)
    local client = scene.sim:connect({ latency = 0.05 })
    scene.sim:step(30)
    local ids = each(count, function() return scene.host:spawn("unit", { owner = client.id }) end)
    scene.sim:step(60)
    return function()
      for i, id in ipairs(ids) do
        client:set(id, { health = i })
      end
      for _ = 1, 10 do
        scene.sim:step()
        each(count, function(i) return client:sample(ids[i]) end)
      end
    end
  end
)

add("record", 100, MINE, function(scene, count)
  local world = town(scene, count)
  assert(scene.host:record(scene.folder.path .. "/match.tlr"))
  return function()
    for i, id in ipairs(world.ids) do
      scene.host:set(id, { health = i })
      if i % count == 0 then scene.sim:step() end
    end
  end
end)

return operations
