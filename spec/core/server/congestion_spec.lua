local Scene = require("spec.support.scene")
local compat = require("spec.support.compat")

local OPTIONS = { schema = { unit = { count = "int" } }, seeds = 3 }

-- A client that needs a steady rate; `run` gives the wire bytes a second that reached it, and its worst queue.
local function loaded_link(scene, count, link)
  local ids, client = {}, scene:connect(link)
  for i = 1, count do
    ids[i] = scene.host:spawn("unit", {})
  end
  local function change()
    for _, id in ipairs(ids) do
      scene.host:set(id, { count = math.random(1e9) })
    end
  end
  return client,
    function(seconds)
      local bytes, worst = client:stats().wire_bytes, 0
      scene:run(seconds, change, function() worst = math.max(worst, scene.sim:queue_delay(client)) end)
      return (client:stats().wire_bytes - bytes) / seconds, worst
    end
end

describe("congestion control", function()
  for _, case in ipairs({ { 15, 0.05, 0.01 }, { 60, 0.05, 0 }, { 60, 0.01, 0.002 }, { 150, 0.1, 0.01 } }) do
    local count, latency, jitter = compat.unpack(case)
    it(("drains a link cut to a quarter, and recovers (%d entities, %g s)"):format(count, latency), function()
      Scene.each_seed(OPTIONS, function(scene, _, sim)
        local client, run =
          loaded_link(scene, count, { latency = latency, jitter = jitter, loss = 0.02, duplicate = 0 })
        run(2)
        local needed = run(2)
        sim:link(client, { bandwidth = needed / 4 })
        Scene.assert_between(0.1, 1.2, select(2, run(2)), "the first queue")
        local rate, queue = run(6)
        Scene.assert_between(0, 0.1, queue, "the queue after 2 s")
        -- On a link of a few small packets a round trip, jitter and passing time hide the queue.
        Scene.assert_between(count < 20 and 0.55 or 0.75, 1.02, rate / (needed / 4), "the share of the link in use")
        sim:link(client, { bandwidth = false })
        run(3)
        Scene.assert_between(0.93, 1.07, run(2) / needed, "the share recovered")
      end)
    end)
  end

  it("catches a link that is only a little too slow", function()
    Scene.each_seed(OPTIONS, function(scene, _, sim)
      local client, run = loaded_link(scene, 30, { jitter = 0.01 })
      run(2)
      sim:link(client, { bandwidth = run(2) * 0.95 })
      run(5)
      Scene.assert_between(0, 0.12, select(2, run(5)), "the queue")
    end)
  end)

  for name, link in pairs({
    loss = { loss = 0.3 },
    jitter = { jitter = 0.045 },
    ["a longer route"] = { latency = 0.15 },
  }) do
    it(("does not take %s for congestion"):format(name), function()
      Scene.each_seed(OPTIONS, function(scene, host, sim)
        local client, run = loaded_link(scene, 30, { jitter = 0.01 })
        run(2)
        sim:link(client, link)
        local before = host:stats().tiers[1].updates
        run(5)
        Scene.assert_between(0.98, 1, (host:stats().tiers[1].updates - before) / (30 * 60 * 5), "the share sent")
      end)
    end)
  end

  it("keeps no limit from a step to a far longer route", function()
    Scene.each_seed(OPTIONS, function(scene, host, sim)
      local client, run = loaded_link(scene, 10, { latency = 0.015, jitter = 0.008, loss = 0, duplicate = 0 })
      run(5)
      sim:link(client, { latency = 0.4, jitter = 0.15 })
      run(5)
      for count = 1, 300 do
        host:spawn("unit", { count = count })
      end
      local before = host:stats().wire_bytes
      scene:run(0.05)
      Scene.assert_between(2000, 3000, host:stats().wire_bytes - before, "the bytes sent at once")
    end)
  end)

  it("does not slow down for a client that reads its socket late", function()
    Scene.each_seed(OPTIONS, function(scene, host, sim)
      local is_reading = true
      local link = { latency = 0.1, jitter = 0, loss = 0, duplicate = 0, tap_up = function() return is_reading end }
      local client, run = loaded_link(scene, 30, link)
      run(2)
      local limit = run(2) / 2
      sim:link(client, { bandwidth = limit })
      run(5)
      -- The packets of 0.75 s come together, in order.
      for left = 45, 0, -1 do
        is_reading = left > 38
        sim:link(client, { latency = 0.15 + left / 61 - sim:queue_delay(client) })
        run(1 / 60)
      end
      run(0.18)
      is_reading = true
      sim:link(client, { latency = 0.1 })
      local before = host:stats().wire_bytes
      run(0.4)
      Scene.assert_between(0.8, 1.1, (host:stats().wire_bytes - before) / 0.4 / limit, "the share of the link in use")
    end)
  end)

  -- In about one seed of ten, the loss stops by chance while the host tries a lower rate.
  it("takes back its limit when random loss has passed for a policer", function()
    local seeds, sent = 200, 0
    Scene.each_seed({ schema = OPTIONS.schema, seeds = seeds }, function(scene, host)
      local _, run = loaded_link(scene, 2, { loss = 0.3, duplicate = 0 })
      run(4)
      local before = host:stats().tiers[1].updates
      run(4)
      sent = sent + host:stats().tiers[1].updates - before
    end)
    Scene.assert_between(0.99, 1.001, sent / (seeds * 2 * 60 * 4), "the share sent")
  end)

  for name, dip in pairs({ ["a dip"] = { bandwidth = 1500 }, ["an outage"] = { loss = 1 } }) do
    for link, allowed in pairs({ mobile = 5, satellite = 6, tor = 10 }) do
      it(("comes back from %s on %s"):format(name, link), function()
        Scene.each_seed(OPTIONS, function(scene, _, sim)
          local client, run = loaded_link(scene, 60, { duplicate = 0 })
          sim:link(client, { link = link })
          run(4)
          local needed = run(3)
          sim:link(client, dip)
          local rate = run(3)
          if dip.bandwidth then Scene.assert_between(200, needed / 2, rate, "the rate in the dip") end
          sim:link(client, { link = link })
          run(allowed - 1)
          Scene.assert_between(0.8, 1.5, math.max(run(1), run(1)) / needed, "the share recovered")
        end)
      end)
    end
  end

  it("does not wait long for each lost packet after a new route has overtaken many", function()
    Scene.each_seed(OPTIONS, function(scene, _, sim)
      local client, run = loaded_link(scene, 10, { latency = 0.8, jitter = 0.005, loss = 0, duplicate = 0 })
      run(3)
      sim:link(client, { latency = 0.02 })
      run(3)
      sim:link(client, { loss = 0.02 })
      for _ = 1, 12 do
        local updates = client:stats().updates
        run(0.5)
        assert.is_true(client:stats().updates > updates)
      end
    end)
  end)

  it("uses a small budget whole once a link has widened far beyond it", function()
    local policy = "return { throttle = { budget = 2000, packet_rate = 10 } }"
    Scene.each_seed({ schema = OPTIONS.schema, policy = policy, seeds = 8 }, function(scene, _, sim)
      local client, run = loaded_link(scene, 60, { latency = 0.3, jitter = 0.01, loss = 0, duplicate = 0 })
      run(4)
      local needed = run(3)
      sim:link(client, { bandwidth = needed / 2 })
      run(5)
      sim:link(client, { bandwidth = false })
      run(6)
      for _ = 1, 5 do
        Scene.assert_between(0.8, 1.2, run(2) / needed, "the share in use")
      end
    end)
  end)

  for count, share in pairs({ [15] = 0.6, [60] = 0.3, [150] = 0.7 }) do
    it(("backs off for a policer, which makes no queue (%d entities)"):format(count), function()
      Scene.each_seed(OPTIONS, function(scene, _, sim)
        local limit, tokens, filled_at, sent, dropped = math.huge, 0, -1, 0, 0
        local function police(bytes)
          local size = #bytes + 19
          if sim:now() > filled_at then tokens = math.min(tokens + (sim:now() - filled_at) * limit, 2500) end
          filled_at, sent = sim:now(), sent + size
          if tokens < size then
            dropped = dropped + size
            return false
          end
          tokens = tokens - size
        end
        local _, run = loaded_link(scene, count, { jitter = 0.01, loss = 0, duplicate = 0, tap = police })
        run(2)
        limit = run(2) * share
        run(5)
        sent, dropped = 0, 0
        Scene.assert_between(0.85, 1.05, run(10) / limit, "the share of the limit in use")
        Scene.assert_between(0, 0.1, dropped / sent, "the loss")
      end)
    end)
  end

  it("delivers a reliable event within four round trips at 5 s of latency and 1 s of jitter", function()
    local options = { schema = OPTIONS.schema, host = { events = { note = {} } }, tick_rate = 20, seeds = 5 }
    Scene.each_seed(options, function(scene, host)
      local client, run = loaded_link(scene, 10, { latency = 5, jitter = 1, loss = 0.02, duplicate = 0 })
      for _ = 1, 3 do
        host:send("note", {})
        local waited, has_come = 0, false
        while not has_come do
          run(1)
          waited = waited + 1
          Scene.assert_between(0, 40, waited, "the seconds waited")
          for _, event in ipairs(client:events()) do
            has_come = has_come or event.name == "note"
          end
        end
      end
    end)
  end)
end)
