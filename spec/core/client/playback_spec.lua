local Scene = require("spec.support.scene")
local compat = require("spec.support.compat")
local between = Scene.assert_between

local function short_way(degrees) return (degrees + 180) % 360 - 180 end

for _, tier in ipairs({ { 60, false }, { 60, true }, { 10, false }, { 10, true } }) do
  local rate, is_tolerant = tier[1], tier[2]
  local options = { policy = Scene.policy(rate, is_tolerant), seeds = 10 }

  describe(("playback of %s tier at %d Hz"):format(is_tolerant and "a tolerant" or "an exact", rate), function()
    it("starts a walk after 10 s of rest when the real one started, at its speed", function()
      Scene.each_seed(options, function(scene, host, sim)
        local id, client = host:spawn("unit", {}), scene:connect()
        scene:run(10)
        local start, began = sim:now(), nil
        scene:run(2, function(time) host:set(id, { position = { 2 * (time - start), 0, 0 } }) end, function()
          local drawn, elapsed = client:sample(id), client:stats().time - start
          began = began or drawn.position[1] > 0 and elapsed
          -- If the first keyframe is lost, the walk is drawn late by one repair.
          between(0, 0.15, math.abs(drawn.position[1] - 2 * math.max(elapsed, 0)), "walk error")
          if elapsed > 0.5 then between(1.85, 2.15, drawn.velocity[1], "walk speed") end
        end)
        between(-1 / 60, 0.075, began, "walk start")
      end)
    end)

    for _, distance in ipairs({ 90, 1 }) do
      it(("never draws a teleport of %d m in between"):format(distance), function()
        Scene.each_seed(options, function(scene, host)
          local still, walker, client = host:spawn("unit", {}), host:spawn("unit", {}), scene:connect()
          scene:run(1)
          local x = 0
          for _ = 1, 6 do
            local from = x
            x = x + distance
            host:teleport(still, { x, 0, 0 })
            host:teleport(walker, { x, host:get(walker).position[2], 0 })
            local reached = {}
            scene:run(0.75, function(time) host:set(walker, { position = { x, 3 * (time - 1), 0 } }) end, function()
              for _, id in ipairs({ still, walker }) do
                local drawn = client:sample(id).position[1]
                reached[id] = reached[id] or drawn == x
                assert.equal(reached[id] and x or from, drawn)
              end
            end)
            assert.is_true(reached[still] and reached[walker])
          end
        end)
      end)
    end

    it("turns 2 degrees from 359 to 1", function()
      Scene.each_seed(options, function(scene, host)
        local id, client = host:spawn("unit", { yaw = 359 }), scene:connect()
        scene:run(1)
        host:set(id, { yaw = 1 })
        local last, turned = 359, 0
        scene:run(1.5, nil, function()
          local yaw = client:sample(id).yaw
          last, turned = yaw, turned + math.abs(short_way(yaw - last))
        end)
        assert.equal(1, last)
        between(2 - 1e-9, 2 + 1e-9, turned, "turn")
      end)
    end)

    it("moves a bullet from its first drawn frame", function()
      Scene.each_seed(options, function(scene, host, sim)
        local client = scene:connect()
        scene:run(1)
        for _ = 1, 8 do
          local id, born, last = host:spawn("unit", {}), sim:now() + 1 / 60, nil
          scene:run(0.6, function(time) host:set(id, { position = { 60 * (time - born), 0, 0 } }) end, function()
            local drawn = client:sample(id)
            if not drawn then return end
            if last then between(0.9, 1.1, drawn.position[1] - last, "bullet step") end
            between(59, 61, drawn.velocity[1], "bullet speed")
            last = drawn.position[1]
          end)
          assert.is_number(last)
          host:despawn(id)
        end
      end)
    end)

    it("extrapolates to within 0.1 unit when packets stop, but only for a bounded time", function()
      Scene.each_seed(options, function(scene, host, sim)
        local id, client = host:spawn("unit", {}), scene:connect()
        local function move(time) host:set(id, { position = { 5.3 * time, 0, 0 } }) end
        scene:run(3, move)
        -- A loss just before the cut would start the outage earlier than it is reckoned from.
        sim:link(client, { loss = 0 })
        scene:run(0.2, move)
        local cut = sim:now()
        sim:link(client, { loss = 1 })
        scene:run(2, move, function()
          local time = client:stats().time
          local miss = math.abs(client:sample(id).position[1] - 5.3 * time)
          if time <= cut + 0.19 then between(0, 0.1, miss, "extrapolation error") end
        end)
        between(0.19, 0.36, client:sample(id).position[1] / 5.3 - cut, "seconds extrapolated")
        assert.same({ 0, 0, 0 }, client:sample(id).velocity)
      end)
    end)
  end)
end

describe("constant velocity", function()
  for _, rate in ipairs({ 10, 60, 128 }) do
    for _, is_tolerant in ipairs({ false, true }) do
      it(("draws evenly from %s host at %d Hz"):format(is_tolerant and "a tolerant" or "an exact", rate), function()
        Scene.each_seed({ policy = Scene.policy(rate, is_tolerant), tick_rate = rate }, function(scene, host, sim)
          local id, client = host:spawn("unit", {}), scene:connect()
          local frame, last = 1 / 144, nil
          for _ = 1, 8 * 144 do
            host:set(id, { position = { 5.3 * (host:stats().ticks + 1) / rate, 0, 0 } })
            sim:frame(frame)
            if sim:now() > 3 then
              local x = client:sample(id).position[1]
              -- An exact tier draws whole centimetres, so one tick's move may be off by one of those.
              local slack = 0.05 + (is_tolerant and 0 or 0.01 * rate / 5.3)
              if last then between(1 - slack, 1 + slack, (x - last) / (5.3 * frame), "even step") end
              between(0.96, 1.04, client:sample(id).velocity[1] / 5.3, "even velocity")
              between(0, is_tolerant and 0.06 or 0.02, math.abs(x - 5.3 * client:stats().time), "even error")
              last = x
            end
          end
        end)
      end)
    end
  end
end)

describe("a quaternion", function()
  local schema = { prop = { facing = "quat" } }
  local function about_z(degrees) return { 0, 0, math.sin(math.rad(degrees) / 2), math.cos(math.rad(degrees) / 2) } end

  it("turns at an even speed and keeps its length between keyframes 60 degrees apart", function()
    Scene.each_seed({ schema = schema, policy = Scene.policy(10), tick_rate = 10 }, function(scene, host, sim)
      local id, client = host:spawn("prop", {}), scene:connect({ loss = 0 })
      for _ = 1, 5 * 60 do
        host:set(id, { facing = about_z(60 * (host:stats().ticks + 1) % 360) })
        sim:frame(1 / 60)
        if sim:now() > 2 then
          local q = client:sample(id).facing
          between(0.999, 1.001, math.sqrt(q[3] ^ 2 + q[4] ^ 2), "quaternion length")
          local miss = short_way(2 * math.deg(compat.atan2(q[3], q[4])) - 600 * client:stats().time)
          between(-0.05, 0.05, miss, "slerp error")
        end
      end
    end)
  end)
end)
