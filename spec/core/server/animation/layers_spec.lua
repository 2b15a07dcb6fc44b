local Scene = require("spec.support.scene")
local cast = require("spec.core.server.animation.support.cast")
local soldier = require("spec.core.server.animation.support.soldier")
local tl = require("tidelock")

local function states(client, id) return { client:sample(id).animation.state, client:sample(id).upper.state } end

describe("animation layers", function()
  for _, link in ipairs(soldier.LINKS) do
    it("each play their one-shots once and in order, in a 5 Hz tier on " .. link, function()
      soldier.each_seed({ link = link, rate = 5 }, function(scene, host, client, id)
        local played = { animation = {}, upper = {} }
        for _ = 1, 100 do
          local state = ({ "roll", "reload", "fire" })[math.random(3)]
          local layer = state == "roll" and "animation" or "upper"
          assert.is_true(host:play(id, state, { layer = layer, speed = math.random(2, 6) / 2 }))
          table.insert(played[layer], state)
          scene:run(math.random(0, 8) / 60)
        end
        scene:run(12)
        assert.same(played, soldier.told(client, "idle"))
        assert.same({ "idle", "idle" }, states(client, id))
      end)
    end)

    it("follow their own rules, also after a reload, on " .. link, function()
      soldier.each_seed({ link = link }, function(scene, host, client, id)
        host:set(id, { aiming = true })
        cast.move(scene, id, 3, 2)
        assert.same({ animation = { "walk" }, upper = { "aim" } }, soldier.told(client))
        scene:reload(
          soldier.policy({ upper = '{ states = { sway = { loop = true } }, rules = { { state = "sway" } } }' })
        )
        cast.move(scene, id, 4, 2)
        assert.same({ "walk", "sway" }, states(client, id))
        assert.same({ upper = { "sway" } }, soldier.told(client, "idle"))
        assert.same({ "walk", "sway" }, { client:get(id).animation, client:get(id).upper })
      end)
    end)
  end

  it("take the top-level states, but not the rules, if the policy does not name them", function()
    soldier.each_seed({ upper = "nil" }, function(scene, host, client, id)
      cast.move(scene, id, 1, 2)
      assert.same({ "walk", "idle" }, states(client, id))
      host:play(id, "roll", { layer = "upper" })
      cast.move(scene, id, 1, 2)
      assert.same({ "walk", "roll" }, states(client, id))
    end)
  end)

  it("take each key from the most particular place", function()
    local kinds = [[{ soldier = { rules = { { state = "walk" } }, override = false,
      layers = { upper = { rules = { { state = "aim" } } } } } }]]
    soldier.each_seed({ kinds = kinds }, function(scene, host, client, id)
      assert.same({ "walk", "aim" }, states(client, id))
      host:set(id, { upper = "idle" })
      scene:run(1)
      assert.same({ "walk", "idle" }, states(client, id))
    end)
  end)

  for way, choose in pairs({
    set = function(host, id) host:set(id, { upper = "aim" }) end,
    columns = function(host, id) host:set_columns({ id }, { upper = { "aim" } }) end,
    play = function(host, id) host:play(id, "aim", { layer = "upper" }) end,
  }) do
    it("leave the rules of the others in force when the game takes one over by " .. way, function()
      soldier.each_seed({ kinds = "{ soldier = { override = false } }" }, function(scene, host, client, id)
        choose(host, id)
        cast.move(scene, id, 1, 2)
        assert.same({ "walk", "aim" }, states(client, id))
        scene:reload(soldier.policy({}))
        choose(host, id)
        scene:run(1)
        assert.same({ "idle", "idle" }, states(client, id))
      end)
    end)
  end

  it("are named when their rules override the game", function()
    soldier.each_seed({}, function(scene, host, _, id)
      host:set(id, { upper = "aim" })
      scene:run(0.1)
      assert.matches('the game set for kind "soldier", layer "upper"', scene.log[1], 1, true)
    end)
  end)

  for form, rules in pairs({
    list = '{ { when = { upper = "aim" }, state = "walk" } }',
    ["function"] = 'function(entity) return entity.upper == "aim" and "walk" or nil end',
  }) do
    it("may test one another in a " .. form, function()
      local upper = soldier.UPPER:gsub("rules = .*,", 'rules = function(e) return e.aiming and "aim" or nil end')
      soldier.each_seed({ rules = rules, upper = upper }, function(scene, host, _, id)
        for _, expected in ipairs({ { "walk", "aim" }, { "idle", "idle" } }) do
          host:set(id, { aiming = expected[2] == "aim" })
          scene.sim:step(2)
          assert.same(expected, { host:get(id).animation, host:get(id).upper })
        end
      end)
    end)
  end

  it('have the field named "animation" as the main one, or else the first by name', function()
    local schema =
      { a = { aim = "animation", animation = "animation" }, b = { body = "animation", face = "animation" } }
    local policy = 'return { animation = { rules = { { state = "swim" } } } }'
    Scene.each_seed({ schema = schema, policy = policy, seeds = 1 }, function(scene, host)
      local a, b, client = host:spawn("a", {}), host:spawn("b", {}), scene:connect(Scene.CLEAN)
      scene:run(1)
      assert.same({ "idle", "swim" }, { client:get(a).aim, client:get(a).animation })
      assert.same({ "swim", "idle" }, { client:get(b).body, client:get(b).face })
      host:play(a, "hit")
      host:play(b, "cast")
      scene:run(0.5)
      assert.same({ animation = { "hit", "swim" }, body = { "cast" } }, soldier.told(client))
      scene:reload("return { animation = { layers = { face = {}, aim = {} } } }")
      assert.not_matches("warning", table.concat(scene.log))
      scene:reload("return { animation = { layers = { body = {} } } }")
      assert.matches('the main layer of kind "b" is "body", not "face"', table.concat(scene.log), 1, true)
    end)
  end)

  it("are at most eight in a kind", function()
    local kind = {}
    for number = 1, 8 do
      kind["layer" .. number] = "animation"
    end
    Scene.each_seed({ schema = { octopus = kind }, seeds = 1 }, function(scene, host)
      local id, client = host:spawn("octopus", { layer7 = "run" }), scene:connect(Scene.CLEAN)
      host:play(id, "death", { layer = "layer8" })
      scene:run(1)
      local sample = client:sample(id)
      assert.same({ "idle", "run", "death" }, { sample.layer1.state, sample.layer7.state, sample.layer8.state })
    end)
    kind.layer9 = "animation"
    assert.error_matches(function() assert(tl.host({ schema = { octopus = kind } })) end, "at most 8 animations")
  end)

  it("refuse a play of a layer or a state that is not there", function()
    soldier.each_seed({}, function(_, host, _, id)
      assert.error_matches(function() host:play(id, "fire", { layer = "uper" }) end, 'no animation layer "uper"')
      assert.error_matches(function() host:play(id, "fire", { layer = "aiming" }) end, 'no animation layer "aiming"')
      assert.error_matches(function() host:play(id, "fire") end, 'no animation state "fire" in layer "animation"')
      assert.error_matches(function() host:play(id, "fire", { layr = "upper" }) end, "layr")
    end)
  end)

  for message, section in pairs({
    ['unknown animation field "uper" (did you mean "upper"?)'] = "{ layers = { uper = {} } }",
    ['unknown animation field "aiming"'] = "{ kinds = { soldier = { layers = { aiming = {} } } } }",
    ['unknown key "kinds"'] = "{ layers = { upper = { kinds = {} } } }",
    ['unknown key "layers"'] = "{ layers = { upper = { layers = {} } } }",
    ["upper must be a table"] = "{ layers = { upper = 3 } }",
    ['unknown state "walk"'] = '{ layers = { upper = { states = {}, rules = { { state = "walk" } } } } }',
    ["aimng"] = "{ layers = { upper = { rules = function(entity) return entity.aimng and 'run' or nil end } } }",
  }) do
    it("are refused with: " .. message, function()
      soldier.each_seed({}, function(scene, host)
        scene.folder:write("policy.lua", "return { animation = " .. section .. " }")
        assert.matches(message, tostring(select(2, host:reload())), 1, true)
      end)
    end)
  end
end)

describe("a private layer", function()
  local schema = {
    spy = {
      position = "position",
      team = { type = "int", team = true },
      animation = "animation",
      hands = { type = "animation", to = "owner" },
      signal = { type = "animation", to = "team" },
      mood = { type = "animation", to = "host" },
    },
  }
  local policy = 'return { tiers = { { rate = 20 } }, animation = { rules = { { faster_than = 1, state = "run" } } } }'

  -- Calls body(scene, id, clients, heard), with the spy's owner, a teammate and a stranger.
  local function play(seed, link, body)
    local scene, clients, heard = Scene.new({ schema = schema, policy = policy, seed = seed }), {}, { {}, {}, {} }
    local ids = {}
    for index, team in ipairs({ 1, 1, 2 }) do
      ids[index] = scene.host:spawn("spy", { team = team })
      local function tap(bytes) table.insert(heard[index], bytes) end
      clients[index] = scene.sim:connect({ link = link, avatar = ids[index], tap = tap })
    end
    scene:run(5)
    body(scene, ids[1], clients)
    local result = heard
    heard = { {}, {}, {} }
    scene:close()
    return result
  end

  for _, link in ipairs(soldier.LINKS) do
    it("reaches only its audience, on " .. link, function()
      for seed = 1, 3 do
        play(seed, link, function(scene, id, clients)
          for layer, state in pairs({ animation = "jump", hands = "use", signal = "cast", mood = "hit" }) do
            scene.host:play(id, state, { layer = layer, speed = 0.5 })
          end
          scene:run(6)
          assert.same(
            { animation = { "jump" }, hands = { "use" }, signal = { "cast" } },
            soldier.told(clients[1], "idle")
          )
          assert.same({ animation = { "jump" }, signal = { "cast" } }, soldier.told(clients[2], "idle"))
          assert.same({ animation = { "jump" } }, soldier.told(clients[3], "idle"))
          local sample = clients[2]:sample(id)
          assert.same({ "idle", "idle" }, { sample.animation.state, sample.signal.state, sample.hands, sample.mood })
        end)
      end
    end)

    it("changes no bit of the others' packets, on " .. link, function()
      local function packets(seed, layers)
        return play(seed, link, function(scene, id)
          local tick = 0
          scene:run(6, function(time)
            tick = tick + 1
            if time % 2 < 1 then scene.host:set(id, { position = { 2 * time, 0, 0 } }) end
            if tick % 100 == 0 then scene.host:play(id, "attack", { speed = 2 }) end
            for _, layer in ipairs(tick % 7 == 0 and layers or {}) do
              scene.host:play(id, tick % 3 == 0 and "cast" or nil, { layer = layer, speed = tick % 4 })
            end
          end)
        end)
      end
      for seed = 1, 3 do
        local quiet, hands, all = packets(seed, {}), packets(seed, { "hands" }), packets(seed, { "signal", "mood" })
        assert.is_true(#quiet[3] > 60)
        assert.not_same(quiet[1], hands[1])
        assert.same({ quiet[2], quiet[3] }, { hands[2], hands[3] })
        assert.not_same(quiet[2], all[2])
        assert.same(quiet[3], all[3])
      end
    end)
  end
end)
