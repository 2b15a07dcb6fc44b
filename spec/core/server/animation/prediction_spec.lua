-- TIDELOCK_SEEDS=n runs n seeds of each.
local Scene = require("spec.support.scene")
local duel = require("spec.core.server.animation.support.duel")

local between = Scene.assert_between

for _, setting in ipairs({ { "mobile", duel.TICKED }, { "tor", duel.TICKED }, { "mobile" }, { "tor" } }) do
  local link, prediction = setting[1], setting[2]

  local function with_player(options, body)
    options.prediction, options.seeds = prediction, tonumber(os.getenv("TIDELOCK_SEEDS")) or 3
    Scene.each_seed(duel.options(options), function(scene, host) body(duel.join(scene, link), host, scene) end)
  end

  describe(("an avatar's animation on %s, %s ticks,"):format(link, prediction and "with" or "without"), function()
    it("shows each play at once and only once, however often it is replayed", function()
      with_player({}, function(player, host)
        local nudges = 0
        for _ = 1, 4 do
          player:play("attack")
          assert.same({ "attack", 0 }, { player:heard(), player:drawn().time })
          local seconds = {}
          local timer = player:timer(seconds)
          player:run(0.75, function()
            nudges = nudges + 1
            host:set(player.id, { stamina = nudges })
            timer()
          end)
          between(0.46, 0.52, seconds.attack, "the attack")
          assert.equal("idle", player:heard())
        end
        player:run(player.wait)
        assert.equal("", player:heard())
      end)
    end)

    it("plays on another layer, at a speed, and pauses", function()
      with_player({}, function(player)
        player:play("reload", 2, "upper")
        assert.equal("upper reload", player:heard())
        local timer = player:timer({}, "upper")
        player:run(0.25, timer)
        player:play(nil, 0, "upper")
        player:run(player.wait, timer)
        between(0.499, 0.501, player:drawn("upper").time, "the time")
        player:play(nil, 1, "upper")
        player:run(0.45, timer)
        assert.same({ "", "reload", "idle" }, { player:heard(), player:drawn("upper").state, player:drawn().state })
        player:run(player.wait, timer)
        assert.equal("upper idle", player:heard())
      end)
    end)

    it("obeys priorities, and lets a step read what it played", function()
      with_player({}, function(player, host)
        player:play("guard")
        player:run(0.1)
        player:play("attack")
        player:run(1 + player.wait)
        assert.equal("guard, idle", player:heard())
        player.move = { fire = true }
        player:run(0.3)
        player.move = {}
        assert.equal("attack", player:heard())
        player:run(player.wait)
        host:play(player.id, "death")
        player:run(player.wait)
        player:heard()
        player:play("attack")
        player:run(player.wait, function() assert.equal("death", player:drawn().state) end)
        player:play("idle")
        assert.equal("idle", player:heard())
        player:run(player.wait, function() assert.equal("idle", player:drawn().state) end)
        assert.equal("", player:heard())
      end)
    end)

    it("takes back what the host never played", function()
      with_player({}, function(player, host)
        host:set(player.id, { stunned = true })
        player:play("taunt")
        player:run(player.wait)
        assert.equal("taunt, idle", player:heard())

        host:play(player.id, "death")
        host:set(player.id, { stunned = false })
        player:run(player.wait)
        host:set(player.id, { stunned = true })
        player:play("idle")
        assert.equal("idle", player:drawn().state)
        player:run(player.wait)
        assert.equal("death", player:drawn().state)
      end)
    end)

    it("tells of the host's own one-shots once and in order, among those that it predicts", function()
      with_player({}, function(player, host)
        local expected = {}
        for i = 1, 12 do
          expected[i] = math.random(2) == 1 and "hit" or "taunt"
          host:play(player.id, expected[i])
          player:run(math.random(0, 10) / 60)
          player:play("attack")
          player:run(math.random(1, 20) / 60)
        end
        host:play(player.id, "death")
        expected[13] = "death"
        player:run(player.wait)
        local heard, attacks = player:heard():gsub("idle, ", ""):gsub("attack, ", "")
        assert.same({ table.concat(expected, ", "), 12, "death" }, { heard, attacks, player:drawn().state })
      end)
    end)

    it("follows the rules on the frame of the input, and never flickers back", function()
      with_player({}, function(player)
        local function expect(move, seconds, state)
          player.move = move
          player:run(seconds)
          assert.same({ state, state }, { player:heard(), player:drawn().state })
          player:run(0.3, player:timer({}))
          assert.equal("", player:heard())
        end
        expect({ x = 5 }, 1 / 60, "run")
        player.move = { x = 3.8 } -- within the hysteresis
        player:run(0.3)
        expect({ x = 2 }, 0.12, "walk")
        expect({ x = 2, height = 1 }, 1 / 60, "leap")
        expect({ x = 5 }, 1 / 60, "run")
        expect({}, 0.12, "idle")
        player.client:input("set", { field = "stance", value = "low" })
        assert.equal("crouch", player:heard())
        player:run(player.wait)
        assert.equal("", player:heard())
      end)
    end)

    it("shows a state that a step sets only where the host keeps it", function()
      for options, expected in pairs({
        [{ rules = "nil" }] = "swim",
        [{ more = "override = false" }] = "swim",
        [{}] = "",
        [{ rules = "function() end" }] = "",
      }) do
        with_player(options, function(player)
          player.client:input("set", { field = "animation", value = "swim" })
          assert.equal(expected, player:heard())
          player:run(player.wait, player:timer({}))
          assert.equal("", player:heard())
        end)
      end
    end)

    it("leaves a state that the host's game has set, until that gives it back", function()
      with_player({ more = "override = false" }, function(player, host)
        host:set(player.id, { animation = "walk" })
        player:run(player.wait)
        player.move = { x = 5 }
        player:run(player.wait)
        assert.equal("walk", player:heard())
        player.move = {}
        player:run(player.wait)
        host:play(player.id, "idle")
        player:run(player.wait)
        assert.equal("idle", player:drawn().state)
        player.move = { x = 5 }
        player:run(1 / 60)
        assert.equal("run", player:drawn().state)
      end)
    end)

    it("leaves a function, and rules that test a hidden field, to the host", function()
      for _, rules in ipairs({
        [[function(entity) return entity.speed > 1 and "run" or nil end]],
        [[{ { faster_than = 1, when = { secret = 0 }, state = "run" } }]],
      }) do
        with_player({ rules = rules }, function(player)
          player.move = { x = 5 }
          player:run(2 / 60)
          assert.equal("", player:heard())
          player:run(player.wait)
          assert.equal("run", player:heard():sub(1, 3))
        end)
      end
    end)

    it("goes on through a reload that swaps ids, and then follows the new rules", function()
      with_player({}, function(player, _, scene)
        player.move = { x = 5 }
        player:run(0.1)
        player:play("attack", 0.1)
        local timer = player:timer({})
        player:run(0.05, timer)
        scene:reload(duel.policy({ prediction = prediction, swapped = true, rules = [[{ { state = "swim" } }]] }))
        player:run(5 + player.wait, timer)
        assert.equal("run, attack, swim", player:heard())
      end)
    end)

    if not prediction then return end

    it("animates a predicted spawn before the host has made it", function()
      with_player({}, function(player)
        player.client:input("cast")
        player:listen()
        local bolt, seconds = player.spawned, {}
        assert.same({ "attack", "attack" }, { player:heard(bolt), player:drawn(nil, bolt).state })
        player:run(1.9, player:timer(seconds, nil, bolt))
        between(0.46, 0.52, seconds.attack, "the attack")
        player:run(player.wait)
        assert.equal("run, hit, run", player:heard(bolt))
      end)
    end)

    it("passes between prediction and interpolation with no leap or second event", function()
      with_player({}, function(player, host, scene)
        local other = host:spawn("fighter", { position = { 15, 0, 0 }, stance = "low" })
        local far = host:spawn("fighter", { position = { 99, 0, 0 } })
        player:run(player.wait)
        player:heard(other)
        local timer = player:timer({}, nil, other, far)
        for _, x in ipairs({ 8, -8 }) do
          host:play(other, "attack", { speed = 0.1 })
          player.move = { x = x }
          player:run(1.25, timer)
          player.move = {}
          player:run(4 + player.wait, timer)
          assert.equal("attack, crouch", player:heard(other))
        end

        timer = player:timer({}, nil, nil, far)
        player:play("attack", 0.25)
        player:run(0.05, timer)
        player.client:predict(nil)
        player:run(2 + player.wait, timer)
        assert.equal("attack, idle", player:heard():match("attack.*"))
        host:set(player.id, { stance = "low" })
        scene:run(player.wait)
        assert.equal("crouch", player:heard())
      end)
    end)

    it("plays nothing from another player's guessed steps, but follows its motion", function()
      with_player({}, function(player, host, scene)
        local other = duel.join(scene, "lan", { -5, 0, 0 })
        local function run(seconds)
          player:run(seconds, function() other.client:input("move", other.move) end)
        end
        run(player.wait)
        player:heard(other.id)
        other.move = { fire = true }
        run(0.4)
        other.move = {}
        run(player.wait)
        assert.equal("attack, idle", player:heard(other.id))
        other.move = { x = 2 }
        run(player.wait)
        assert.same({ "walk", "walk" }, { host:get(other.id).animation, player:heard(other.id) })
      end)
    end)
  end)
end

describe("predicted animation", function()
  it("refuses a bad play in the same words on both ends", function()
    local plays =
      { { "fly" }, { "aim", { layer = "lower" } }, { "fly", { layer = "upper" } }, { "hit", { speed = 21 } }, {} }
    local function stepper(errors)
      return function(state, name, _, _, world)
        for i, play in ipairs(name == "cast" and plays or {}) do
          local _, returned, message = pcall(world.play, world, state.id, play[1], play[2])
          errors[i] = message or returned
        end
      end
    end
    local options, on_host, on_client = duel.options({ seeds = 1 }), {}, {}
    options.host.step = stepper(on_host)
    Scene.each_seed(options, function(scene)
      local player = duel.join(scene, "lan")
      player.client:predict(stepper(on_client))
      player:run(0.1)
      player.client:input("cast")
      player:run(0.5)
      assert.matches('no animation state "fly" in layer "upper"', on_host[3])
      assert.equal(#plays, #on_host)
      assert.same(on_host, on_client)
    end)
  end)

  it("runs rules that test an owner's field only for that owner", function()
    local rules =
      [[{ { when = { stamina = 0 }, faster_than = 1, state = "walk" }, { faster_than = 1, state = "run" } }]]
    Scene.each_seed(duel.options({ prediction = duel.TICKED, rules = rules, seeds = 1 }), function(scene, host)
      local watcher, runner = duel.join(scene, "lan"), duel.join(scene, "lan")
      host:set(runner.id, { stamina = 9 })
      runner:run(0.5)
      runner.move = { x = 2 }
      runner:run(1 / 60)
      assert.equal("run", runner:heard())
      runner:run(1)
      assert.equal("run", watcher:heard(runner.id))
    end)
  end)

  it("causes no correction", function()
    Scene.each_seed(duel.options({ prediction = duel.TICKED, seeds = 1 }), function(scene, host)
      local player, steps = duel.join(scene, "lan"), 0
      player.client:predict(function(...)
        steps = steps + 1
        return duel.step(...)
      end, duel.simulate)
      player:run(0.5)
      steps = 0
      player:run(1, function() host:play(player.id, "hit") end)
      assert.equal(60, steps)
    end)
  end)
end)
