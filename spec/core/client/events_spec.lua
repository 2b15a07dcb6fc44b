local Scene = require("spec.support.scene")

describe("a client's events", function()
  it("tell a spawn and a despawn on the frames that draw them", function()
    Scene.each_seed({ policy = Scene.policy(60) }, function(scene, host)
      local client, told = scene:connect(), {}
      scene:run(1)
      local id = host:spawn("unit", {})
      local function watch()
        for _, event in ipairs(client:events()) do
          told[#told + 1] = event
        end
        assert.equal(#told == 1, client:sample(id) ~= nil)
      end
      scene:run(1, nil, watch)
      host:despawn(id)
      scene:run(1, nil, watch)
      assert.same({ { type = "spawn", id = id, kind = "unit" }, { type = "despawn", id = id, kind = "unit" } }, told)
    end)
  end)

  it("tell each life shorter than its tier's period exactly once", function()
    Scene.each_seed({ policy = Scene.policy(10, true) }, function(scene, host, sim)
      local client, expected, told = scene:connect({ loss = 0.2 }), {}, {}
      scene:run(2)
      for _ = 1, 100 do
        local id = host:spawn("unit", {})
        sim:step(math.random(3))
        host:despawn(id)
        expected[id] = "spawn despawn "
      end
      scene:run(3)
      for _, event in ipairs(client:events()) do
        told[event.id] = (told[event.id] or "") .. event.type .. " "
      end
      assert.same(expected, told)
      scene:assert_mirrored(client, {})
    end)
  end)

  it("tell a change of animation as it is drawn", function()
    local schema = { actor = { animation = "animation" } }
    Scene.each_seed({ schema = schema }, function(scene, host)
      local id, client, told = host:spawn("actor", {}), scene:connect(), {}
      scene:run(1)
      client:events()
      host:set(id, { animation = "walk" })
      scene:run(1, nil, function()
        told[#told + 1] = client:events()[1]
        assert.equal(#told == 0 and "idle" or "walk", client:sample(id).animation.state)
      end)
      assert.same({ { type = "animation", id = id, kind = "actor", layer = "animation", state = "walk" } }, told)
      local animation = client:sample(id).animation
      assert.same({ "idle", 1 }, { animation.previous, animation.blend })
    end)
  end)
end)
