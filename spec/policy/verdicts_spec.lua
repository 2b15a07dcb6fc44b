local Scene = require("spec.support.scene")

describe("the memory of classify's answers", function()
  -- Each answer about a counter takes 21 branches, one for each field and one for itself.
  local FIELDS, COUNTERS, BRANCHES_KEPT = 20, 100, 2 ^ 19
  local schema = { counter = {}, lamp = { is_on = "bool" } }
  for i = 1, FIELDS do
    schema.counter["n" .. i] = "int"
  end
  local policy = ([[local names = {}
  for i = 1, %d do names[i] = "n" .. i end
  return { classify = function(entity)
    if entity.kind == "lamp" then return entity.is_on and nil end
    local sum = 0
    for _, name in ipairs(names) do sum = sum + entity[name] end
    if sum %% 3 == 0 then return false end
  end }]]):format(FIELDS)

  it("forgets what is not used, keeps what is, and stays right", function()
    Scene.each_seed({ schema = schema, policy = policy, seeds = 1 }, function(scene, host)
      local client, counters = scene:connect({ latency = 0, jitter = 0, loss = 0 }), {}
      local lamp = host:spawn("lamp", { is_on = true })
      for i = 1, COUNTERS do
        counters[i] = host:spawn("counter", {})
      end
      scene:run(0.2)
      local function calls_for(round)
        local before, shown = host:stats().policy_calls, { lamp }
        host:set(lamp, { owner = round % 2 == 0 and client.id })
        for i, id in ipairs(counters) do
          host:set(id, { n1 = round * COUNTERS + i })
          shown[#shown + 1] = (round * COUNTERS + i) % 3 > 0 and id or nil
        end
        scene.sim:step(4)
        assert.same(shown, client:entities())
        return host:stats().policy_calls - before
      end
      local rounds = math.ceil(1.1 * BRANCHES_KEPT / (FIELDS * COUNTERS))
      for round = 1, rounds do
        assert.equal(COUNTERS, calls_for(round))
      end
      assert.equal(0, calls_for(rounds - 100))
      assert.equal(COUNTERS, calls_for(1))
    end)
  end)
end)
