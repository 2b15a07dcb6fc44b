local Scene = require("spec.support.scene")
local Stage = require("spec.bindings.policy.support.stage")

describe("the cache of classify's answers", function()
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
        table.sort(shown)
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

describe("a classify that reads a moving field", function()
  local COUNT = 120

  -- Each boss's `yaw` is the time in tenths of a second, and it is to be hidden from its `health` on.
  local function watch(work, body)
    local policy = ([[return { classify = function(entity)
      if entity.kind ~= "boss" then return end
      for _ = 1, %d do end
      if entity.yaw >= entity.health then return false end
    end }]]):format(work)
    Stage.play(policy, function(scene, host, client, avatar)
      local ids, latest, longest_wait, shown_at = {}, 0, 0, {}
      for i = 1, COUNT do
        ids[i] = Stage.spawn_at(host, "boss", i, { health = 40 + i % 20 })
      end
      scene:run(8, function(time)
        for _, id in ipairs(ids) do
          host:set(id, { yaw = 10 * time })
        end
      end, function()
        for _, id in ipairs(ids) do
          local state = client:get(id)
          if state then
            local time = state.yaw / 10
            latest = math.max(latest, time - state.health / 10)
            longest_wait = math.max(longest_wait, time - (shown_at[id] or time))
            shown_at[id] = time
          end
        end
      end)
      assert.same({ avatar }, client:entities())
      assert.equal(0, host:stats().rollbacks)
      Scene.assert_between(0, 0.2, latest, "how long a state outlived its hiding")
      body(scene, longest_wait)
    end, 1)
  end

  it("is rerun over several ticks, with nothing withheld", function()
    watch(4000, function(scene, longest_wait)
      assert.same({}, scene.log)
      Scene.assert_between(0, 0.1, longest_wait, "the longest wait for state")
    end)
  end)

  it("withholds what it has no time for, serves each in turn, and says so", function()
    watch(20000, function(scene, longest_wait)
      assert.equal(1, #scene.log)
      Stage.assert_contains("classify is too costly", scene.log[1])
      Scene.assert_between(0.2, 2, longest_wait, "the longest wait for state")
    end)
  end)
end)
