local Scene = require("spec.support.scene")
local compat = require("spec.support.compat")
local game = require("spec.support.game")
local tl = require("tidelock")

describe("inputs", function()
  local heard = {}

  it("apply once and in order, bound to their connection, and a loss costs no round trip", function()
    Scene.each_seed(game.options(heard), function(scene, host)
      local client, sent_at = game.join(scene, { latency = 0.25 }), {}
      scene:run(5, function()
        sent_at[#sent_at + 1] = host:stats().ticks
        assert.equal(#sent_at, client:input("count", { n = #sent_at }))
      end)
      scene:run(1)
      game.assert_in_order(300, heard)
      for n, input in ipairs(heard) do
        assert.equal(client.id, input.client)
        Scene.assert_between(0.2, 0.25 + 0.12, (input.tick - sent_at[n]) / 60, "an input's trip")
      end
    end)
  end)

  it("all arrive after a burst, an outage, or a round trip of 5 s", function()
    Scene.each_seed(game.options(heard), function(scene, _, sim)
      local client, n = game.join(scene, { latency = 2.5 }), 0
      local function give()
        n = n + 1
        client:input("count", { n = n, text = ("x"):rep(n % 100) })
      end
      for _ = 1, 100 do
        give()
      end
      scene:run(3)
      sim:link(client, { loss = 1 })
      scene:run(0.2, give)
      sim:link(client, { loss = 0.1 })
      scene:run(12)
      game.assert_in_order(112, heard)
    end)
  end)

  it("give no speed to a client that sends more, and tell it so", function()
    Scene.each_seed(game.options(heard, { step = tl.walk({ max_speed = 6 }) }), function(scene, host)
      local honest, honest_avatar = game.join(scene)
      local greedy, greedy_avatar = game.join(scene)
      scene:run(5, function()
        honest:input("move", { x = 1 })
        for _ = 1, 5 do
          greedy:input("move", { x = 1 })
        end
      end)
      local fair = host:get(honest_avatar).position[1]
      Scene.assert_between(28.5, 30, fair, "the honest distance")
      Scene.assert_between(0, fair + 6 * 0.2, host:get(greedy_avatar).position[1], "the greedy distance")
      assert.equal("RATE_LIMITED", game.events_of(greedy, "error")[1].code)
      assert.same({}, game.events_of(honest, "error"))
    end)
  end)

  it("are checked where they are given", function()
    Scene.each_seed(game.options(heard), function(scene)
      assert.same({ nil, "the client is not connected" }, { scene:connect():input("move", {}) })
      local client = game.join(scene)
      assert.error_matches(function() client:input("jump") end, 'unknown input "jump"')
      assert.error_matches(function() client:input("move", { x = 2 }) end, "move.x: 2 is out of range")
      assert.error_matches(function() client:input("move", { z = 1 }) end, "move.z: unknown field")
      assert.error_matches(function() client:input("count", { text = ("x"):rep(200) }) end, "over the limit of 120")
      assert.equal(1, client:input("move"))
    end)
  end)

  -- An upward packet with no news of the host's packets, and one input that is given as bytes.
  local function forge(drawn_tick, payload)
    local bits = {}
    local function put(value, width)
      for bit = 0, width - 1 do
        bits[#bits + 1] = math.floor(value / 2 ^ bit) % 2
      end
    end
    for _, part in ipairs({ { 0, 15 }, { 1, 4 }, { 0, 1 }, { 1, 1 }, { 1, 16 }, { drawn_tick * 16, 24 } }) do
      put(part[1], part[2])
    end
    for _, part in ipairs({ { 0, 1 }, { 1, 1 }, { 1, 1 }, { 1, 6 }, { 1, 1 }, { 2, 4 }, { payload, 32 }, { 0, 3 } }) do
      put(part[1], part[2])
    end
    local bytes = {}
    for index, bit in ipairs(bits) do
      local at = math.floor((index - 1) / 8) + 1
      bytes[at] = (bytes[at] or 0) + bit * 2 ^ ((index - 1) % 8)
    end
    return string.char(compat.unpack(bytes))
  end

  -- Kind 1 is "move". Its x has the bit length `length` above order 4, so that 7 is within range and 8 beyond it.
  local function move(length) return 3 + 2 ^ (3 + length) + 2 ^ (3 + 2 * length + 4) end

  local cases = { sound = { 1, 7, 1 }, ["from the future"] = { 5000, 7, 0 }, ["out of range"] = { 1, 8, 0 } }
  for name, case in pairs(cases) do
    it(("are checked by the host too: %s"):format(name), function()
      Scene.each_seed(game.options(heard), function(scene)
        local forged
        local cheat = game.join(scene, { tap_up = function() return forged end })
        local other = game.join(scene)
        forged = forge(case[1], move(case[2]))
        scene:run(0.3)
        forged = nil
        scene:run(1)
        assert.equal(case[3], #heard)
        assert.same(
          case[3] == 0 and { { type = "error", code = "INVALID_INPUT" } } or {},
          game.events_of(cheat, "error")
        )
        other:input("count", { n = 1 })
        scene:run(0.5)
        assert.equal(other.id, heard[#heard].client)
      end)
    end)
  end

  it("survive any corruption on the way up, and another client is unharmed", function()
    local options = game.options(heard, { step = tl.walk() })
    options.corrupts = true
    Scene.each_seed(options, function(scene, host)
      local is_corrupting = false
      local function corrupt(bytes)
        local at = math.random(#bytes)
        return is_corrupting and bytes:sub(1, at - 1) .. string.char(math.random(0, 255)) .. bytes:sub(at + 1) or nil
      end
      local client, other = game.join(scene, { tap_up = corrupt }), game.join(scene)
      local n = 0
      is_corrupting = true
      scene:run(5, function()
        n = n + 1
        client:input("move", { x = math.random(), y = n })
        client:send("note", { text = ("x"):rep(n), list = { { n, n } } }, { unreliable = n % 2 == 0 })
        other:input("count", { n = n })
      end)
      scene:run(1)
      local others = {}
      for _, message in ipairs(heard) do
        others[#others + 1] = message.client == other.id and message or nil
      end
      game.assert_in_order(300, others)
      assert.is_true(host:stats().malformed > 0)
      assert.equal(0, other:stats().desyncs)
    end)
  end)
end)
