local Scene = require("spec.support.scene")
local cast = require("spec.core.server.animation.support.cast")
local soldier = require("spec.core.server.animation.support.soldier")

-- A cue's phase is in milliseconds.
local CLOSE = 0.00051

local function upper(speed) return { layer = "upper", speed = speed } end

describe("the speed of a play", function()
  it("scales the clip's time, its frame, its rate and its length, but not its blend", function()
    soldier.each_seed({}, function(scene, host, client, id)
      local began = soldier.next_tick(scene)
      host:play(id, "reload", upper(1.5))
      scene:run(0.15)
      local sample, elapsed = client:sample(id).upper, client:stats().time - began
      assert.same(
        { "reload", 1.5, 1.5, math.floor(elapsed * 45) },
        { sample.state, sample.speed, sample.rate, sample.frame }
      )
      assert.near(1.5 * elapsed, sample.time, 1e-6)
      assert.near(elapsed / 0.2, sample.blend, 1e-6)
      scene:run(4 - 0.15)
      assert.equal("reload", host:get(id).upper)
      scene.sim:step()
      assert.equal("idle", host:get(id).upper)
      scene:run(0.5)
      assert.same({ "idle", 1 }, { client:sample(id).upper.state, client:sample(id).upper.speed })
    end)
  end)

  for _, link in ipairs(soldier.LINKS) do
    it("pauses and resumes a one-shot without restarting it, in a 5 Hz tier on " .. link, function()
      soldier.each_seed({ link = link, rate = 5 }, function(scene, host, client, id)
        host:play(id, "reload", upper())
        scene:run(1)
        assert.is_true(host:play(id, nil, upper(0)))
        scene:run(10)
        local sample = client:sample(id).upper
        assert.same({ "reload", 1, 30, 0, 0 }, { sample.state, sample.time, sample.frame, sample.speed, sample.rate })
        local resumed = soldier.next_tick(scene)
        host:play(id, nil, upper(1))
        scene:run(4, nil, function() assert.equal(1, client:sample(id).upper.blend) end)
        assert.near(1 + client:stats().time - resumed, client:sample(id).upper.time, 1e-6)
        scene:run(1)
        assert.equal("reload", host:get(id).upper)
        scene.sim:step()
        assert.equal("idle", host:get(id).upper)
        scene:run(3)
        assert.same({ upper = { "reload", "idle" } }, soldier.told(client))
      end)
    end)

    it("reaches, with the phase, a client that joins or comes into view, on " .. link, function()
      soldier.each_seed({ link = link, view = "{ radius = 50 }" }, function(scene, host, _, id)
        local avatar = host:spawn("rock", { position = { 500, 0, 0 } })
        local comer = soldier.connect(scene, link, avatar)
        host:play(id, "reload", upper(2))
        host:play(id, "roll")
        scene:run(1.5)
        local slowed = soldier.next_tick(scene)
        host:play(id, nil, upper(0.25))
        host:play(id, nil, { speed = 0 })
        scene:run(2)
        host:teleport(avatar, { 1, 0, 0 })
        local clients, frames = { comer, soldier.connect(scene, link, host:spawn("rock", {})) }, { 0, 0 }
        scene:run(6, nil, function()
          for index, client in ipairs(clients) do
            local sample = client:sample(id)
            if sample then
              frames[index] = frames[index] + 1
              assert.same({ "roll", 0, 1.5 }, { sample.animation.state, sample.animation.speed, sample.animation.time })
              assert.same({ "reload", 0.25 }, { sample.upper.state, sample.upper.speed })
              assert.near(3 + 0.25 * (client:stats().time - slowed), sample.upper.time, 1e-6)
            end
          end
        end)
        Scene.assert_between(60, 360, math.min(frames[1], frames[2]), "the frames drawn")
      end)
    end)

    it("may change on any tick, with no drift and no event, on " .. link, function()
      soldier.each_seed({ link = link, rate = 10, rules = "nil" }, function(scene, host, client, id)
        local time, speed = 0, 1
        host:play(id, "walk")
        scene:run(8, function()
          if math.random(2) == 1 then
            speed = math.random(0, 300) / 100
            host:play(id, nil, { speed = speed })
          end
          time = time + speed / 60
        end)
        host:play(id, nil, { speed = 0 })
        scene:run(4)
        assert.near(time % 1, client:sample(id).animation.time, CLOSE)
        assert.same({ animation = { "walk" } }, soldier.told(client))
      end)
    end)
  end

  it("brings back a one-shot whose pause comes after the client has ended it", function()
    soldier.each_seed({}, function(scene, host, _, id)
      local is_cut = false
      local client = scene.sim:connect({ tap = function() return not is_cut end })
      scene:run(2)
      host:play(id, "reload", upper(12))
      scene:run(0.4)
      is_cut = true
      host:play(id, nil, upper(0))
      scene:run(0.5)
      assert.equal("idle", client:sample(id).upper.state)
      is_cut = false
      scene:run(2)
      assert.same({ "reload", 4.8 }, { client:sample(id).upper.state, client:sample(id).upper.time })
      host:play(id, nil, upper(12))
      scene:run(1)
      assert.equal("idle", client:sample(id).upper.state)
      assert.same({ upper = { "reload", "idle" } }, soldier.told(client))
    end)
  end)

  it("stays with a base state under a one-shot, until the rules choose another", function()
    soldier.each_seed({}, function(scene, host, client, id)
      cast.move(scene, id, 1, 2)
      host:play(id, nil, { speed = 0.5 })
      host:play(id, "roll", { speed = 16 })
      cast.move(scene, id, 1, 2)
      assert.same({ "walk", 0.5 }, { client:sample(id).animation.state, client:sample(id).animation.speed })
      scene:run(1)
      assert.same({ "idle", 1 }, { client:sample(id).animation.state, client:sample(id).animation.speed })
      assert.same({ animation = { "walk", "roll", "walk", "idle" } }, soldier.told(client))
    end)
  end)

  it("tells once of a state that is paused on the tick that it starts", function()
    soldier.each_seed({ rules = "nil" }, function(scene, host, client, id)
      host:set(id, { animation = "walk" })
      host:play(id, "fire", upper())
      host:play(id, nil, { speed = 0 })
      host:play(id, nil, upper(0))
      scene:run(2)
      assert.same({ animation = { "walk" }, upper = { "fire" } }, soldier.told(client))
      assert.same({ 0, 0 }, { client:sample(id).animation.time, client:sample(id).upper.time })
    end)
  end)

  it("tells of a looping state that it changes before any keyframe has had that state", function()
    soldier.each_seed({ rules = "nil", rate = 2, link = "mobile" }, function(scene, host, client, id)
      for _, state in ipairs({ "walk", "idle", "walk" }) do
        host:set(id, { animation = state })
        scene.sim:step(2)
        host:play(id, nil, { speed = 2 })
        scene.sim:step(2)
      end
      scene:run(3)
      assert.same({ animation = { "walk", "idle", "walk" } }, soldier.told(client))
    end)
  end)

  it("and its phase outlast the ticks that a keyframe can count", function()
    local policy = soldier.policy({ rules = "nil" })
    Scene.each_seed({ schema = soldier.SCHEMA, policy = policy, seeds = 1 }, function(scene, host, sim)
      local id, began = host:spawn("soldier", {}), soldier.next_tick(scene)
      host:play(id, "walk", { speed = 0.37 })
      sim:step(2 ^ 20 + 1000)
      local client = sim:connect()
      scene:run(1)
      assert.near(0.37 * (client:stats().time - began) % 1, client:sample(id).animation.time, CLOSE)
    end)
  end)

  it("is from 0 to 20, and only 0 pauses", function()
    soldier.each_seed({}, function(scene, host, client, id)
      for _, speed in ipairs({ -1, 20.1, math.huge, 0 / 0, "fast" }) do
        assert.error_matches(function() host:play(id, "roll", { speed = speed }) end, "speed")
      end
      assert.error_matches(function() host:play(id, nil, upper()) end, "string expected")
      host:play(id, "roll", { speed = 1e-9 })
      scene:run(1)
      assert.equal(0.01, client:sample(id).animation.speed)
    end)
  end)
end)
