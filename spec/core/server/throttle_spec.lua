local Scene = require("spec.support.scene")
local compat = require("spec.support.compat")

local SCHEMA = {
  unit = { position = "position", count = "int", text = "string" },
  boss = { position = "position", count = "int" },
}

local function policy(throttle, tiers)
  return ("return { throttle = %s, tiers = { %s } }"):format(throttle, tiers or '{ name = "all", rate = 60 }')
end

local function spawn_many(host, kind, count, x)
  local ids = {}
  for i = 1, count do
    ids[i] = host:spawn(kind, { position = { x or 0, 0, 0 } })
  end
  return ids
end

-- Gives a function that writes the tick's number to each entity, so that a client's copy shows its age.
local function counter(host, ...)
  local groups = { ... }
  return function()
    local fields = { count = host:stats().ticks + 1 }
    for _, ids in ipairs(groups) do
      for _, id in ipairs(ids) do
        host:set(id, fields)
      end
    end
  end
end

-- The most that a figure of the client's stats rose in any one second.
local function busiest_second(scene, client, name, seconds, change)
  local totals, most = {}, 0
  scene:run(seconds, change, function()
    totals[#totals + 1] = client:stats()[name]
    most = math.max(most, totals[#totals] - (totals[#totals - scene.tick_rate] or totals[1]))
  end)
  return most
end

-- The longest and the mean wait between two updates of any of the entities, in seconds.
local function watch_waits(client, ids)
  local last, updates, ticks, longest = {}, 0, 0, 0
  return function()
    ticks = ticks + 1
    for _, id in ipairs(ids) do
      local count = client:get(id).count
      if not last[id] or last[id].count ~= count then
        last[id], updates = { count = count, tick = ticks }, updates + 1
      end
      longest = math.max(longest, ticks - last[id].tick + 1)
    end
    return longest / 60, ticks / 60 / (updates / #ids)
  end
end

describe("a budget", function()
  for _, case in ipairs({ { 500, 60, 50 }, { 2000, 60, 200 }, { 2000, 10, 1200 }, { 8000, 128, 400 } }) do
    local budget, tick_rate, count = compat.unpack(case)
    it(("of %d at %d Hz holds in every second against ten times the offer"):format(budget, tick_rate), function()
      local source = policy(("{ budget = %d }"):format(budget), "{ rate = 128 }")
      Scene.each_seed({ schema = SCHEMA, policy = source, tick_rate = tick_rate, seeds = 2 }, function(scene, host)
        local client = scene:connect({ loss = 0 })
        local change = counter(host, spawn_many(host, "unit", count))
        local most = busiest_second(scene, client, "wire_bytes", 4, change)
        Scene.assert_between(0.85 * budget, 1.05 * budget, most, "the busiest second")
      end)
    end)
  end

  it("shares itself by weight, and starves nobody", function()
    local tiers = '{ kind = "boss", rate = 60, weight = 4 }, { rate = 60 }'
    Scene.each_seed({ schema = SCHEMA, policy = policy("{ budget = 3000 }", tiers), seeds = 2 }, function(scene, host)
      local client, bosses, units =
        scene:connect(Scene.CLEAN), spawn_many(host, "boss", 20), spawn_many(host, "unit", 300)
      local change = counter(host, bosses, units)
      scene:run(4, change)
      local watch_bosses, watch_units = watch_waits(client, bosses), watch_waits(client, units)
      scene:run(4, change, function() return watch_bosses(), watch_units() end)
      local boss_longest, boss_mean = watch_bosses()
      local unit_longest, unit_mean = watch_units()
      local unit_share = (20 * 4 + 300) / (20 / boss_mean + 300 / unit_mean)
      Scene.assert_between(0.5 * unit_share, 2 * unit_share, unit_longest, "a unit's longest wait")
      Scene.assert_between(0, 2 * unit_share / 4, boss_longest, "a boss's longest wait")
      Scene.assert_between(2.5, 4.5, unit_mean / boss_mean, "the ratio of their waits")
    end)
  end)

  it("is not overridden by always, immediate, teleports or large strings, which still arrive", function()
    local tiers = '{ rate = 1, always = true, immediate = { "count" } }'
    Scene.each_seed({ schema = SCHEMA, policy = policy("{ budget = 3000 }", tiers), seeds = 2 }, function(scene, host)
      local client, ids = scene:connect(), spawn_many(host, "unit", 100)
      local count = counter(host, ids)
      host:set(ids[1], { text = ("large"):rep(400) })
      host:set(ids[2], { text = ("small"):rep(120) })
      local most = busiest_second(scene, client, "wire_bytes", 8, function()
        count()
        host:teleport(ids[math.random(#ids)], { math.random(1000), 0, 0 })
      end)
      Scene.assert_between(2400, 3150, most, "the busiest second")
      assert.same({ 2000, 600 }, { #client:get(ids[1]).text, #client:get(ids[2]).text })
      scene:run(3)
      scene:assert_mirrored(client, ids)
    end)
  end)

  it("still delivers a record that is larger than itself", function()
    Scene.each_seed({ schema = SCHEMA, policy = policy("{ budget = 300 }"), seeds = 2 }, function(scene, host)
      local client, id = scene:connect(), host:spawn("unit", { text = ("x"):rep(700) })
      scene:run(12)
      scene:assert_mirrored(client, { id })
    end)
  end)

  it("stops drawing an entity onward when its stop is deferred", function()
    local tiers = '{ kind = "boss", rate = 60, weight = 0.001, tolerance = { position = 0.05 } }, { rate = 60 }'
    Scene.each_seed({ schema = SCHEMA, policy = policy("{ budget = 2000 }", tiers), seeds = 2 }, function(scene, host)
      local client, runner, units = scene:connect(), host:spawn("boss", {}), spawn_many(host, "unit", 200)
      scene:run(5, function(time) host:set(runner, { position = { 6 * time, 0, 0 } }) end)
      scene:run(3, counter(host, units))

      Scene.assert_between(30.5, 30 + 6 * 0.4, client:sample(runner).position[1], "where it is drawn")
      assert.same({ 0, 0, 0 }, client:sample(runner).velocity)
    end)
  end)

  it("takes from far tiers before near ones", function()
    local tiers = "{ within = 20, rate = 30 }, { rate = 10 }"
    Scene.each_seed({ schema = SCHEMA, policy = policy("{ budget = 3000 }", tiers), seeds = 1 }, function(scene, host)
      local near, far = spawn_many(host, "unit", 10), spawn_many(host, "unit", 300, 50)
      local client, change = scene:connect({ avatar = near[1], loss = 0 }), counter(host, near, far)
      scene:run(4, change)
      local watch_near, watch_far = watch_waits(client, near), watch_waits(client, far)
      scene:run(3, change, function() return watch_near(), watch_far() end)
      local near_share, far_share = 1 / 30 / select(2, watch_near()), 1 / 10 / select(2, watch_far())
      assert.is_true(near_share > 1.5 * far_share, ("near keeps %.2f, far %.2f"):format(near_share, far_share))
    end)
  end)
end)

describe("a throttle", function()
  it("sets the packet rate toward the client, and lengthens its delay to match", function()
    Scene.each_seed(
      { schema = SCHEMA, policy = policy("{ packet_rate = { down = 20 } }"), seeds = 2 },
      function(scene, host)
        local client, ids = scene:connect(Scene.CLEAN), spawn_many(host, "unit", 10)
        Scene.assert_between(20, 21, busiest_second(scene, client, "packets", 4, counter(host, ids)), "packets")
        Scene.assert_between(0.06, 0.08, client:stats().delay, "the delay")
        scene:run(1)
        scene:assert_mirrored(client, ids)
      end
    )
  end)

  it("sets the packet rate toward the host", function()
    Scene.each_seed(
      { schema = SCHEMA, policy = policy("{ packet_rate = { up = 8 } }"), seeds = 2 },
      function(scene, host)
        local client, ids = scene:connect(), spawn_many(host, "unit", 10)
        scene:run(1, counter(host, ids))
        Scene.assert_between(8, 9, busiest_second(scene, client, "packets_sent", 4, counter(host, ids)), "packets")
        scene:run(1)
        scene:assert_mirrored(client, ids)
      end
    )
  end)

  it("restates a still world at its refresh interval", function()
    Scene.each_seed({ schema = SCHEMA, policy = policy("{ refresh = 2 }"), seeds = 2 }, function(scene, host)
      local client, ids = scene:connect(Scene.CLEAN), spawn_many(host, "unit", 50)
      scene:run(1)
      local updates = client:stats().updates
      assert.equal(50, #client:events())
      scene:run(4)
      assert.equal(100, client:stats().updates - updates)
      assert.same({}, client:events())
      scene:assert_mirrored(client, ids)
    end)
  end)

  it("bounds the playback delay", function()
    Scene.each_seed({ schema = SCHEMA, policy = policy("{ delay = { min = 0.3 } }"), seeds = 2 }, function(scene)
      local client = scene:connect()
      scene:run(4)
      Scene.assert_between(0.29, 0.31, client:stats().delay, "the delay")
      scene:reload(policy("{ delay = { max = 0.02 } }"))
      scene:run(4)
      Scene.assert_between(0.01, 0.03, client:stats().delay, "the delay")
    end)
  end)

  it("may be a function of the link and the role", function()
    local source = policy([[function(link, client)
      if client.role == "caster" then return { budget = 6000 } end
      return { budget = (link.rtt > 0.3 or link.loss > 0.1) and 1000 or 3000 }
    end]])
    Scene.each_seed({ schema = SCHEMA, policy = source, seeds = 1 }, function(scene, host, sim)
      local change, player = counter(host, spawn_many(host, "unit", 200)), scene:connect(Scene.CLEAN)
      local caster = scene:connect({ role = "caster", loss = 0 })
      local function assert_budget(budget, client)
        scene:run(4, change)
        Scene.assert_between(
          0.6 * budget,
          1.05 * budget,
          busiest_second(scene, client, "wire_bytes", 3, change),
          "bytes"
        )
      end
      assert_budget(6000, caster)
      assert_budget(3000, player)
      sim:link(player, { latency = 0.25 })
      assert_budget(1000, player)
      sim:link(player, { latency = 0.05 })
      assert_budget(3000, player)
      sim:link(player, { loss = 0.3 })
      assert_budget(1000, player)
    end)
  end)
end)
