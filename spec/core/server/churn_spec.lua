-- Everything at once and at random; afterwards each client must hold just what it may see.
local Scene = require("spec.support.scene")

local schema = {
  unit = {
    position = "position",
    yaw = "angle",
    health = "int",
    team = { type = "int", team = true },
    gold = { type = "int", to = "owner" },
    diary = { type = "string", to = "owner" },
    plan = { type = "string", to = "team" },
    name = "string",
    pet = "ref",
    friends = { type = "list", of = "ref" },
  },
}

local function policy(radius)
  return ([[return { view = { radius = %d, margin = 0 }, tiers = {
    { name = "near", within = %d, rate = %d, tolerance = %s },
    { name = "far", rate = %d, tolerance = { position = 0.5, yaw = 20 } },
  } }]]):format(
    radius,
    math.random(5, 25),
    math.random(20, 60),
    math.random(2) == 1 and "{ position = 0.05 }" or "nil",
    math.random(2, 15)
  )
end

local function pick(list) return list[math.random(#list)] end
local function anywhere() return { math.random(-40, 40) + 0.37, math.random(-40, 40), 0 } end
local function text() return tostring(math.random(1000)):rep(pick({ 0, 1, 5, 300, 900 })) end

local function actions(scene, ids, clients)
  local host = scene.host
  return {
    function(id) host:set(id, { position = anywhere(), yaw = math.random(359) }) end,
    function(id) host:set(id, { health = math.random(100), gold = math.random(100) }) end,
    function(id) host:set(id, { team = math.random(2) }) end,
    function(id) host:set(id, { [pick({ "name", "diary", "plan" })] = text() }) end,
    function(id) host:set(id, { pet = math.random(4) > 1 and pick(ids) }) end,
    function(id)
      local friends = {}
      for i = 1, pick({ 0, 3, 300 }) do
        friends[i] = pick(ids)
      end
      host:set(id, { friends = friends })
    end,
    function(id) host:teleport(id, anywhere()) end,
    function(id) host:set_owner(id, math.random(4) > 1 and pick(clients).id or nil) end,
    function(id)
      local parent = pick(ids)
      host:set(id, { parent = parent < id and math.random(2) == 1 and not host:get(parent).parent and parent })
    end,
    function()
      local at = math.random(#clients + 1, #ids)
      host:despawn(ids[at])
      ids[at] =
        host:spawn("unit", { id = math.random(2) == 1 and ids[at] or nil, position = anywhere(), name = text() })
    end,
    function()
      if math.random(30) == 1 then scene:reload(policy(math.random(20, 60))) end
    end,
    function()
      if math.random(10) == 1 then scene.sim:link(pick(clients), { loss = pick({ 0.05, 0.1, 0.3, 1 }) }) end
    end,
  }
end

local function world_position(host, id)
  local state = host:get(id)
  if not state.parent then return state.position[1], state.position[2] end
  local x, y = world_position(host, state.parent)
  return x + state.position[1], y + state.position[2]
end

local function visible_from(host, avatar, ids, radius)
  local view_x, view_y = world_position(host, avatar)
  local list, is_visible = {}, {}
  for _, id in ipairs(ids) do
    local x, y = world_position(host, id)
    local shown = (x - view_x) ^ 2 + (y - view_y) ^ 2 <= radius ^ 2 and id
    while shown and not is_visible[shown] do
      list[#list + 1], is_visible[shown] = shown, true
      shown = host:get(shown).parent
    end
  end
  return list, is_visible
end

local function assert_sees_its_share(scene, client, avatar, ids, radius)
  local list, is_visible = visible_from(scene.host, avatar, ids, radius)
  scene:assert_mirrored(client, list, function(state)
    if state.owner ~= client.id then
      state.gold, state.diary = nil, nil
    end
    if state.team ~= scene.host:get(avatar).team then state.plan = nil end
    state.pet = is_visible[state.pet] and state.pet or nil
    for i, friend in ipairs(state.friends) do
      state.friends[i] = is_visible[friend] and friend or false
    end
  end)
  for _, id in ipairs(list) do
    assert.same(scene.host:get(id).position, client:sample(id).position)
  end
end

describe("random churn", function()
  it("leaves every client with the host's state for what it may see", function()
    Scene.each_seed({ schema = schema, policy = "return {}", seeds = 20 }, function(scene, host, sim)
      local ids, clients, radius = {}, {}, 45
      for i = 1, 30 do
        ids[i] = host:spawn("unit", { position = anywhere() })
      end
      for i = 1, 3 do
        clients[i] = scene:connect({ avatar = ids[i], latency = 0.04 * i })
      end
      scene:reload(policy(radius))
      local choices = actions(scene, ids, clients)
      scene:run(5, function(time)
        for i = 2, 10, 2 do
          host:set(ids[i], { position = { 30 * math.sin(time + i), 3 * i, 0 } })
        end
        for _ = 1, 4 do
          pick(choices)(pick(ids))
        end
      end, function() pick(clients):sample(pick(ids)) end)
      scene:reload(policy(radius))
      for _, client in ipairs(clients) do
        sim:link(client, Scene.ROUGH)
      end
      scene:run(5)
      for i, client in ipairs(clients) do
        assert_sees_its_share(scene, client, ids[i], ids, radius)
      end
    end)
  end)
end)
