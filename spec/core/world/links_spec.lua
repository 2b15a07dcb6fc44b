local Scene = require("spec.support.scene")

local schema = {
  unit = { position = "position", name = "string", pet = "ref", pack = { type = "list", of = "ref" } },
}
local options = { schema = schema, policy = Scene.policy(10, false, "{ radius = 50, margin = 0 }") }

describe("a ref", function()
  it("reads nil once it is cleared or its target despawns", function()
    Scene.each_seed(options, function(scene, host)
      local cat, dog = host:spawn("unit", {}), host:spawn("unit", {})
      local id, client = host:spawn("unit", { pet = cat, pack = { cat, dog } }), scene:spectate()
      scene:run(1)
      assert.equal(cat, client:get(id).pet)
      host:despawn(cat)
      scene:run(1)
      assert.same({ nil, { false, dog } }, { client:get(id).pet, client:get(id).pack })
      host:set(id, { pet = dog })
      scene:run(1)
      assert.equal(dog, client:sample(id).pet)
      host:set(id, { pet = false })
      scene:run(1)
      assert.is_nil(client:get(id).pet)
      scene:assert_mirrored(client, { id, dog })
    end)
  end)

  it("reads nil while its target is out of view", function()
    Scene.each_seed(options, function(scene, host)
      local pet = host:spawn("unit", {})
      local id = host:spawn("unit", { pet = pet })
      local client = scene:connect({ avatar = id })
      for _, x in ipairs({ 100, 10, 100, 10 }) do
        host:teleport(pet, { x, 0, 0 })
        scene:run(1)
        assert.equal(x < 50 and pet or nil, client:get(id).pet)
        assert.equal(x < 50 and pet or nil, client:sample(id).pet)
      end
    end)
  end)

  for _, size in ipairs({ 1, 1000 }) do
    it(("never points at another entity with its target's id, among %d in a list"):format(size), function()
      Scene.each_seed({ schema = schema, policy = options.policy, seeds = 10 }, function(scene, host)
        local id, client, pack = host:spawn("unit", {}), scene:spectate({ loss = 0.3 }), {}
        for i = 1, size do
          pack[i] = 500
        end
        local function watch()
          for _, read in ipairs({ client.get, client.sample }) do
            local holder = read(client, id)
            if holder and (holder.pet or holder.pack[1]) then assert.equal("mine", read(client, 500).name) end
          end
        end
        for _ = 1, 4 do
          host:spawn("unit", { id = 500, name = "mine" })
          scene.sim:step(math.random(0, 1))
          host:set(id, { pet = 500, pack = pack })
          scene:run(0.7, nil, watch)
          host:despawn(500)
          host:spawn("unit", { id = 500, name = "stranger" })
          scene:run(0.7, nil, watch)
          host:despawn(500)
        end
        host:spawn("unit", { id = 500, name = "mine" })
        host:set(id, { pet = 500, pack = pack })
        scene:run(3, nil, watch)
        host:despawn(500)
        host:spawn("unit", { id = 500, name = "mine" })
        host:set(id, { pet = 500, pack = pack })
        -- At this loss, congestion control may slow a large value to a trickle.
        scene:run(12, nil, watch)
        scene:assert_mirrored(client, { id, 500 })
      end)
    end)
  end
end)

describe("a parent", function()
  it("carries its child, at no cost for the child", function()
    Scene.each_seed(options, function(scene, host)
      local mount = host:spawn("unit", {})
      local rider, client = host:spawn("unit", { parent = mount, position = { 0, 0, 2 } }), scene:spectate()
      scene:run(1)
      local before = client:stats().updates
      scene:run(
        2,
        function(time) host:set(mount, { position = { 5 * (time - 1), 0, 0 } }) end,
        function() assert.same({ client:sample(mount).position[1], 0, 2 }, client:sample(rider).world_position) end
      )
      assert.same({ 0, 0, 2 }, client:sample(rider).position)
      assert.is_true(client:sample(mount).position[1] > 8)
      Scene.assert_between(15, 25, client:stats().updates - before, "keyframes")
    end)
  end)

  it("comes into view with its child, and leaves the child in place when it despawns", function()
    Scene.each_seed(options, function(scene, host)
      local avatar, ship = host:spawn("unit", {}), host:spawn("unit", { position = { 200, 0, 0 } })
      local sailor = host:spawn("unit", { parent = ship, position = { -190, 0, 0 } })
      local client = scene:connect({ avatar = avatar })
      scene:run(1)
      scene:assert_mirrored(client, { avatar, ship, sailor })
      host:despawn(ship)
      scene:run(1, nil, function() assert.same({ 10, 0, 0 }, client:sample(sailor).world_position) end)
      assert.is_nil(client:get(sailor).parent)
      scene:assert_mirrored(client, { avatar, sailor })
    end)
  end)

  it("comes into view when a child in view takes it, on whatever tick", function()
    local view = Scene.policy(10, false, "{ radius = 50, margin = 5 }")
    Scene.each_seed({ schema = schema, policy = view, seeds = 12 }, function(scene, host, sim)
      local avatar, ship = host:spawn("unit", {}), host:spawn("unit", { position = { 200, 0, 0 } })
      local sailor, client = host:spawn("unit", {}), scene:connect({ avatar = avatar })
      sim:step(60 + scene.seed)
      local x = scene.seed > 6 and 10 or 53
      host:set(sailor, { parent = ship, position = { x - 200, 0, 0 } })
      scene:run(1)
      scene:assert_mirrored(client, { avatar, ship, sailor })
      assert.same({ x, 0, 0 }, client:sample(sailor).world_position)
    end)
  end)

  it("is taken and left with no slide", function()
    Scene.each_seed(options, function(scene, host)
      local mount, rider =
        host:spawn("unit", { position = { 30, 0, 0 } }), host:spawn("unit", { position = { 31, 0, 0 } })
      local client = scene:spectate()
      scene:run(1)
      for _, case in ipairs({ { mount, 1 }, { false, 31 } }) do
        host:set(rider, { parent = case[1], position = { case[2], 0, 0 } })
        scene:run(1, nil, function() assert.same({ 31, 0, 0 }, client:sample(rider).world_position) end)
        assert.equal(case[1] or nil, client:get(rider).parent)
      end
    end)
  end)
end)
