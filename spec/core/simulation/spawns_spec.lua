local Scene = require("spec.support.scene")
local action = require("spec.core.simulation.support.action")

local function story(client)
  local told = {}
  for _, event in ipairs(client:events()) do
    told[#told + 1] = event.name or event.type
  end
  return table.concat(told, " ")
end

local function grenade_of(client, avatar)
  for _, id in ipairs(client:entities("drawn")) do
    if id ~= avatar and client:sample(id).kind == "grenade" then return id end
  end
end

describe("a predicted spawn", function()
  it("is drawn at once, and has the id and the owner that the host gives it", function()
    Scene.each_seed(action.options(), function(scene, host)
      local client, avatar = action.join(scene)
      client:input("throw")
      local id = grenade_of(client, avatar)
      assert.same({ { 0, 0, 1 }, client.id }, { client:sample(id).position, client:sample(id).owner })
      assert.same({ "spawn thrown" }, { story(client), client:get(id), host:get(id) })
      scene:run(0.5)
      assert.same({ "grenade", client.id }, { host:get(id).kind, host:get(id).owner })
      assert.is_true(client:sample(id).fuse < host:get(id).fuse and host:get(id).fuse < client:get(id).fuse)
      scene:run(4)
      assert.same(
        { "burst despawn", { avatar }, 0 },
        { story(client), client:entities("drawn"), client:stats().corrections }
      )
    end)
  end)

  it("reaches another player from the host, once", function()
    Scene.each_seed(action.options(), function(scene)
      local thrower, watcher = action.join(scene, Scene.ROUGH), action.join(scene, Scene.ROUGH)
      thrower:input("throw")
      scene:run(3)
      assert.equal("spawn thrown burst despawn", story(watcher))
    end)
  end)

  it("is withdrawn if the host makes none", function()
    local function jammed(state, name, ...)
      if name ~= "throw" then return action.step(state, name, ...) end
    end
    Scene.each_seed(action.options({ host = { step = jammed } }), function(scene)
      local client, avatar = action.join(scene, Scene.ROUGH)
      client:input("throw")
      local id = grenade_of(client, avatar)
      scene:run(0.6)
      assert.same({ "spawn thrown despawn", nil }, { story(client), client:sample(id) })
      scene:run(3)
      assert.same({ "", { avatar } }, { story(client), client:entities("drawn") })
    end)
  end)

  it("stays while the packets that bring it are lost", function()
    Scene.each_seed(action.options(), function(scene)
      local loses = false
      local client, avatar =
        action.join(scene, { latency = 0.05, tap = function(bytes) return not loses or #bytes < 24 end })
      loses = true
      client:input("throw")
      local id = grenade_of(client, avatar)
      scene:run(0.6, nil, function() assert.truthy(client:sample(id)) end)
      assert.is_nil(client:get(id))
      loses = false
      scene:run(3)
      assert.same({ "spawn thrown burst despawn", 0 }, { story(client), client:stats().corrections })
    end)
  end)

  it("comes back if the host keeps what the client despawned", function()
    local simulate = { grenade = function() end }
    Scene.each_seed(action.options({ host = { simulate = simulate } }), function(scene)
      local client, avatar = action.join(scene)
      local has_despawned = false
      client:predict(action.step, {
        grenade = function(state, _, world)
          if not has_despawned then world:despawn(state.id) end
          has_despawned = true
        end,
      })
      client:input("throw")
      local id = grenade_of(client, avatar)
      scene:run(3)
      assert.same({ "spawn thrown despawn spawn", 90 }, { story(client), client:sample(id).fuse })
    end)
  end)

  it("is told once though it ends before the host has made it", function()
    local simulate = { grenade = function(state, _, world) world:despawn(state.id) end }
    Scene.each_seed(action.options({ host = { simulate = simulate } }), function(scene)
      local client = action.join(scene, Scene.ROUGH)
      client:predict(action.step, simulate)
      client:input("throw")
      scene:run(3)
      assert.equal("spawn thrown despawn", story(client))
    end)
  end)

  it("may spawn more, which are predicted too", function()
    local simulate = { crate = action.simulate.crate }
    function simulate.grenade(state, dt, world)
      for side = -1, state.fuse == 1 and 1 or -2, 2 do
        world:spawn("crate", { position = { 20, side, 0 }, velocity = { 9, side } })
      end
      return action.simulate.grenade(state, dt, world)
    end
    local options = action.options({
      host = { simulate = simulate },
      prediction = "kinds = { grenade = { owned = true }, crate = { owned = true } }",
    })
    Scene.each_seed(options, function(scene)
      local client = action.join(scene, Scene.ROUGH)
      client:predict(action.step, simulate)
      client:input("throw")
      scene:run(4)
      assert.same({ "spawn thrown spawn spawn burst despawn", 0 }, { story(client), client:stats().corrections })
      assert.same(client:entities(), client:entities("drawn"))
    end)
  end)

  it("is left to the host if the policy does not name its kind", function()
    Scene.each_seed(action.options({ prediction = "" }), function(scene)
      local client, avatar = action.join(scene)
      client:input("throw")
      assert.same({ "thrown", nil }, { story(client), grenade_of(client, avatar) })
      scene:run(3)
      assert.equal("spawn burst despawn", story(client))
    end)
  end)

  it("gets new ids on a new connection, whose inputs count from 1 again", function()
    Scene.each_seed(action.options({ seeds = 1 }), function(scene)
      local ids = {}
      for i = 1, 2 do
        local client, avatar = action.join(scene)
        client:input("throw")
        ids[i] = grenade_of(client, avatar)
        scene:run(3)
      end
      assert.are_not.equal(ids[1], ids[2])
    end)
  end)
end)

describe("an event from a step", function()
  it("comes once, however often it is replayed", function()
    local steps = 0
    Scene.each_seed(action.options(), function(scene, host)
      local client, avatar = action.join(scene, { latency = 0.15 })
      client:predict(function(state, name, ...)
        steps = steps + (name == "throw" and 1 or 0)
        return action.step(state, name, ...)
      end, action.simulate)
      steps = 0
      client:input("throw")
      scene:run(3, function() host:set(avatar, { position = { 0, math.random(), 0 } }) end)
      assert.is_true(steps > 10)
      assert.equal("spawn thrown burst despawn", story(client))
    end)
  end)

  for _, shift in ipairs({ -3, 3 }) do
    it(("comes once when a correction moves it by %d ticks"):format(shift), function()
      Scene.each_seed(action.options(), function(scene, host)
        local client, avatar = action.join(scene, { latency = 0.1 })
        client:input("throw")
        local id, sounds = grenade_of(client, avatar), {}
        repeat
          scene:run(1 / 60)
        until not client:sample(id)
        host:set(id, { fuse = host:get(id).fuse + shift })
        scene:run(3)
        for _, event in ipairs(client:events()) do
          sounds[#sounds + 1] = event.name
        end
        assert.same({ "thrown", "burst" }, sounds)
      end)
    end)
  end

  it("comes from the host if the client did not predict it", function()
    Scene.each_seed(action.options(), function(scene)
      local client = action.join(scene)
      client:predict(function() end)
      client:input("throw")
      scene:run(3)
      assert.equal("spawn thrown burst despawn", story(client))
    end)
  end)
end)
