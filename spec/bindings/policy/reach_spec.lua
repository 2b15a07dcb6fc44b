-- The host finds what a client sees through indexes. Here every pair is worked out from the rules instead.
local Scene = require("spec.support.scene")
local Stage = require("spec.bindings.policy.support.stage")

local VIEWS = { player = 30, boss = 90, chest = 12 }
local POLICY = [[return {
  view = { radius = 30, kinds = { boss = { radius = 90 }, chest = { radius = 12 } } },
  tiers = { %s, { name = "near", within = 10 }, { rate = 20 } },
  classify = function(entity) if entity.health == 3 or (entity.speed or 0) > 2.5 then return false end end,
}]]

-- Tiers with `always`, and whether each shows an entity at some distance.
local TIERS = {
  { "{ owned = true, always = true }", function(state, client) return state.owner == client.id end },
  {
    "{ owned = true, within = 70, margin = 0, always = true }",
    function(state, client, distance) return state.owner == client.id and distance <= 70 end,
  },
  {
    '{ kind = "chest", owned = false, always = true }',
    function(state, client) return state.kind == "chest" and state.owner ~= client.id end,
  },
  { "{ when = { health = 1 }, always = true }", function(state) return state.health == 1 end },
  {
    "{ when = { speed = { min = 2 } }, within = 55, margin = 0, always = true }",
    function(state, _, distance) return (state.speed or 0) >= 2 and distance <= 55 end,
  },
}

local function pick(list) return list[math.random(#list)] end
local function somewhere() return { math.random() * 200 - 100, math.random() * 200 - 100, 0 } end

local function is_hidden(host, state)
  if state.health == 3 or (state.speed or 0) > 2.5 then return true end
  return state.parent ~= nil and is_hidden(host, host:get(state.parent))
end

local function expected(host, ids, client, avatar, shows)
  local viewpoint, seen, list = Stage.located(host, avatar), {}, {}
  for _, id in ipairs(ids) do
    local state = Stage.located(host, id)
    local x, y =
      state.world_position[1] - viewpoint.world_position[1], state.world_position[2] - viewpoint.world_position[2]
    local distance = math.sqrt(x * x + y * y)
    if
      state.layer == viewpoint.layer
      and (distance <= VIEWS[state.kind] or shows(state, client, distance))
      and not is_hidden(host, state)
    then
      while state and not seen[state.id] do
        seen[state.id], list[#list + 1] = true, state.id
        state = state.parent and host:get(state.parent)
      end
    end
  end
  table.sort(list)
  return list
end

describe("a view with every kind of reach", function()
  it("holds just what the rules say, whatever changes", function()
    local options = { schema = Stage.SCHEMA, policy = POLICY:format(TIERS[1][1]), seeds = 3 }
    Scene.each_seed(options, function(scene, host)
      local ids, clients, tier = {}, {}, TIERS[1]
      local function spawn(i)
        ids[i] = host:spawn(i <= 6 and "player" or pick({ "player", "boss", "chest" }), { position = somewhere() })
      end
      for i = 1, 70 do
        spawn(i)
        clients[i] = i <= 6 and scene:connect({ avatar = ids[i], latency = 0, jitter = 0, loss = 0 }) or nil
      end
      local changes = {
        function(id) host:set(id, { position = somewhere() }) end,
        function(id) host:teleport(id, somewhere()) end,
        function(id) host:set(id, { health = math.random(0, 3) }) end,
        function(id) return host:get(id).speed and host:set(id, { speed = math.random(0, 3) }) end,
        function(id) host:set(id, { owner = pick(clients).id }) end,
        function(id) host:set(id, { layer = math.random(4) == 1 and 7 or 0 }) end,
        function(id, i) host:set(id, { parent = i > 6 and pick(ids) > id and ids[math.random(i - 1)] }) end,
        function(id, i) return i > 6 and host:despawn(id) ~= false and spawn(i) end,
      }
      for round = 1, 60 do
        if round % 6 == 0 then
          tier = TIERS[round / 6 % #TIERS + 1]
          scene:reload(POLICY:format(tier[1]))
        end
        -- One kind of change at a time, so that no other covers for it.
        local change = pick(changes)
        scene:run(0.05, function()
          for _ = 1, 5 do
            local i = math.random(#ids)
            change(ids[i], i)
          end
        end)
        scene:run(0.35)
        for i, client in ipairs(clients) do
          assert.same(expected(host, ids, client, ids[i], tier[2]), client:entities())
        end
      end
    end)
  end)
end)
