local Scene = require("spec.support.scene")
local Stage = require("spec.bindings.policy.support.stage")
local spawn_at, settles_on = Stage.spawn_at, Stage.settles_on

local function classifying(body)
  return 'return { tiers = { { name = "list" }, { name = "chosen" } }, classify = function(entity, viewer, client) '
    .. body
    .. " end }"
end

describe("classify", function()
  it("names a tier, hides, or leaves it to the list", function()
    Stage.play(
      classifying('return ({ [2] = "chosen", [3] = false })[entity.team]'),
      function(scene, host, client, avatar)
        local id = spawn_at(host, "player", 5)
        assert.equal("list", Stage.tier_of(scene, id))
        host:set(id, { team = 2 })
        assert.equal("chosen", Stage.tier_of(scene, id))
        host:set(id, { team = 3 })
        settles_on(scene, client, { avatar })
        host:set(id, { team = 1, health = 44 })
        settles_on(scene, client, { avatar, id })
      end
    )
  end)

  it("knows the client, the owner and the kind, and that a spectator has no fields", function()
    local body = [[if client.role == "admin" or entity == viewer or entity.owner == client.id then return end
      if entity.kind == "chest" or viewer.team == nil then return false end]]
    Stage.play(classifying(body), function(scene, host, client, avatar)
      local chest, boss = spawn_at(host, "chest", 5), spawn_at(host, "boss", 5)
      local admin, spectator = scene:connect({ role = "admin" }), scene:connect({})
      settles_on(scene, client, { avatar, boss })
      scene:assert_mirrored(admin, { avatar, chest, boss })
      scene:assert_mirrored(spectator, {})
      host:set_owner(chest, client.id)
      settles_on(scene, client, { avatar, chest, boss })
      host:set_owner(chest, spectator.id)
      settles_on(scene, client, { avatar, boss })
      scene:assert_mirrored(spectator, { chest })
    end)
  end)

  it("costs five calls for a thousand pairs in two teams, and none after that", function()
    Stage.play(Stage.STEALTH, function(scene, host, client)
      local ids = {}
      for i = 1, 99 do
        ids[i] = spawn_at(host, "player", i, { team = 1 + i % 2, stealthed = i > 50 })
        if i < 10 then scene:connect({ avatar = ids[i] }) end
      end
      scene:run(1)
      assert.same({ 5, 75 }, { host:stats().policy_calls, #client:entities() })
      scene:run(
        1,
        function(time)
          host:set(ids[math.random(99)], { position = { time, 0, 0 }, team = math.random(2), stealthed = true })
        end
      )
      assert.equal(5, host:stats().policy_calls)
    end)
  end)

  it("reruns a rule that reads a moving field ten times a second at most", function()
    local body = 'if entity.kind == "boss" and entity.position[1] > 100 then return false end'
    Stage.play(classifying(body), function(scene, host, client, avatar)
      local id = spawn_at(host, "boss", 0)
      scene:run(1)
      local before = host:stats().policy_calls
      scene:run(3, function(time) host:set(id, { position = { time, 0, 0 } }) end)
      Scene.assert_between(15, 31, host:stats().policy_calls - before, "calls")
      for _, x in ipairs({ 101, 99 }) do
        host:set(id, { position = { x, 0, 0 } })
        settles_on(scene, client, { avatar, x < 100 and id or nil })
      end
    end)
  end)
end)

-- Two worlds differ only in what the spies do from the tick that hides them.
local function assert_nothing_leaks(policy, spy_count, hide)
  for seed = 1, 4 do
    local worlds = {}
    for secret = 1, 2 do
      Scene.each_seed({ schema = Stage.SCHEMA, policy = policy, seeds = 1 }, function(scene, host)
        local avatar, spies, datagrams = host:spawn("player", { team = 1 }), {}, {}
        local client = scene:connect({
          avatar = avatar,
          loss = 0.05 * seed,
          tap = function(bytes) datagrams[#datagrams + 1] = bytes end,
        })
        for i = 1, spy_count do
          spies[i] = spawn_at(host, "player", i, { team = 1, stealthed = true })
        end
        local function act(time, twist)
          for _, spy in ipairs(spies) do
            local health = math.floor(time * 60) + 1000 * twist
            host:set(spy, { position = { time + twist, 0, 0 }, health = health, name = tostring(health) })
          end
        end
        scene:run(2 + seed / 60, function(time) act(time, 0) end)
        assert.equal(spy_count + 1, #client:entities())
        hide(host, avatar, spies)
        scene:run(2, function(time) act(time, secret) end)
        assert.same({ avatar }, client:entities())
        assert.equal(0, host:stats().rollbacks)
        worlds[secret] = datagrams
      end)
    end
    assert.same(worlds[1], worlds[2])
  end
end

local function turn_spies(host, _, spies)
  for _, spy in ipairs(spies) do
    host:set(spy, { team = 2 })
  end
end

local function turn_viewer(host, avatar) host:set(avatar, { team = 2 }) end

describe("hiding leaves no later state in the bytes", function()
  it("when the entity's field changes", function() assert_nothing_leaks(Stage.STEALTH, 3, turn_spies) end)
  it("when the viewer's field changes", function() assert_nothing_leaks(Stage.STEALTH, 3, turn_viewer) end)
  it("when the viewer changes layer", function()
    assert_nothing_leaks("return {}", 3, function(host, avatar) host:set(avatar, { layer = 1 }) end)
  end)
end)

describe("a tick with too many calls", function()
  -- Reading the id makes each entity a call of its own, and the loop lets only a few fit a tick.
  local COSTLY = classifying([[local sum = entity.id
    for i = 1, 20000 do sum = sum + i end
    if entity.stealthed and entity.team ~= viewer.team then return false end]])

  it("defers them, shows nothing undecided, and converges", function()
    Stage.play(COSTLY, function(scene, host, client, avatar)
      local visible, calls = { avatar }, 0
      for i = 1, 100 do
        local id = spawn_at(host, "player", i, { team = 2, stealthed = i % 2 == 0 })
        if i % 2 == 1 then visible[#visible + 1] = id end
      end
      scene:run(2, nil, function()
        Scene.assert_between(0, 6, host:stats().policy_calls - calls, "calls in a tick")
        calls = host:stats().policy_calls
        for _, id in ipairs(client:entities()) do
          if client:get(id).stealthed then error("a hidden entity arrived") end
        end
      end)
      scene:assert_mirrored(client, visible)
      assert.same({ 101, 0 }, { calls, host:stats().rollbacks })
    end)
  end)

  it("withholds what waits on them", function()
    assert_nothing_leaks(COSTLY, 30, turn_spies)
    assert_nothing_leaks(COSTLY, 30, turn_viewer)
  end)

  it("catches up on what it withheld, with no respawn", function()
    Stage.play(COSTLY, function(scene, host, client, avatar)
      local ids = { avatar }
      for i = 2, 60 do
        ids[i] = spawn_at(host, "player", i, { team = 1 })
      end
      settles_on(scene, client, ids)
      for i = 2, 60 do
        host:set(ids[i], { stealthed = true, health = i, position = { 0, i, 0 } })
      end
      settles_on(scene, client, ids)
      scene:reload(COSTLY)
      host:set(ids[60], { health = 1 })
      settles_on(scene, client, ids)
      assert.same({ spawn = 60, despawn = 0 }, Stage.count_events(client))
    end)
  end)
end)
