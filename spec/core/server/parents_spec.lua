-- What the host sends of a child's parents.
local Scene = require("spec.support.scene")
local Stage = require("spec.bindings.policy.support.stage")

local spawn_at, settles_on = Stage.spawn_at, Stage.settles_on

local function policy(first_tier, more)
  local source = 'return { view = { radius = 50 }, tiers = { %s, { name = "slow", rate = 1 } }, %s }'
  return source:format(first_tier, more or "")
end

-- A boss that carries a chest, both far away.
local function convoy(host)
  local top = spawn_at(host, "boss", 1000)
  return top, spawn_at(host, "chest", 800, { parent = top })
end

describe("a child's parents", function()
  -- Each puts the child, which is at 2000, in the client's view.
  local ways = {
    distance = { '{ kind = "player" }', function(host, _, avatar) host:teleport(avatar, { 2000, 0, 0 }) end },
    viewpoint = {
      '{ kind = "player" }',
      function(host, client, _, id) host:set_viewpoints(client.id, { id }) end,
    },
    owned = { "{ owned = true, always = true }", function(host, client, _, id) host:set_owner(id, client.id) end },
    when = {
      '{ kind = "player", when = { health = 5 }, always = true }',
      function(host, _, _, child) host:set(child, { health = 5 }) end,
    },
    keep = {
      '{ kind = "player", keep = "live" }',
      function(host, _, avatar, _, scene)
        host:teleport(avatar, { 2000, 0, 0 })
        scene:run(0.5)
        host:teleport(avatar, { 0, 0, 0 })
      end,
    },
    classify = {
      '{ name = "kept", kind = "score", keep = "live" }',
      function(host, _, avatar, _, scene)
        host:teleport(avatar, { 2000, 0, 0 })
        scene:run(0.5)
        host:teleport(avatar, { 0, 0, 0 })
      end,
      'classify = function(entity) if entity.kind == "player" then return "kept" end end',
    },
  }
  for name, way in pairs(ways) do
    it("come at its rate when it is in view by " .. name .. ", and change with it", function()
      Stage.play(policy(way[1], way[3]), function(scene, host, client, avatar)
        local top, middle = convoy(host)
        local child = spawn_at(host, "player", 200, { parent = middle })
        settles_on(scene, client, { avatar })
        way[2](host, client, avatar, child, scene)
        settles_on(scene, client, { avatar, top, middle, child })

        local function sway(time) return 10 * math.sin(5 * time) end
        local began, lowest, highest = scene.sim:now(), 0, 0
        scene:run(1.4, function(time) host:set(top, { position = { 1000, sway(time - began), 0 } }) end, function()
          local y = client:sample(child).world_position[2]
          lowest, highest = math.min(lowest, y), math.max(highest, y)
        end)
        Scene.assert_between(9.7, 10.3, highest, "the highest point drawn")
        Scene.assert_between(-10.3, -9.7, lowest, "the lowest point drawn")

        local other = spawn_at(host, "boss", -500)
        host:set(child, { parent = other, position = { 2500, 0, 0 } })
        settles_on(scene, client, { avatar, other, child })
        host:despawn(child)
        settles_on(scene, client, { avatar })
      end, 2)
    end)
  end

  it("go back to their own tier when it leaves, and ignore the rate of one with no position", function()
    Stage.play(policy('{ name = "fast", kind = { "player", "score" } }'), function(scene, host, client)
      local mount = spawn_at(host, "boss", 5)
      local rider = host:spawn("player", { parent = mount })
      host:spawn("score", { parent = mount })
      scene:run(0.5)
      assert.equal("fast", host:explain(mount, client.id).tier)
      host:set(rider, { parent = false })
      scene.sim:step()
      assert.equal("slow", host:explain(mount, client.id).tier)
    end, 1)
  end)

  it("are not respawned when one child leaves as another comes", function()
    Stage.play(policy('{ kind = "player" }'), function(scene, host, client)
      local ship = spawn_at(host, "boss", 1000)
      local sailor = spawn_at(host, "player", -990, { parent = ship })
      scene:run(1)
      client:events()
      scene:run(1, function()
        host:despawn(sailor)
        sailor = spawn_at(host, "player", -990, { parent = ship })
      end)
      scene:run(1)
      for _, event in ipairs(client:events()) do
        assert.not_equal(ship, event.id)
      end
    end)
  end)

  it("that classify hides take it with them, even out of view", function()
    local hides = "classify = function(entity) if entity.health == 13 then return false end end"
    Stage.play(policy('{ kind = "player", always = true }', hides), function(scene, host, client, avatar)
      local top, middle = convoy(host)
      local child = spawn_at(host, "player", 0, { parent = middle })
      for _, health in ipairs({ 13, 0, 13 }) do
        host:set(top, { health = health })
        settles_on(scene, client, health == 0 and { avatar, top, middle, child } or { avatar })
      end
    end)
  end)

  it("out of view are not given away by a child that has no position, which comes and goes with them", function()
    Stage.play("return { view = { radius = 50 } }", function(scene, host, client, avatar)
      local far, near, lobby = spawn_at(host, "boss", 500), spawn_at(host, "boss", 5), scene:connect({})
      local bag = host:spawn("score", { parent = far })
      local coin = host:spawn("score", { parent = bag })
      settles_on(scene, client, { avatar, near })
      assert.equal("parent", host:explain(bag, client.id).cause)
      host:set(far, { position = { 40, 0, 0 } })
      settles_on(scene, client, { avatar, near, far, bag, coin })
      client:events()
      local other = spawn_at(host, "boss", 9)
      host:set(bag, { parent = other })
      settles_on(scene, client, { avatar, near, far, other, bag, coin })
      assert.same({ spawn = 1, despawn = 0 }, Stage.count_events(client))
      host:teleport(other, { 500, 0, 0 })
      settles_on(scene, client, { avatar, near, far })
      assert.same({}, lobby:entities())
      host:despawn(other)
      settles_on(scene, client, { avatar, near, far, bag, coin })
      scene:assert_mirrored(lobby, { bag, coin })
    end)
  end)

  it("come with a child that has no position if its tier has `always`", function()
    local tiers = '{ kind = "score", when = { points = 1 } }, { kind = "score", always = true }'
    Stage.play("return { view = { radius = 50 }, tiers = { " .. tiers .. " } }", function(scene, host, client, avatar)
      local far = spawn_at(host, "boss", 500)
      local flag = host:spawn("score", { parent = far, points = 1 })
      settles_on(scene, client, { avatar, far, flag })
      host:set(flag, { points = 2 })
      settles_on(scene, client, { avatar, far, flag })
      assert.same({ spawn = 3, despawn = 0 }, Stage.count_events(client))
    end)
  end)

  it("in another layer are not given away by a child that has no position", function()
    Stage.play("return {}", function(scene, host, client, avatar)
      local boss = host:spawn("boss", {})
      local child, free = host:spawn("score", { parent = boss }), host:spawn("score", {})
      host:set(avatar, { layer = 3 })
      settles_on(scene, client, { avatar, free })
      assert.equal("parent", host:explain(child, client.id).cause)
      host:set(avatar, { layer = 0 })
      settles_on(scene, client, { avatar, boss, child, free })
    end, 1)
  end)

  it("whose position is private hide it from those who could not place it", function()
    local schema = { van = { position = { type = "position", to = "owner" } }, unit = { position = "position" } }
    Scene.each_seed({ schema = schema, seeds = 1 }, function(scene, host)
      local van = spawn_at(host, "van", 30, { id = 1 })
      local cargo, client = spawn_at(host, "unit", 1, { id = 2, parent = van }), scene:connect()
      for _, owner in ipairs({ false, client.id, false }) do
        host:set(van, { owner = owner })
        scene:run(1)
        assert.same(owner and { van, cargo } or { van }, client:entities())
        if owner then assert.same({ 31, 0, 0 }, client:sample(cargo).world_position) end
      end
    end)
  end)
end)
