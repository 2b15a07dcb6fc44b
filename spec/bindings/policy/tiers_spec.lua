local Stage = require("spec.bindings.policy.support.stage")
local compat = require("spec.support.compat")

local spawn_at, tier_of, settles_on = Stage.spawn_at, Stage.tier_of, Stage.settles_on

describe("a tier", function()
  it("matches by kind, and the first match wins", function()
    local policy =
      [[return { tiers = { { name = "boss", kind = "boss" }, { name = "things", kind = { "boss", "chest" } },
      { name = "near", within = 20 }, { name = "far" } } }]]
    Stage.play(policy, function(scene, host)
      for _, case in ipairs({ "boss 90 boss", "chest 1 things", "player 19 near", "player 21 far" }) do
        local kind, x, tier = case:match("(%a+) (%d+) (%a+)")
        assert.equal(tier, tier_of(scene, spawn_at(host, kind, tonumber(x))))
      end
    end)
  end)

  local WIDE = compat.int64("9007199254740993")
  local function source_of(integer) return ("%q"):format(integer) end

  -- The test, then values that meet it and values that do not.
  for _, case in ipairs({
    { "stealthed = true", { true }, { false } },
    { "stealthed = false", { false }, { true } },
    { "team = 2", { 2 }, { 1, 3 } },
    { "team = { 2, 4 }", { 2, 4 }, { 3, 5 } },
    { "team = { min = 2, max = 4 }", { 2, 4 }, { 1, 5 } },
    { "team = { max = 2.5 }", { -9, 2 }, { 3 } },
    { "team = { 0, { min = 7 } }", { 0, 7 }, { 6 } },
    { "team = " .. source_of(WIDE), { WIDE }, { compat.int64("9007199254740992") } },
    {
      ("team = { min = %s }"):format(source_of(WIDE)),
      { WIDE, compat.MAX_INT64 },
      { compat.int64("9007199254740992"), 1 },
    },
    { "speed = { min = 1.5 }", { 1.5, 80 }, { 1.499 } },
    { "yaw = { min = 90, max = 270 }", { 90, 270 }, { 89, 271 } },
    { 'stance = { "alert", "fighting" }', { "alert", "fighting" }, { "calm" } },
    { 'status = "burning"', { { "burning" }, { "wet", "burning" } }, { { "wet" } } },
    { 'name = { "king", "" }', { "king", "" }, { "kings" } },
    { "target = true", { 1 }, { false } },
  }) do
    it("follows when = { " .. case[1] .. " }", function()
      local policy = ('return { tiers = { { name = "yes", when = { %s } }, { name = "no" } } }'):format(case[1])
      Stage.play(policy, function(scene, host)
        local id, field = spawn_at(host, "player", 5, { id = 1 }), case[1]:match("%a+")
        for turn = 1, 2 do
          host:set(id, { [field] = case[2][turn] or case[2][1] })
          assert.equal("yes", tier_of(scene, id))
          host:set(id, { [field] = case[3][turn] or case[3][1] })
          assert.equal("no", tier_of(scene, id))
        end
        assert.equal("no", tier_of(scene, spawn_at(host, "chest", 5)))
        assert.equal(0, host:stats().policy_calls)
      end, 1)
    end)
  end

  it("needs every field of its `when`", function()
    local policy = 'return { tiers = { { name = "yes", when = { team = 2, stealthed = true } }, { name = "no" } } }'
    Stage.play(policy, function(scene, host)
      assert.equal("no", tier_of(scene, spawn_at(host, "player", 5, { team = 2 })))
      assert.equal("no", tier_of(scene, spawn_at(host, "player", 5, { stealthed = true })))
      assert.equal("yes", tier_of(scene, spawn_at(host, "player", 5, { team = 2, stealthed = true })))
    end)
  end)

  it("follows ownership, in view and out of it", function()
    local policy = [[return { view = { radius = 50 },
      tiers = { { name = "mine", owned = true, always = true }, { name = "theirs", owned = false } } }]]
    Stage.play(policy, function(scene, host, client, avatar)
      local near, far = spawn_at(host, "chest", 5), spawn_at(host, "chest", 5000)
      for _, owner in ipairs({ false, client.id, false }) do
        host:set(near, { owner = owner })
        host:set(far, { owner = owner })
        assert.equal(owner and "mine" or "theirs", tier_of(scene, near))
        settles_on(scene, client, { avatar, near, owner and far or nil })
      end
    end)
  end)

  it("with `always` shows what matches from anywhere, while it matches", function()
    local policy = [[return { view = { radius = 50 },
      tiers = { { name = "hurt", when = { health = { min = 1, max = 20 } }, always = true }, { name = "rest" } } }]]
    Stage.play(policy, function(scene, host, client, avatar)
      local far = spawn_at(host, "boss", 9000)
      for _, health in ipairs({ 100, 20, 21, 1 }) do
        host:set(far, { health = health })
        settles_on(scene, client, { avatar, health <= 20 and far or nil })
      end
    end)
  end)

  it("sends an `immediate` field at once, and others at its rate", function()
    Stage.play('return { tiers = { { rate = 1, immediate = { "health" } } } }', function(scene, host, client)
      local id, seen = spawn_at(host, "player", 5), { health = {}, team = {} }
      scene:run(1)
      scene.sim:link(client, { loss = 0, jitter = 0 })
      for field, values in pairs(seen) do
        for value = 1, 20 do
          host:set(id, { [field] = value })
          scene:run(0.1)
          if client:get(id)[field] == value then values[#values + 1] = value end
        end
      end
      assert.equal(20, #seen.health)
      assert.is_true(#seen.team <= 3)
    end)
  end)

  for _, case in ipairs({
    { "nil", 0.9, "near" },
    { "3", 2.9, "near" },
    { "3", 4, "near+far" },
    { "0", 0.9, "near+far" },
  }) do
    it(("with margin = %s puts what sways %g over its bound in %s"):format(compat.unpack(case)), function()
      local policy = 'return { tiers = { { name = "near", within = 20, margin = %s }, { name = "far" } } }'
      Stage.play(policy:format(case[1]), function(scene, host)
        local function sway(time) return 20 + case[2] * math.sin(12 * time) end
        assert.equal(case[3], tier_of(scene, spawn_at(host, "player", 19), sway))
      end)
    end)
  end
end)
