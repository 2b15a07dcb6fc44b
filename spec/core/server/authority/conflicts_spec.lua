local Scene = require("spec.support.scene")
local binary = require("spec.support.compat").binary
local writers = require("spec.support.writers")

local function policy(door)
  return ([[return { writes = { door = { fields = { "open", "points", "label" } } },
    conflicts = { window = 2, priorities = { host = 100, moderator = 50 }, kinds = { door = %s } } }]]):format(door)
end

-- The slow client writes first, and its write arrives second.
local function race(door, body)
  writers.each_seed(policy(door), function(scene, host)
    local id = host:spawn("door")
    local slow = writers.join(scene, { latency = 0.4, role = "moderator" })
    local quick = writers.join(scene)
    slow:set(id, { points = 5, label = "slow" })
    scene:run(0.1)
    quick:set(id, { points = 3, label = "quick" })
    scene:run(2.5)
    for _, client in ipairs({ slow, quick }) do
      assert.same({ host:get(id), host:get(id).points }, { client:get(id), client:sample(id).points })
    end
    body(scene, host, id, slow, quick)
  end)
end

describe("a conflict", function()
  for strategy, winner in pairs({ timestamp = "quick", priority = "slow", last_write = "slow" }) do
    it(("by %s goes to the %s writer, and is counted and logged"):format(strategy, winner), function()
      race(("%q"):format(strategy), function(_, host, id, slow, quick)
        local outcome = winner == "slow" and "replaced" or "kept"
        assert.same({ winner, 2 }, { host:get(id).label, host:stats().conflicts[strategy][outcome] })
        assert.equal(winner == "slow" and slow.id or quick.id, select(2, host:version(id)))
        assert.same(winner == "slow" and {} or { "CONFLICT" }, writers.refusals(slow))
        local decision = host:decisions()[1]
        decision.time = nil
        local expected = { id = id, field = "label", strategy = strategy, outcome = outcome }
        expected.held_by, expected.written_by = quick.id, slow.id
        assert.same(expected, decision)
        assert.same({}, host:decisions())
      end)
    end)
  end

  it("is picked or merged by a function, field by field", function()
    local door = [[{ fields = { points = function(a, b) return a.value >= b.value and a or b end,
      label = function(a, b) return { value = a.value .. "+" .. b.writer } end } }]]
    race(door, function(_, host, id)
      assert.same({ 5, "quick+moderator" }, { host:get(id).points, host:get(id).label })
      assert.same({ kept = 0, replaced = 1, merged = 1 }, host:stats().conflicts["function"])
    end)
  end)

  it("by priority holds only within the window, counts the host as a writer, and reloads", function()
    race('"priority"', function(scene, host, id, moderator, player)
      local function label_after(client, label, seconds)
        client:set(id, { label = label })
        scene:run(seconds)
        return host:get(id).label
      end
      assert.equal("late", label_after(player, "late", 1))
      host:set(id, { label = "host" })
      assert.equal("host", label_after(moderator, "moderator", 1))
      scene:reload(policy('"last_write"'))
      assert.equal("player", label_after(player, "player", 0.5))
    end)
  end)

  it("is not won by dating a write in the future", function()
    writers.each_seed(policy('"timestamp"'), function(scene, host)
      local id, forged = host:spawn("door"), 0
      -- A clock that leads by 300 ticks, made by raising the tick in each of the host's packets.
      local function run_ahead(bytes)
        forged = forged + 1
        return bytes:sub(1, 2) .. binary.pack("<I2", binary.unpack("<I2", bytes, 3) + 300) .. bytes:sub(5)
      end
      local cheat, honest = writers.join(scene, { tap = run_ahead, loss = 0 }), writers.join(scene, Scene.CLEAN)
      assert.is_true(forged > 0 and cheat:stats().time > honest:stats().time + 4)
      cheat:set(id, { label = "cheat" })
      scene:run(0.2)
      assert.equal("cheat", host:get(id).label)
      honest:set(id, { label = "honest" })
      scene:run(0.5)
      assert.equal("honest", host:get(id).label)
    end)
  end)

  it("has its mistakes named with their line", function()
    writers.each_seed(policy('"priority"'), function(scene, host)
      local function writes(rule) return ("return { writes = {\n door = { %s } } }"):format(rule) end
      for source, message in pairs({
        [policy('"priorty"')] = 'conflicts: unknown strategy "priorty" (did you mean "priority"?)',
        [writes('fields = { "opn" }')] = 'writes of door: unknown field "opn" (did you mean "open"?)',
        [writes("max_speed = 1")] = "writes of door: the kind has no position, so it has no speed",
      }) do
        assert.equal(scene.folder:write("policy.lua", source) .. ":2: " .. message, select(2, host:reload()))
      end
    end)
  end)
end)
