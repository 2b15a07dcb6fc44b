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
end)
