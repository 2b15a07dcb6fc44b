local Scene = require("spec.support.scene")

local function scatter() return { position = { math.random() * 80, math.random() * 80, 0 }, yaw = math.random(359) } end

for _, is_tolerant in ipairs({ false, true }) do
  describe(("convergence under %s tier"):format(is_tolerant and "a tolerant" or "an exact"), function()
    local policy = Scene.policy(30, is_tolerant)

    it("ends exactly right when the last update before a rest is lost", function()
      Scene.each_seed({ policy = policy }, function(scene, host)
        local id, is_losing = host:spawn("unit", {}), false
        local client = scene:connect({ tap = function() return not is_losing end })
        scene:run(2, function(time) host:set(id, { position = { 3 * time, time, 0 }, yaw = 50 * time }) end)
        host:set(id, { position = { 6.07, 2.01, 0 }, yaw = 101, health = 7 })
        -- Long enough to take the keyframe that settles it, too.
        is_losing = true
        scene:run(0.6)
        assert.equal(0, client:get(id).health)
        is_losing = false
        scene:run(1)
        scene:assert_mirrored(client, { id })
        assert.same({ 6.07, 2.01, 0 }, client:sample(id).position)
        assert.equal(101, client:sample(id).yaw)
      end)
    end)

    it("ends exactly right whichever one datagram near the rest is lost", function()
      Scene.each_seed({ policy = policy, seeds = 1 }, function(scene, host)
        local id, clients, has_stopped = host:spawn("unit", {}), {}, false
        for victim = 1, 12 do
          local seen = 0
          local function tap()
            seen = seen + (has_stopped and 1 or 0)
            return seen ~= victim
          end
          clients[victim] = scene:connect({ tap = tap, loss = 0 })
        end
        scene:run(1, function(time) host:set(id, { position = { 3 * time, 0, 0 } }) end)
        has_stopped = true
        host:set(id, { position = { 3.02, 0, 0 } })
        scene:run(1.5)
        for _, client in ipairs(clients) do
          scene:assert_mirrored(client, { id })
          assert.same({ 3.02, 0, 0 }, client:sample(id).position)
        end
      end)
    end)

    it("brings a client that joins 5,000 churning entities level with the host", function()
      Scene.each_seed({ policy = policy, seeds = 2 }, function(scene, host)
        local ids = {}
        for i = 1, 5000 do
          ids[i] = host:spawn("unit", scatter())
        end
        local function churn()
          for _ = 1, 20 do
            local at = math.random(#ids)
            host:despawn(ids[at])
            ids[at] = host:spawn("unit", scatter())
          end
          for _ = 1, 200 do
            host:set(ids[math.random(#ids)], scatter())
          end
        end
        scene:run(0.1, churn)
        local client = scene:connect()
        scene:run(2, churn)
        scene:run(2)
        scene:assert_mirrored(client, ids)
      end)
    end)

    for _, round_trip in ipairs({ 0.2, 1, 5 }) do
      it(("converges over a round trip of %g s"):format(round_trip), function()
        Scene.each_seed({ policy = policy }, function(scene, host)
          local ids, client = {}, scene:connect({ latency = round_trip / 2 })
          for i = 1, 20 do
            ids[i] = host:spawn("unit", scatter())
          end
          scene:run(2 + 3 * round_trip, function(time)
            for i, id in ipairs(ids) do
              host:set(id, { position = { i + math.sin(time * i / 4), time, 0 }, health = math.random(100) })
            end
          end)
          scene:run(1 + 4 * round_trip)
          scene:assert_mirrored(client, ids)
          Scene.assert_between(-0.03, 0.03, client:stats().rtt - round_trip, "round trip error")
        end)
      end)
    end

    it("greets again soon when the hello is lost", function()
      Scene.each_seed({ policy = Scene.policy(60, is_tolerant) }, function(scene, host)
        local id, count = host:spawn("unit", {}), 0
        local function tap()
          count = count + 1
          return count > 1
        end
        local client = scene:connect({ tap = tap })
        scene:run(0.8, function() host:set(id, { health = count }) end)
        assert.same({ id }, client:entities())
      end)
    end)

    it("sends no state at rest", function()
      Scene.each_seed({ policy = policy }, function(scene, host)
        local id, client = host:spawn("unit", {}), scene:connect()
        scene:run(1, function(time) host:set(id, { position = { time, 0, 0 } }) end)
        scene:run(2)
        local before, same = host:stats(), host:get(id)
        scene:run(5, function() host:set(id, { position = same.position, health = same.health }) end)
        assert.equal(before.state_bytes, host:stats().state_bytes)
        Scene.assert_between(1, 50, host:stats().packets - before.packets, "heartbeats")
        scene:assert_mirrored(client, { id })
      end)
    end)

    it("allocates nothing in a steady tick", function()
      Scene.each_seed({ policy = policy, seeds = 2 }, function(scene, host)
        local ids = {}
        for i = 1, 50 do
          ids[i] = host:spawn("unit", {})
        end
        for i = 1, 4 do
          scene:connect({ avatar = ids[i] })
        end
        local function circle(time)
          for i, id in ipairs(ids) do
            host:set(id, { position = { i * math.cos(time), i * math.sin(time), 0 } })
          end
        end
        scene:run(10, circle)
        local before = host:stats().allocations
        scene:run(5, circle)
        assert.equal(before, host:stats().allocations)
      end)
    end)
  end)
end
