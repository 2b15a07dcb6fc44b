local Scene = require("spec.support.scene")
local game = require("spec.support.game")
local writers = require("spec.support.writers")

local POLICY = [[return { view = { radius = 500 }, refusals = { kick = 30 }, writes = {
  unit = { fields = { "position", "health", "name", "pet" }, max_speed = 8, request = true, on_leave = "despawn",
    bounds = { health = { min = 0, max = 100 }, position = { min = -50, max = { 200, 50, 50 } } } },
  bolt = { fields = { "position" }, spawn = 2, rate = 2 },
} }]]

local function x_of(state) return state.position[1] end

describe("a client's write", function()
  it("shows at once, never steps back, is acknowledged and is relayed", function()
    writers.each_seed(POLICY, function(scene, host)
      local owner, id = writers.join(scene)
      local other, x, sequence, largest_lag = writers.join(scene), 0, nil, 0
      scene:run(4, function()
        x = x + 1
        sequence = owner:set(id, { position = { x / 8, 0, 0 } })
      end, function()
        assert.near(x / 8, x_of(owner:sample(id)), 0.006)
        assert.near(x / 8, x_of(owner:get(id)), 0.006)
        largest_lag = math.max(largest_lag, (x - x_of(host:get(id)) * 8) / 60)
      end)
      scene:run(2, nil, function() assert.equal(30, x_of(owner:sample(id))) end)
      Scene.assert_between(0.03, 0.14, largest_lag, "the host's largest lag, which has no round trip in it")
      assert.same({ 240, 240, {} }, { sequence, owner:stats().acknowledged, writers.refusals(owner) })
      assert.same({ 30, 30 }, { x_of(host:get(id)), x_of(other:sample(id)) })
      assert.same({ 241, owner.id }, { host:version(id) })
      host:set(id, { gold = 1 })
      assert.same({ 242 }, { host:version(id) })
    end)
  end)

  it("stays where it was put when the keyframe that stops it is lost", function()
    writers.each_seed(POLICY, function(scene, host)
      local id, x, since_last = nil, 0, 0
      local function tap()
        if id and x_of(host:get(id)) == 7.5 then since_last = since_last + 1 end
        if since_last == 2 then return "" end
      end
      local owner
      owner, id = writers.join(scene, { jitter = 0, loss = 0, duplicate = 0, tap = tap })
      scene:run(1, function()
        x = x + 1
        owner:set(id, { position = { x / 8, 0, 0 } })
      end)
      scene:run(1, nil, function() assert.equal(7.5, x_of(owner:sample(id))) end)
      assert.is_true(since_last > 2)
    end)
  end)

  it("may be larger than a datagram, and keeps its place among small ones", function()
    writers.each_seed(POLICY, function(scene, host)
      local owner, id = writers.join(scene)
      owner:set(id, { name = ("x"):rep(30000), health = 1 })
      owner:set(id, { health = 2 })
      assert.same({ 30000, 2 }, { #owner:sample(id).name, owner:sample(id).health })
      scene:run(3)
      assert.same({ 30000, 2 }, { #host:get(id).name, host:get(id).health })
      assert.same(host:get(id), owner:get(id))
    end)
  end)

  it("is refused with a code, counted, and corrected on the writer", function()
    writers.each_seed(POLICY, function(scene, host)
      local client, mine = writers.join(scene)
      local _, theirs = writers.join(scene)
      local door, gone, far = host:spawn("door"), host:spawn("unit"), host:spawn("unit", { position = { 900, 0, 0 } })
      scene:run(1)
      host:despawn(gone)
      for _, write in ipairs({
        { theirs, { health = 1 } },
        { door, { open = true } },
        { gone, { health = 1 } },
        { mine, { gold = 99, health = 5 } },
        { mine, { health = 101 } },
        { mine, { position = { 9, 0, 0 } } },
        { mine, { pet = far } },
      }) do
        assert(client:set(write[1], write[2]))
      end
      assert.equal(99, client:sample(mine).gold)
      scene:run(1.5)
      local ownership, unknown, state = "INVALID_OWNERSHIP", "UNKNOWN_ACTOR", "INVALID_STATE"
      assert.same({ ownership, ownership, unknown, state, state, state, unknown }, writers.refusals(client))
      local counts = host:stats().refusals
      assert.same({ 2, 2, 3 }, { counts[ownership], counts[unknown], counts[state] })
      scene:assert_mirrored(client, { mine, theirs, door })
      assert.same({ 0, 0, 0 }, { client:sample(mine).gold, client:sample(mine).health, x_of(client:sample(mine)) })
      assert.is_nil(client:set(far, { health = 1 }))
      assert.same({ unknown }, writers.refusals(client))
      assert.error_matches(function() client:set(mine, { helth = 1 }) end, "unit.helth: unknown field")
    end)
  end)

  it("can do nothing without a rule", function()
    writers.each_seed(nil, function(scene, host)
      local client, id = writers.join(scene)
      client:set(id, { health = 1 })
      client:spawn("bolt")
      client:despawn(id)
      scene:run(1)
      assert.same({ "INVALID_STATE", "INVALID_OWNERSHIP", "INVALID_OWNERSHIP" }, writers.refusals(client))
      assert.same({ 0, 1 }, { host:get(id).health, host:stats().entities })
    end)
  end)

  it("gains no ground by many small moves, and enough refusals earn a kick", function()
    writers.each_seed(POLICY, function(scene, host)
      local cheat, id = writers.join(scene)
      local honest, honest_id = writers.join(scene)
      local x, furthest = 0, 0
      scene:run(3, function()
        x = x + 16 / 60
        cheat:set(id, { position = { x, 0, 0 } })
        honest:set(honest_id, { position = { x / 2, 0, 0 } })
        furthest = host:get(id) and x_of(host:get(id)) or furthest
      end)
      Scene.assert_between(4, 13, furthest, "how far the cheat came")
      assert.same({ "KICKED", 1, 1 }, { cheat:stats().reason, host:stats().kicks, host:stats().clients })
      assert.same({}, writers.refusals(honest))
      assert.is_nil(host:get(id))
    end)
  end)

  it("is accepted, clamped or refused by a function, and a failing one is rolled back", function()
    local function policy(failure)
      return ([[return { writes = { unit = function(entity, changes, client)
        if changes.gold then %s end
        if changes.name then return client.role == "player" and entity.health == 10 end
        return { health = math.min(changes.health, 10) }
      end } }]]):format(failure)
    end
    writers.each_seed(policy("return false"), function(scene, host)
      local client, id = writers.join(scene)
      for _, changes in ipairs({ { name = "a" }, { health = 5 }, { health = 50 }, { name = "b" }, { gold = 1 } }) do
        client:set(id, changes)
      end
      scene:run(1)
      assert.same({ "INVALID_STATE", "CLAMPED", "INVALID_STATE" }, writers.refusals(client))
      assert.same({ 10, "b", 10 }, { host:get(id).health, host:get(id).name, client:sample(id).health })
      scene:reload(policy("while true do end"))
      client:set(id, { gold = 1 })
      client:set(id, { health = 3 })
      scene:run(1)
      assert.same({ 0, 3, 1 }, { host:get(id).gold, host:get(id).health, host:policy_version() })
    end)
  end)

  it("spawns and despawns the kinds that the policy allows, up to a count and a rate", function()
    writers.each_seed(POLICY, function(scene, host)
      local client = writers.join(scene)
      local first = client:spawn("bolt", { position = { 1, 2, 3 } })
      scene:run(1)
      local created = game.events_of(client, "created")[1]
      assert.same({ first, client.id }, { created.sequence, host:get(created.id).owner })
      assert.same({ 1, 2, 3 }, client:get(created.id).position)
      client:spawn("bolt")
      client:set(created.id, { position = { 0, 0, 0 } })
      scene:run(1)
      client:spawn("bolt")
      client:spawn("door")
      client:despawn(created.id)
      scene:run(1)
      assert.same({ "RATE_LIMITED", "RATE_LIMITED", "INVALID_OWNERSHIP" }, writers.refusals(client))
      assert.equal(2, host:stats().entities)
      client:close()
      scene:run(0.1)
      assert.equal(1, host:stats().entities)
    end)
  end)
end)

describe("ownership", function()
  it("is given to the first who asks, and can be given back", function()
    writers.each_seed(POLICY, function(scene, host)
      local a, b, id = writers.join(scene, Scene.CLEAN), writers.join(scene), host:spawn("unit")
      scene:run(1)
      a:request(id)
      scene:run(0.05)
      b:request(id)
      scene:run(1)
      assert.same({ a.id, { "INVALID_OWNERSHIP" } }, { b:get(id).owner, writers.refusals(b) })
      a:release(id)
      scene:run(1)
      assert.is_nil(host:get(id).owner)
    end)
  end)

  it("passes from A to B to the host with A's packets delayed", function()
    writers.each_seed(POLICY, function(scene, host, sim)
      local a, b, watcher = writers.join(scene, Scene.CLEAN), writers.join(scene, Scene.CLEAN), writers.join(scene)
      local id, x, drawn = host:spawn("unit", { owner = a.id }), 0, {}
      scene:run(1)
      local function write_on()
        x = x + 0.05
        if a:get(id).owner == a.id then a:set(id, { position = { x, 0, 0 }, name = "a" }) end
      end
      local function watch()
        for _, client in ipairs({ b, watcher }) do
          Scene.assert_between((drawn[client] or 0) - 0.001, 99, x_of(client:sample(id)), "the drawn position")
          drawn[client] = math.min(x_of(client:sample(id)), x_of(host:get(id)))
        end
      end
      scene:run(1, write_on, watch)
      sim:link(a, { latency = 0.6 })
      scene:run(0.4, write_on, watch)
      host:set_owner(id, b.id)
      local handed_over = x_of(host:get(id))
      repeat
        scene:run(1 / 60, write_on, watch)
      until b:get(id).owner == b.id
      b:set(id, { position = { handed_over + 1, 0, 0 }, name = "b" })
      scene:run(0.1 + 1 / 60, write_on, watch)
      assert.same({ "b", "b" }, { host:get(id).name, b:get(id).name })
      assert.equal(1, b:stats().acknowledged)
      host:set_owner(id, nil)
      scene:run(3, write_on, watch)
      for _, side in ipairs({ host, a, b, watcher }) do
        assert.near(handed_over + 1, x_of(side:get(id)), 1e-9)
      end
      assert.near(handed_over + 1, x_of(a:sample(id)), 1e-9)
      assert.is_true(host:stats().refusals.INVALID_OWNERSHIP > 30)
      assert.equal(0, host:stats().kicks)
    end)
  end)

  it("does not let late writes through when it comes back to their writer", function()
    writers.each_seed(POLICY, function(scene, host)
      local a, id = writers.join(scene, { latency = 0.3 })
      a:set(id, { health = 7 })
      host:set_owner(id, nil)
      scene:run(0.05)
      host:set_owner(id, a.id)
      scene:run(2)
      assert.same({ 0, { "STALE" } }, { host:get(id).health, writers.refusals(a) })
    end)
  end)

  it("yields to the host's teleport while writes are in flight", function()
    writers.each_seed(POLICY, function(scene, host)
      local owner, id = writers.join(scene, { latency = 0.2 })
      local other = writers.join(scene)
      local function walk() owner:set(id, { position = { x_of(owner:get(id)) + 0.1, 0, 0 } }) end
      scene:run(1, walk)
      host:teleport(id, { 100, 0, 0 })
      local has_seen = {}
      scene:run(2, walk, function()
        assert.is_true(x_of(host:get(id)) >= 100)
        for _, client in ipairs({ owner, other }) do
          local x = x_of(client:sample(id))
          assert.is_true(x >= 100 or (x < 12 and not has_seen[client]))
          has_seen[client] = x >= 100
        end
      end)
      scene:run(1.5)
      Scene.assert_between(109, 112, x_of(host:get(id)), "where it walked on to")
      assert.same({ host:get(id), host:get(id) }, { owner:get(id), other:get(id) })
      assert.is_true(host:stats().refusals.STALE > 15)
    end)
  end)
end)
