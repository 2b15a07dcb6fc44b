local Scene = require("spec.support.scene")
local cast = require("spec.core.server.animation.support.cast")

local FUNCTION = [[function(entity)
  if entity.kind == "actor" and entity.swimming then return "swim" end
  return entity.speed > 5 and "run" or entity.speed > 1 and "walk" or nil
end]]

for form, rules in pairs({ rules = cast.RULES, ["a function"] = FUNCTION }) do
  describe("a mapping by " .. form, function()
    it("follows speed and fields, at a rate that follows speed", function()
      cast.each_seed({ rules = rules }, function(scene, host, client, id)
        cast.move(scene, id, 1.5, 3)
        cast.move(scene, id, 1.5, 9)
        host:set(id, { swimming = true })
        scene.sim:step()
        assert.equal("swim", host:get(id).animation)
        scene:run(1.5)
        host:set(id, { swimming = false })
        scene:run(1.5)
        assert.same({ "walk", "run", "swim", "idle" }, cast.told(client))
        scene.sim:link(client, Scene.CLEAN)
        cast.move(scene, id, 2.5, 9)
        local animation = client:sample(id).animation
        assert.same({ "run", true }, { animation.state, animation.loop })
        assert.near(1.5, animation.rate, 0.02)
        Scene.assert_between(0.2, 0.5, animation.time, "the time in a loop of 1 s")
      end)
    end)

    it("does not flicker at a threshold, nor run for a teleport", function()
      cast.each_seed({ rules = rules }, function(scene, host, client, id)
        host:teleport(id, { 100, 0, 0 })
        scene:run(1)
        cast.move(scene, id, 1, 5.2)
        cast.move(scene, id, 5, function(time) return 5 + 0.3 * math.sin(time * 6) end)
        cast.move(scene, id, 1.5, 4.4)
        assert.same({ "run", "walk" }, cast.told(client))
      end)
    end)

    it("costs nothing at rest", function()
      cast.each_seed({ rules = rules, seeds = 1 }, function(scene, host, _, id)
        cast.move(scene, id, 1, 3)
        scene:run(2)
        local before = host:stats()
        scene:run(3)
        assert.same(
          { before.state_bytes, before.policy_calls },
          { host:stats().state_bytes, host:stats().policy_calls }
        )
      end)
    end)
  end)
end

describe("a mapping function", function()
  it("is asked about a moving entity ten times a second at most", function()
    cast.each_seed({ rules = FUNCTION, seeds = 1 }, function(scene, host, _, id)
      cast.move(scene, id, 1, 2)
      local calls = host:stats().policy_calls
      cast.move(scene, id, 2, function(time) return time / 2 end)
      Scene.assert_between(15, 21, host:stats().policy_calls - calls, "the calls")
    end)
  end)

  it("takes a crowd over several ticks, and leaves none out", function()
    local rules = 'function() for _ = 1, 2000 do end return "swim" end'
    cast.each_seed({ rules = rules, seeds = 1 }, function(scene, host)
      local ids, calls = {}, host:stats().policy_calls
      for index = 1, 500 do
        ids[index] = host:spawn("horse", {})
      end
      scene.sim:step()
      Scene.assert_between(1, 100, host:stats().policy_calls - calls, "the calls of one tick")
      scene:run(2)
      for _, id in ipairs(ids) do
        assert.equal("swim", host:get(id).animation)
      end
    end)
  end)

  for cause, body in pairs({ ['unknown state "swin"'] = 'return "swin"', ["policy.lua"] = "while true do end" }) do
    it("is rolled back when it fails: " .. body, function()
      cast.each_seed({ seeds = 1 }, function(scene, host, client, id)
        scene:reload(cast.policy({ rules = ("function(entity) if entity.swimming then %s end end"):format(body) }))
        scene:run(1)
        host:set(id, { swimming = true })
        scene:run(1)
        assert.equal(1, host:policy_version())
        assert.matches(cause, scene.log[#scene.log], 1, true)
        assert.same({ "swim" }, cast.told(client))
      end)
    end)
  end
end)

describe("the policy's states", function()
  it("may differ by kind", function()
    local kinds = '{ horse = { states = { graze = { loop = true } }, rules = { { state = "graze" } } } }'
    cast.each_seed({ kinds = kinds }, function(scene, host, client, id)
      local horse = host:spawn("horse", {})
      scene:run(1.5)
      assert.same({ "graze", "idle" }, { client:sample(horse).animation.state, client:sample(id).animation.state })
    end)
  end)

  it("reach connected clients on a reload, and keep their names when renumbered", function()
    cast.each_seed({}, function(scene, host, client, id)
      host:play(id, "death")
      scene:run(1)
      scene:reload(cast.policy({ states = "{ death = { id = 99, length = 2 }, wave = { length = 9 } }", rules = "{}" }))
      scene:run(2)
      assert.same({ "death", 2 }, { client:sample(id).animation.state, client:sample(id).animation.time })
      assert.equal("death", cast.told(client)[1])
      host:play(id, "wave")
      scene:run(1)
      assert.same({ "wave", "wave" }, { client:get(id).animation, client:sample(id).animation.state })
      scene:reload("return {}")
      scene:run(1.5)
      assert.same({ "idle", "idle" }, { host:get(id).animation, client:sample(id).animation.state })
    end)
  end)

  it("are set by the game where there are no rules, under any one-shot; an unknown one shows as idle", function()
    cast.each_seed({ rules = "nil", states = "{ sit = { id = 40, loop = true }, nod = { length = 1 } }" }, function(...)
      local scene, host, client, id = ...
      host:play(id, "nod")
      host:set(id, { animation = 40 })
      scene:run(0.5)
      assert.equal("nod", host:get(id).animation)
      scene:run(2)
      assert.same({ "nod", "sit" }, cast.told(client, "idle"))
      host:set(id, { animation = 200 })
      scene:run(1)
      assert.same({ 200, "idle" }, { client:get(id).animation, client:sample(id).animation.state })
    end)
  end)

  for message, section in pairs({
    ['unknown state "wakl" (did you mean "walk"?)'] = '{ rules = { { state = "wakl" } } }',
    ['state "b": id 7 belongs to "a" already'] = "{ states = { a = { id = 7 }, b = { id = 7 } } }",
    ['unknown key "lenght"'] = "{ states = { a = { lenght = 7 } } }",
    ["id must be a number from 0 to 255"] = "{ states = { a = { id = 256 } } }",
    ['"walk" needs a name'] = '{ states = { "walk" } }',
    ["states must be a table"] = "{ states = 0/0 }",
    ["a rule needs its state"] = "{ rules = { { faster_than = 1 } } }",
    ['kind "rock" has no field of type animation'] = "{ kinds = { rock = {} } }",
    ["at most 256 states"] = "{ states = (function(t) for i = 1, 257 do t['s' .. i] = {} end return t end)({}) }",
  }) do
    it("are refused with: " .. message, function()
      cast.each_seed({ seeds = 1 }, function(scene, host)
        scene.folder:write("policy.lua", "return { animation = " .. section .. " }")
        assert.matches(message, tostring(select(2, host:reload())), 1, true)
      end)
    end)
  end
end)

describe("a state that the game sets against the policy's rules", function()
  for way, choose in pairs({
    set = function(host, id) host:set(id, { animation = "swim" }) end,
    spawn = function(host) return host:spawn("actor", { animation = "swim" }) end,
    play = function(host, id) host:play(id, "swim") end,
  }) do
    it("by " .. way .. " is overridden, which is logged once", function()
      cast.each_seed({ seeds = 1 }, function(scene, host, _, id)
        host:set(id, host:get(id))
        host:play(id, "idle")
        scene:run(0.1)
        assert.same({}, scene.log)
        for _ = 1, 3 do
          id = choose(host, id) or id
          scene:run(0.1)
          assert.equal("idle", host:get(id).animation)
        end
        assert.equal(1, #scene.log)
        assert.matches('the rules override a state that the game set for kind "actor"', scene.log[1], 1, true)
        scene:reload(cast.policy({ kinds = "{ actor = { override = false } }" }))
        cast.move(scene, id, 0.5, 2)
        assert.equal("walk", host:get(id).animation)
      end)
    end)
  end
end)
