local Scene = require("spec.support.scene")
local compat = require("spec.support.compat")

-- Each type with two values that it holds exactly.
local cases = {
  { { type = "bool" }, true, false },
  { { type = "int" }, compat.MAX_INT64, compat.MIN_INT64 },
  { { type = "float" }, -12345.678, 0.001 },
  { { type = "angle" }, 359.9, 0.1 },
  { { type = "vec2" }, { 1.5, -2.25 }, { 0, 1e6 } },
  { { type = "vec3" }, { 1.5, -2.25, 3 }, { -1e6, 0, 0.001 } },
  { { type = "quat" }, { 0.5, -0.5, 0.5, 0.5 }, { 0, 0.6, 0, 0.8 } },
  { { type = "enum", values = { "red", "green", "blue" } }, "blue", "green" },
  { { type = "flags", values = { "wet", "hot", "lit" } }, { wet = true, lit = true }, { hot = true } },
  { { type = "string" }, "héllo", "" },
  { { type = "bytes" }, "\0\255\0", ("\1\2"):rep(900) },
  { { type = "ref" }, 77, 78 },
  { { type = "position" }, { 1.25, -2, 3 }, { -7, 0.01, 0 }, is_alone = true },
  { { type = "position", dimensions = 2 }, { 1.25, -2 }, { -7, 0.01 }, is_alone = true },
  { { type = "animation" }, "walk", "run", is_alone = true },
}

local function assert_round_trip(field, first, second)
  Scene.each_seed({ schema = { thing = { value = field }, target = {} }, seeds = 2 }, function(scene, host)
    host:spawn("target", { id = 77 })
    host:spawn("target", { id = 78 })
    local id, client = host:spawn("thing", { value = first }), scene:connect()
    for _, value in ipairs({ first, second, first }) do
      host:set(id, { value = value })
      scene:run(1.5)
      assert.same(value, client:get(id).value)
      local drawn = client:sample(id).value
      if field.type == "animation" then drawn = drawn.state end
      assert.same(value, drawn)
      scene:assert_mirrored(client, { id, 77, 78 })
    end
  end)
end

describe("a field", function()
  for _, case in ipairs(cases) do
    local field, a, b = compat.unpack(case)
    local name = field.type .. (field.dimensions and " in 2D" or "")
    it(("of type %s reaches a client"):format(name), function() assert_round_trip(field, a, b) end)
    if not case.is_alone then
      it(("of type %s reaches a client in a list and in a map"):format(name), function()
        assert_round_trip({ type = "list", of = field }, { a, b, a }, { b })
        assert_round_trip({ type = "map", of = field }, { x = a, y = b }, { y = a, [""] = b })
      end)
    end
  end

  it("is rounded to its step, and an angle to one turn", function()
    Scene.each_seed({ seeds = 1 }, function(scene, host)
      local id, client = host:spawn("unit", { position = { 1.004, -1.006, 0 }, yaw = -90.4 }), scene:connect()
      scene:run(1)
      assert.same({ id = id, kind = "unit", position = { 1, -1.01, 0 }, yaw = 270, health = 0 }, client:get(id))
    end)
  end)
end)

describe("a position", function()
  for _, is_tolerant in ipairs({ false, true }) do
    it(("keeps its step 10,000 km from zero in %s tier"):format(is_tolerant and "a tolerant" or "an exact"), function()
      Scene.each_seed({ policy = Scene.policy(60, is_tolerant, "{ radius = 50 }") }, function(scene, host, sim)
        local avatar, id = host:spawn("unit", {}), host:spawn("unit", {})
        local client = scene:connect({ avatar = avatar, loss = 0 })
        for _, far in ipairs({ 1e7, -1e7 }) do
          host:teleport(avatar, { far, -far, far })
          host:teleport(id, { far, -far, far })
          local start = sim:now()
          scene:run(2, function(time) host:set(id, { position = { far + time - start, -far, far } }) end, function()
            local elapsed = client:stats().time - start
            if elapsed < 1 then return end
            local miss = math.abs(client:sample(id).position[1] - far - elapsed)
            Scene.assert_between(0, is_tolerant and 0.06 or 0.015, miss, "error far away")
          end)
          local rest = { (far * 100 + 201) / 100, (-far * 100 - 1) / 100, far }
          host:set(id, { position = rest })
          scene:run(1.5)
          assert.same(rest, client:sample(id).position)
          scene:assert_mirrored(client, { avatar, id })
        end
      end)
    end)
  end

  it("in 2D is viewed and drawn with two numbers", function()
    local schema = { dot = { position = { type = "position", dimensions = 2 } } }
    Scene.each_seed({ schema = schema, policy = Scene.policy(60, false, "{ radius = 50 }") }, function(scene, host)
      local avatar, id = host:spawn("dot", { id = 1 }), host:spawn("dot", { id = 2 })
      host:spawn("dot", { position = { 40, 40 } })
      local client = scene:connect({ avatar = avatar })
      scene:run(2, function(time) host:set(id, { position = { 3 * time, -6 * time } }) end)
      local velocity = client:sample(id).velocity
      assert.equal(2, #velocity)
      assert.near(3, velocity[1], 0.01)
      assert.near(-6, velocity[2], 0.01)
      assert.same({ avatar, id }, client:entities())
    end)
  end)
end)

describe("an id", function()
  it("may be any 64 bits, and the host's own avoid those chosen", function()
    Scene.each_seed({}, function(scene, host)
      local ids, client =
        { compat.MAX_INT64, compat.MIN_INT64, -1, compat.int64("9007199254740993"), 1, 2 }, scene:connect()
      for i, id in ipairs(ids) do
        assert.equal(id, host:spawn("unit", { id = id, health = i }))
      end
      ids[7] = host:spawn("unit", {})
      Scene.assert_between(3, 2 ^ 53 - 1, ids[7], "the host's id")
      scene:run(1.5)
      scene:assert_mirrored(client, ids)
    end)
  end)
end)
