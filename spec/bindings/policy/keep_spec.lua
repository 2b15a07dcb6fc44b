local Attached = require("spec.bindings.dialects.support.attached")
local Scene = require("spec.support.scene")
local Stage = require("spec.bindings.policy.support.stage")
local binary = require("spec.support.compat").binary
local spawn_at, settles_on = Stage.spawn_at, Stage.settles_on

local function keeping(how, more)
  local source = [[return { view = { radius = 50 }, tiers = {
    { kind = { "chest", "boss" }, keep = %s, tolerance = { position = 0.05 } }, { name = "rest" } }, %s }]]
  return source:format(how, more or "")
end
local FROZEN, LIVE = keeping("true"), keeping('"live"')

local function go(scene, avatar, x)
  scene.host:teleport(avatar, { x, 0, 0 })
  scene:run(1.5)
end

describe("`keep = true`", function()
  it("freezes what was seen until its place is in view again", function()
    Stage.play(FROZEN, function(scene, host, client, avatar)
      local changed, gone, moved, still =
        spawn_at(host, "chest", 10),
        spawn_at(host, "chest", 11),
        spawn_at(host, "chest", 12),
        spawn_at(host, "chest", 13)
      local other = spawn_at(host, "player", 10)
      spawn_at(host, "chest", -500)
      settles_on(scene, client, { avatar, changed, gone, moved, still, other })
      local seen = { client:get(changed), client:get(gone), client:get(moved), client:get(still) }
      client:events()
      host:set(changed, { health = 7 })
      host:despawn(gone)
      host:teleport(moved, { 900, 0, 0 })
      go(scene, avatar, 500)
      scene:reload(FROZEN)
      scene:run(3)
      assert.same(seen, { client:get(changed), client:get(gone), client:get(moved), client:get(still) })
      assert.same({ spawn = 0, despawn = 1 }, Stage.count_events(client))
      Stage.assert_contains("keeps it as it last saw it", host:explain(changed, client.id).text)
      go(scene, avatar, 0)
      settles_on(scene, client, { avatar, changed, still, other })
      assert.same({ spawn = 1, despawn = 2 }, Stage.count_events(client))
    end)
  end)

  it("stops what walks out of view at the edge, and cuts to where it comes back", function()
    Stage.play(FROZEN, function(scene, host, client)
      local id = spawn_at(host, "boss", 40)
      scene:run(5, function(time) host:set(id, { position = { 40 + 8 * time, 0, 0 } }) end)
      local edge = client:sample(id).position[1]
      Scene.assert_between(49.9, 51.1, edge, "where it stands")
      host:set(id, { position = { -60, 0, 0 } })
      local began = scene.sim:now()
      scene:run(3, function(time) host:set(id, { position = { -60 + 8 * (time - began), 0, 0 } }) end, function()
        local x = client:sample(id).position[1]
        assert(x == edge or x < -35, "it slid across the view")
      end)
      Scene.assert_between(-39, -36, client:sample(id).position[1], "where it walks")
      assert.same({ spawn = 2, despawn = 0 }, Stage.count_events(client))
    end)
  end)

  it("stays in step with what comes back several times in a round trip", function()
    local policy = [[return { view = { radius = 50 }, tiers = { { keep = true } }, throttle = { packet_rate = 15 } }]]
    Stage.play(policy, function(scene, host, client, avatar)
      local id, truths = spawn_at(host, "boss", 10), { ["10 0"] = true }
      scene.sim:link(client, { latency = 0.1 })
      for tick = 1, 600 do
        local x, y = 10 + math.random(0, 3), math.random(0, 3)
        truths[("%d %d"):format(x, y)] = true
        host:set(id, { position = { x, y, 0 } })
        if tick > 60 and math.random() < 0.2 then host:teleport(avatar, { 500 * math.random(0, 1), 0, 0 }) end
        scene.sim:step()
        local got = client:get(id)
        assert(not got or truths[("%g %g"):format(got.position[1], got.position[2])], "a state that the host never had")
      end
      go(scene, avatar, 0)
      settles_on(scene, client, { avatar, id })
    end, 10)
  end)

  it("completes a large value that the client awaits, though it had shrunk before the freeze", function()
    local policy = [[return { view = { radius = 50 }, tiers = { { keep = true } },
      throttle = { packet_rate = { down = 1, up = 60 } } }]]
    Stage.play(policy, function(scene, host, client, avatar)
      scene.sim:link(client, Scene.CLEAN)
      scene:run(3)
      local updates, name = client:stats().updates, ("large"):rep(400)
      local id = spawn_at(host, "player", 10, { name = name })
      while client:stats().updates == updates do
        scene.sim:step()
      end
      host:set(id, { name = "small" })
      scene:run(0.2)
      go(scene, avatar, 500)
      scene:run(8)
      assert.equal(name, (client:sample(id) or {}).name)
    end)
  end)

  it("lets go of what vanishes from a place in view, or is in another layer", function()
    Stage.play(FROZEN, function(scene, host, client, avatar)
      local teleported, leapt, left =
        spawn_at(host, "chest", 10), spawn_at(host, "chest", 9), spawn_at(host, "chest", 8)
      settles_on(scene, client, { avatar, teleported, leapt, left })
      host:teleport(teleported, { 900, 0, 0 })
      host:set(leapt, { position = { 900, 0, 0 } })
      settles_on(scene, client, { avatar, left })
      go(scene, avatar, 500)
      host:set(avatar, { layer = 1 })
      settles_on(scene, client, { avatar })
    end)
  end)

  it("leaves a child where it was in the world, and tells nothing of its parent", function()
    Stage.play(FROZEN, function(scene, host, client, avatar)
      local ship = spawn_at(host, "player", 10)
      local cargo = spawn_at(host, "chest", 5, { parent = ship })
      settles_on(scene, client, { avatar, ship, cargo })
      host:set(ship, { position = { 12, 0, 0 } })
      go(scene, avatar, 500)
      assert.same({ avatar, cargo }, client:entities())
      assert.same({ 15, 0, 0 }, client:sample(cargo).world_position)
      go(scene, avatar, 0)
      settles_on(scene, client, { avatar, ship, cargo })
    end)
  end)

  it("makes way for a new entity with its id", function()
    Stage.play(FROZEN, function(scene, host, client, avatar)
      spawn_at(host, "chest", 10, { id = 77 })
      settles_on(scene, client, { avatar, 77 })
      go(scene, avatar, 500)
      host:despawn(77)
      spawn_at(host, "boss", 510, { id = 77 })
      settles_on(scene, client, { avatar, 77 })
      assert.same({ spawn = 3, despawn = 1 }, Stage.count_events(client))
    end)
  end)

  it("makes way for one that takes its id on the tick that it would be frozen", function()
    Stage.play(FROZEN, function(scene, host, client, avatar)
      spawn_at(host, "chest", 10, { id = 77 })
      local lid = spawn_at(host, "player", 1, { parent = 77 })
      settles_on(scene, client, { avatar, 77, lid })
      host:despawn(77)
      spawn_at(host, "boss", 510, { id = 77 })
      go(scene, avatar, 500)
      settles_on(scene, client, { avatar, 77 })
      assert.equal("boss", client:sample(77).kind)
    end)
  end)

  it("never lets its ref mean a later entity, after a glimpse too short to be sent", function()
    local policy = [[return { view = { radius = 50 }, tiers = { { kind = "player", keep = true }, { name = "rest" } },
      throttle = { packet_rate = 2 } }]]
    Stage.play(policy, function(scene, host, client, avatar)
      spawn_at(host, "chest", 11, { id = 77 })
      local looter = spawn_at(host, "player", 10, { target = 77 })
      scene:run(3)
      go(scene, avatar, 500)
      host:despawn(77)
      spawn_at(host, "chest", 510, { id = 77 })
      for _ = 1, 5 do
        host:teleport(avatar, { 0, 0, 0 })
        scene:run(0.02)
        go(scene, avatar, 500)
        scene:run(1.1)
        assert.is_nil((client:get(looter) or {}).target)
      end
    end)
  end)

  it("goes on updating what an `always` tier shows", function()
    local policy = [[return { view = { radius = 50 }, tiers = {
      { kind = "chest", keep = true }, { kind = "chest", always = true, within = 200 } } }]]
    Stage.play(policy, function(scene, host, client, avatar)
      local id = spawn_at(host, "chest", 10)
      for _, case in ipairs({ { 150, 150 }, { 500, 150 }, { 160, 160 } }) do
        go(scene, avatar, case[1])
        host:set(id, { health = case[1] })
        scene:run(1)
        assert.equal(case[2], client:get(id).health)
      end
    end)
  end)

  it("is not hit by the client's queries, nor written by it", function()
    local policy = keeping("true", 'writes = { chest = { fields = { "health" }, shared = true } }')
    Scene.each_seed({ schema = Stage.SCHEMA, policy = policy, host = { history = true } }, function(scene, host)
      local avatar, id = host:spawn("player", {}), spawn_at(host, "chest", 10)
      local client = scene:connect({ avatar = avatar })
      for _, case in ipairs({ { 0, 1 }, { 500, 0 } }) do
        go(scene, avatar, case[1])
        assert.equal(case[2], #host:overlap({ from = { 10, 0, 0 }, radius = 1, client = client.id }))
        assert(client:set(id, { health = case[1] + 1 }))
        scene:run(1)
        assert.equal(1, host:get(id).health)
      end
    end)
  end)

  it("follows a reload", function()
    Stage.play(FROZEN, function(scene, host, client, avatar)
      local id = spawn_at(host, "chest", 10)
      scene:run(1)
      go(scene, avatar, 500)
      host:set(id, { health = 1 })
      scene:reload(LIVE)
      settles_on(scene, client, { avatar, id })
      scene:reload(FROZEN)
      scene:run(1)
      host:set(id, { health = 2 })
      scene:run(1)
      assert.equal(1, client:get(id).health)
      scene:reload("return { view = { radius = 50 } }")
      settles_on(scene, client, { avatar })
    end)
  end)

  it("sends the same bytes whatever happens out of view", function()
    local secrets = {
      function() end,
      function(host, id, time)
        host:set(id, { health = math.floor(time * 60), position = { 10 + math.sin(time), 0, 0 } })
        host:send("note", {}, { about = id })
        host:send("note", {}, { about = id, unreliable = true })
      end,
      function(host, id)
        if host:get(id) then host:despawn(id) end
      end,
      function(host, id, time) host:set(id, { layer = math.floor(time) % 2 }) end,
    }
    local policy, worlds = keeping("true", "throttle = { refresh = 0.5 }"), {}
    for index, secret in ipairs(secrets) do
      local datagrams = {}
      local options = { schema = Stage.SCHEMA, policy = policy, seeds = 3, host = { events = { note = {} } } }
      Scene.each_seed(options, function(scene, host)
        local avatar, ids = host:spawn("player", {}), { spawn_at(host, "chest", 10), spawn_at(host, "boss", 10) }
        local client = scene:connect({ avatar = avatar, tap = function(bytes) table.insert(datagrams, bytes) end })
        scene:run(2, function(time) host:set(ids[2], { position = { 10, time, 0 } }) end)
        host:teleport(avatar, { 500, 0, 0 })
        if index == 4 then scene.sim:step() end
        scene:run(index == 4 and 3 - 1 / 60 or 3, function(time)
          for _, id in ipairs(ids) do
            secret(host, id, time)
          end
        end)
        assert.equal(3, #client:entities())
      end)
      worlds[index] = table.concat(datagrams)
      assert(worlds[index] == worlds[1], "secret " .. index .. " shows")
    end
  end)

  it("repeats only the frozen state to a dialect", function()
    local net = Attached.new({ schema = Stage.SCHEMA, policy = keeping("true", "throttle = { refresh = 0.5 }") })
    finally(function() net:close() end)
    local id = spawn_at(net.host, "chest", 10)
    local client = net:attach(
      "component",
      { kinds = { chest = { position = "position" } } },
      function(bytes) return bytes end
    )
    client.take(60)
    net.host:teleport(client.avatar, { 500, 0, 0 })
    net.host:set(id, { position = { 12.5, 0, 0 } })
    local told = table.concat(client.take(120))
    assert.truthy(told:find(binary.pack("<d", 10), 1, true))
    assert.is_nil(told:find(binary.pack("<d", 12.5), 1, true))
  end)
end)

describe('`keep = "live"`', function()
  it("leaves what was seen on the client, up to date, until it despawns", function()
    Stage.play(LIVE, function(scene, host, client, avatar)
      local chest, other = spawn_at(host, "chest", 10), spawn_at(host, "player", 10)
      spawn_at(host, "chest", -500)
      settles_on(scene, client, { avatar, chest, other })
      host:teleport(avatar, { 500, 0, 0 })
      host:set(chest, { health = 7 })
      settles_on(scene, client, { avatar, chest })
      scene:reload(LIVE)
      settles_on(scene, client, { avatar, chest })
      host:despawn(chest)
      settles_on(scene, client, { avatar })
    end)
  end)
end)
