local Scene = require("spec.support.scene")
local between = Scene.assert_between

local function policy(is_tolerant)
  local function tolerance(position) return is_tolerant and ("{ position = %g }"):format(position) or "nil" end
  return ([[return { tiers = {
    { name = "near", within = 20, rate = 60, tolerance = %s },
    { name = "mid", within = 50, rate = 30, tolerance = %s },
    { name = "far", rate = 10, tolerance = %s },
  } }]]):format(tolerance(0.05), tolerance(0.15), tolerance(0.5))
end

describe("tiers", function()
  for tier, case in ipairs({ { 60, 10 }, { 30, 30 }, { 10, 70 } }) do
    local rate, distance = case[1], case[2]
    it(("send a field that changes every tick within 2%% of %d Hz"):format(rate), function()
      Scene.each_seed({ policy = policy(true) }, function(scene, host)
        local avatar, id = host:spawn("unit", {}), host:spawn("unit", { position = { distance, 0, 0 } })
        local client, count = scene:connect({ avatar = avatar, loss = 0.01, jitter = 0.01 }), 0
        local function change()
          count = count + 1
          host:set(id, { health = count })
        end
        scene:run(2, change)
        local sent, received = host:stats().tiers[tier].updates, client:stats().updates
        scene:run(30, change)
        between(0.98, 1.02, (host:stats().tiers[tier].updates - sent) / 30 / rate, "share of the rate sent")
        between(0.98, 1.02, (client:stats().updates - received) / 30 / rate, "share of the rate received")
      end)
    end)
  end

  for _, is_tolerant in ipairs({ false, true }) do
    it(("change without a pop when they are %s"):format(is_tolerant and "tolerant" or "exact"), function()
      Scene.each_seed({ policy = policy(is_tolerant) }, function(scene, host, sim)
        local function path(time) return { 35 - 30 * math.cos(time / 5), 3 * math.sin(time), 0 } end
        local avatar, id = host:spawn("unit", {}), host:spawn("unit", { position = path(0) })
        local client, errors, last = scene:connect({ avatar = avatar }), {}, nil
        scene:run(32, function(time) host:set(id, { position = path(time) }) end, function()
          if sim:now() < 1 then return end
          local drawn, truth = client:sample(id).position, path(client:stats().time)
          local miss = { drawn[1] - truth[1], drawn[2] - truth[2] }
          errors[#errors + 1] = math.sqrt(miss[1] ^ 2 + miss[2] ^ 2)
          -- The entity itself moves up to 0.11 in a frame.
          local pop = last and math.sqrt((miss[1] - last[1]) ^ 2 + (miss[2] - last[2]) ^ 2) or 0
          between(0, is_tolerant and 0.08 or 0.03, pop, "pop")
          last = miss
        end)
        table.sort(errors)
        between(0, is_tolerant and 0.5 or 0.04, errors[math.floor(0.95 * #errors)], "p95 error")
        -- The worst is the far tier running on round a bend, past keyframes that were lost.
        between(0, is_tolerant and 0.9 or 0.35, errors[#errors], "worst error")
        for _, tier in ipairs(host:stats().tiers) do
          assert.is_true(tier.updates > 0)
        end
      end)
    end)
  end
end)
