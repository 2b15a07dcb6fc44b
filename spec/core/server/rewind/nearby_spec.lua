local Scene = require("spec.support.scene")
local located = require("spec.bindings.policy.support.stage").located

local KINDS = { "unit", "boss", "flag" }

describe("a query without a client", function()
  local schema =
    { unit = { position = "position" }, boss = { position = "position" }, flag = { position = "position" } }
  local policy = [[return { view = { radius = 20, kinds = { boss = { radius = 60 } } },
    tiers = { { kind = "flag", always = true } } }]]

  local function somewhere() return { math.random(-100, 100), math.random(-100, 100), 0 } end

  it("finds all that is there now, however it came since the last tick", function()
    Scene.each_seed({ schema = schema, policy = policy, seeds = 3 }, function(scene, host)
      local ids, found = {}, 0
      local function spawn(i) ids[i] = host:spawn(KINDS[i % 3 + 1], { position = somewhere() }) end
      for i = 1, 240 do
        spawn(i)
      end
      local changes = {
        function(i) host:set(ids[i], { position = somewhere() }) end,
        function(i) host:teleport(ids[i], somewhere()) end,
        function(i) host:set(ids[i], { layer = math.random(0, 1) }) end,
        function(i) host:set(ids[i], { parent = i > 20 and ids[math.random(20)] }) end,
        function(i)
          host:despawn(ids[i])
          spawn(i)
        end,
        function() spawn(#ids + 1) end,
      }
      for round = 1, 150 do
        if round % 5 == 0 then scene.sim:step() end
        local i = math.random(round % 2 == 0 and 20 or #ids)
        changes[math.random(#changes)](i)
        local centre, expected, hits = located(host, ids[i]), {}, {}
        for _, id in ipairs(ids) do
          local state = located(host, id)
          local x, y =
            state.world_position[1] - centre.world_position[1], state.world_position[2] - centre.world_position[2]
          if state.layer == centre.layer and x * x + y * y <= 15 * 15 then expected[id] = 1 end
        end
        for _, hit in ipairs(host:overlap({ from = centre.world_position, radius = 15, layer = centre.layer })) do
          hits[hit.id], found = (hits[hit.id] or 0) + 1, found + 1
        end
        assert.same(expected, hits)
        local from = { centre.world_position[1] + 24, centre.world_position[2] - 18, 0 }
        local ray = { from = from, direction = { -4, 3, 0 }, range = 31, radius = 0.01, layer = centre.layer }
        local along = host:raycast(ray)
        assert.near(30, along[#along].distance, 1)
      end
      assert.is_true(found > 300)
    end)
  end)

  it("leaves an entity where it ends the tick, wherever it was at the query", function()
    Scene.each_seed({ schema = schema, policy = policy, seeds = 1 }, function(scene, host)
      local id = host:spawn("unit", { position = { 1, 1, 0 } })
      for _ = 1, 200 do
        host:spawn("unit", { position = { 900, 900, 0 } })
      end
      scene.sim:step()
      host:set(id, { position = { 500, 1, 0 } })
      assert.equal(1, #host:overlap({ from = { 500, 1, 0 }, radius = 1 }))
      host:set(id, { position = { 1.01, 1, 0 } })
      scene.sim:step()
      assert.equal(1, #host:overlap({ from = { 1, 1, 0 }, radius = 1 }))
    end)
  end)
end)
