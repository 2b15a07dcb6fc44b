local Scene = require("spec.support.scene")
local cast = require("spec.core.server.animation.support.cast")

describe("one-shots", function()
  it("each play exactly once and in order, 1,000 of them in a 5 Hz tier", function()
    cast.each_seed({ rate = 5 }, function(scene, host, client, id)
      local played, told = {}, {}
      local function watch()
        local states = cast.told(client, "idle")
        -- Each has a frame of its own.
        if states[1] then assert.same({ client:sample(id).animation.state }, states) end
        told[#told + 1] = states[1]
      end
      while #played < 1000 do
        local state = math.random(4) == 1 and played[#played] or ({ "flick", "attack", "dance" })[math.random(3)]
        assert.is_true(host:play(id, state))
        played[#played + 1] = state
        scene:run(math.random(1, 12) / 60, nil, watch)
      end
      scene:run(7, nil, watch)
      assert.same(played, told)
      assert.equal("idle", client:sample(id).animation.state)
    end)
  end)

  it("are all told when several start on every tick", function()
    cast.each_seed({ rate = 5 }, function(scene, host, client, id)
      local played = {}
      scene:run(5, function()
        for _ = 1, 3 do
          played[#played + 1] = math.random(2) == 1 and "flick" or "attack"
          host:play(id, played[#played])
        end
      end)
      scene:run(3)
      assert.same(played, cast.told(client, "idle"))
      assert.equal("idle", client:sample(id).animation.state)
    end)
  end)

  it("do not wait for others: a lone death plays and holds", function()
    cast.each_seed({ rate = 5, seeds = 20 }, function(scene, host, client, id)
      host:play(id, "death")
      scene:run(0.6)
      assert.same({ "death" }, cast.told(client))
      scene:run(5)
      assert.same({}, cast.told(client))
      local expected = { state = "death", previous = "idle", time = 1, frame = 29, loop = false, blend = 1, rate = 1 }
      expected.speed = 1
      assert.same(expected, client:sample(id).animation)
      assert.is_true(host:play(id, "idle"))
      scene:run(1.5)
      assert.same({ "idle" }, cast.told(client))
    end)
  end)

  it("show 2 s into a 5 s clip to a client that joins or comes into view then", function()
    cast.each_seed({ view = "{ radius = 50 }" }, function(scene, host, _, id)
      local avatar = host:spawn("rock", { position = { 500, 0, 0 } })
      local comer = scene:connect({ avatar = avatar, loss = 0.1, duplicate = 0.1 })
      scene:run(2)
      host:play(id, "dance")
      local began = scene.sim:now() + 1 / 60
      scene:run(2)
      host:teleport(avatar, { 1, 0, 0 })
      local frames, clients = { 0, 0 }, { comer, scene:spectate(cast.BAD) }
      scene:run(2, nil, function()
        for index, client in ipairs(clients) do
          local sample = client:sample(id)
          if sample then
            frames[index] = frames[index] + 1
            assert.same({ "dance", 1 }, { sample.animation.state, sample.animation.blend })
            assert.near(client:stats().time - began, sample.animation.time, 1e-6)
            Scene.assert_between(2 - 1e-6, 4, sample.animation.time, "the time in the clip")
          end
        end
      end)
      Scene.assert_between(60, 120, math.min(frames[1], frames[2]), "the frames drawn")
    end)
  end)

  it("override locomotion, restart, blend in and return", function()
    cast.each_seed({ link = Scene.CLEAN, seeds = 1 }, function(scene, host, client, id)
      cast.move(scene, id, 1, 3)
      host:play(id, "dance")
      local began = scene.sim:now() + 1 / 60
      cast.move(scene, id, 0.2, 3)
      local animation, time = client:sample(id).animation, client:stats().time - began
      assert.same({ "dance", "walk", math.floor(time * 30) }, { animation.state, animation.previous, animation.frame })
      assert.near(time / 0.2, animation.blend, 1e-6)
      cast.move(scene, id, 4, 3)
      host:play(id, "dance")
      cast.move(scene, id, 5, 3)
      assert.equal("dance", host:get(id).animation)
      cast.move(scene, id, 0.5, 3)
      assert.same({ "walk", "dance", "dance", "walk" }, cast.told(client))
    end)
  end)

  it("give way only to as high a priority", function()
    cast.each_seed({}, function(scene, host, client, id)
      assert.is_true(host:play(id, "stun"))
      scene:run(0.5)
      assert.is_false(host:play(id, "attack"))
      scene:run(0.5)
      assert.is_true(host:play(id, "attack"))
      assert.is_true(host:play(id, "death"))
      scene:run(3)
      assert.is_false(host:play(id, "stun"))
      assert.same({ "stun", "attack", "death" }, cast.told(client, "idle"))
    end)
  end)

  it("of a private field reach only those who may see it", function()
    local schema = { actor = { animation = { type = "animation", to = "owner" } } }
    Scene.each_seed({ schema = schema }, function(scene, host)
      local owner, other = scene:connect(cast.BAD), scene:connect(cast.BAD)
      scene:run(2)
      local id = host:spawn("actor", { owner = owner.id })
      scene:run(1)
      host:play(id, "attack")
      scene:run(3)
      assert.same({ { "attack" }, {} }, { cast.told(owner, "idle"), cast.told(other) })
      assert.is_nil(other:sample(id).animation)
    end)
  end)

  it("refuse an unknown state, a kind with no animation and a missing entity", function()
    cast.each_seed({ seeds = 1 }, function(scene, host, client, id)
      local rock = host:spawn("rock", {})
      assert.error_matches(function() host:play(id, "atack") end, 'kind "actor" has no animation state "atack"')
      assert.error_matches(function() host:set(id, { animation = "cast" }) end, 'animation: unknown value "cast"')
      assert.error_matches(function() host:play(rock, "attack") end, 'kind "rock" has no field of type animation')
      assert.error_matches(function() host:play(id, 3) end, "string expected")
      assert.error_matches(function() host:play(999, "attack") end, "no entity has id 999")
      scene:run(1)
      assert.same({}, cast.told(client))
    end)
  end)
end)

describe("a change of animation in a 60 Hz tier, at 5 ms of latency,", function()
  for state, change in pairs({
    attack = function(host, id) host:play(id, "attack") end,
    swim = function(host, id) host:set(id, { swimming = true }) end,
  }) do
    it("leaves on its own tick and is drawn within 50 ms: " .. state, function()
      local link = { latency = 0.005, jitter = 0, loss = 0, duplicate = 0 }
      cast.each_seed({ link = link, seeds = 1 }, function(scene, host, client, id)
        local sent = host:stats().state_bytes
        change(host, id)
        scene.sim:step()
        local left = scene.sim:now()
        assert.is_true(host:stats().state_bytes > sent)
        scene.sim:step()
        assert.equal(state, client:get(id).animation)
        while client:sample(id).animation.state ~= state and scene.sim:now() < left + 1 do
          scene.sim:step()
        end
        Scene.assert_between(0, 0.05 + 1e-9, scene.sim:now() - left, "the wait")
      end)
    end)
  end
end)
