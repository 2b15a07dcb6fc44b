local Scene = require("spec.support.scene")
local between = Scene.assert_between

for _, is_tolerant in ipairs({ false, true }) do
  describe(("the clock under %s tier"):format(is_tolerant and "a tolerant" or "an exact"), function()
    local options = { policy = Scene.policy(60, is_tolerant) }
    local function walk(host, id)
      return function(time) host:set(id, { position = { 4 * time, 0, 0 } }) end
    end

    it("never reverses when latency steps by 100 ms and back", function()
      Scene.each_seed(options, function(scene, host, sim)
        local id, client = host:spawn("unit", {}), scene:connect()
        scene:run(2, walk(host, id))
        local time, x = client:stats().time, client:sample(id).position[1]
        for _, latency in ipairs({ 0.15, 0.05 }) do
          sim:link(client, { latency = latency })
          scene:run(5, walk(host, id), function()
            local new_time, new_x = client:stats().time, client:sample(id).position[1]
            between(0.75, 1.15, (new_time - time) * 60, "clock speed")
            between(0.7, 1.25, (new_x - x) * 60 / 4, "drawn speed")
            time, x = new_time, new_x
          end)
          between(0.03, 0.1, sim:now() - time - latency, "lag beyond the latency")
        end
      end)
    end)

    it("keeps the delay under 100 ms at 60 Hz with 10 ms of jitter", function()
      Scene.each_seed(options, function(scene, host, sim)
        local id, client = host:spawn("unit", {}), scene:connect({ jitter = 0.01 })
        scene:run(1, walk(host, id))
        scene:run(10, walk(host, id), function()
          between(0.02, 0.07, client:stats().delay, "delay")
          between(0.02, 0.07, sim:now() - client:stats().time - 0.05, "true delay")
        end)
      end)
    end)

    it("lengthens the delay with jitter, and shortens it again", function()
      Scene.each_seed(options, function(scene, host, sim)
        local id, client = host:spawn("unit", {}), scene:connect()
        for _, case in ipairs({ { 0, 0.03, 0.045 }, { 0.05, 0.07, 0.15 }, { 0, 0.03, 0.045 } }) do
          sim:link(client, { jitter = case[1] })
          scene:run(8, walk(host, id))
          between(case[2], case[3], sim:now() - client:stats().time - 0.05, "delay at jitter " .. case[1])
        end
      end)
    end)
  end)
end

describe("a client's stats", function()
  it("measure the round trip, the loss and the bytes", function()
    Scene.each_seed({ policy = Scene.policy(60) }, function(scene, host)
      local id, client = host:spawn("unit", {}), scene:connect({ loss = 0.1, jitter = 0.01 })
      scene:run(20, function() host:set(id, { health = math.random(1000) }) end)
      local stats, sent = client:stats(), host:stats()
      assert.equal("connected", stats.connection)
      between(0.085, 0.115, stats.rtt, "round trip")
      between(0.05, 0.15, stats.loss, "loss")
      for _, name in ipairs({ "packets", "wire_bytes", "state_bytes" }) do
        between(0.85, 0.94, stats[name] / sent[name], "share of " .. name)
      end
      between(0.02, 0.08, stats.dropped / stats.packets, "share of duplicates")
    end)
  end)
end)
