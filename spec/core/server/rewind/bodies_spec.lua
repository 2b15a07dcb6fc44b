local Scene = require("spec.support.scene")
local tl = require("tidelock")

local POSED = { position = "position", yaw = { type = "angle", orients = true } }
local SCHEMA = {
  player = POSED,
  crate = POSED,
  tile = POSED,
  pill = { position = "position", attitude = { type = "quat", orients = true, step = 1e-9 } },
  brick = { position = "position", attitude = { type = "quat", orients = true, step = 1e-9 } },
  spark = { position = "position" },
  rumour = { text = "string" },
}
local BODIES = {
  player = {
    parts = {
      torso = { capsule = { radius = 0.3, height = 1.5 }, offset = { 0, 0, 0.75 } },
      head = { sphere = { radius = 0.2 }, offset = { 0.1, 0, 1.7 } },
    },
  },
  crate = { box = { 8, 2, 2 } },
  tile = { box = { 2, 2 } },
  pill = { capsule = { radius = 0.5, height = 3 } },
  brick = { box = { 1, 2, 3 } },
}

local function assert_near(expected, got)
  for i = 1, 3 do
    assert.near(expected[i], got[i], 1e-6)
  end
end

local function assert_hit(hit, distance, point, normal, part)
  assert.near(distance, hit.distance, 1e-6)
  assert_near(point, hit.point)
  assert_near(normal, hit.normal)
  assert.equal(part, hit.part)
end

describe("a body", function()
  local scene, host
  before_each(function()
    scene = Scene.new({ schema = SCHEMA, policy = "return { view = { radius = 4 } }", host = { bodies = BODIES } })
    host = scene.host
  end)
  after_each(function() scene:close() end)

  local function along_x(y, z, more)
    local ray = more or {}
    ray.from, ray.direction = { 0, y, z }, { 2, 0, 0 }
    return host:raycast(ray)[1]
  end

  it("gives a ray's point, normal and part", function()
    local player = host:spawn("player", { position = { 10, 0, 0 } })
    assert_hit(along_x(0, 1), 9.7, { 9.7, 0, 1 }, { -1, 0, 0 }, "torso")
    assert_hit(along_x(0, 1.7), 9.9, { 9.9, 0, 1.7 }, { -1, 0, 0 }, "head")
    assert_hit(
      host:raycast({ from = { 10.1, 0, 5 }, direction = { 0, 0, -1 } })[1],
      3.1,
      { 10.1, 0, 1.9 },
      { 0, 0, 1 },
      "head"
    )
    assert.same({ player, { 10, 0, 0 } }, { along_x(0, 1).id, along_x(0, 1).position })
    assert.is_nil(along_x(0.31, 1) or along_x(0, 1.91) or along_x(0.25, 0.05) or along_x(0, 1, { range = 9.69 }))
  end)

  it("turns with its entity and with that one's parents", function()
    local crate = host:spawn("crate", { position = { 10, 0, 0 } })
    assert_hit(along_x(0.5, 0), 6, { 6, 0.5, 0 }, { -1, 0, 0 })
    assert.is_nil(along_x(3, 0))
    host:set(
      crate,
      { yaw = 45, parent = host:spawn("tile", { position = { 10, 0, 9 }, yaw = 45 }), position = { 0, 0, -9 } }
    )
    assert_hit(along_x(3, 0), 9, { 9, 3, 0 }, { -1, 0, 0 })
  end)

  it("is met by a thick ray, and by one that starts inside it", function()
    host:spawn("crate", { position = { 10, 0, 0 } })
    assert_hit(along_x(1.3, 0, { radius = 0.5 }), 5.6, { 6, 1, 0 }, { -0.8, 0.6, 0 })
    assert.is_nil(along_x(1.4, 1.4, { radius = 0.5 }))
    assert_hit(host:raycast({ from = { 10, 0.9, 0 }, direction = { 1, 0 } })[1], 0, { 10, 0.9, 0 }, { 0, 1, 0 })
  end)

  it("may be flat", function()
    host:spawn("tile", { position = { 10, 0, 0 }, yaw = 45 })
    assert_hit(along_x(0.5, 0), 10.5 - 2 ^ 0.5, { 10.5 - 2 ^ 0.5, 0.5, 0 }, { -(0.5 ^ 0.5), 0.5 ^ 0.5, 0 })
    assert_hit(host:raycast({ from = { 7, 0, 3 }, direction = { 1, 0, -1 } })[1], 18 ^ 0.5, { 10, 0, 0 }, { 0, 0, 1 })
  end)

  it("overlaps a ball by its surface, though its position is cells away", function()
    for i = 1, 500 do
      host:spawn("spark", { position = { 100 + i, 0, 0 } })
    end
    host:spawn("crate", { position = { 10, 0, 0 } })
    scene.sim:step()
    assert_hit(host:overlap({ from = { 5.9, 0, 0 }, radius = 0.11 })[1], 0.1, { 6, 0, 0 }, { -1, 0, 0 })
    assert.equal(0, host:overlap({ from = { 6.1, 0, 0 } })[1].distance)
    assert.same({}, host:overlap({ from = { 5.9, 0, 0 }, radius = 0.09 }))
  end)

  it("leaves a kind with none a point", function()
    local spark = host:spawn("spark", { position = { 4, 0.25, 0 } })
    assert.is_nil(along_x(0, 0))
    assert.same({ id = spark, kind = "spark", distance = 4, position = { 4, 0.25, 0 } }, along_x(0, 0, { radius = 1 }))
  end)

  it("is met where a march along the ray first comes near it, at any rotation", function()
    local function random() return 2 * math.random() - 1 end
    local met = 0
    for trial = 1, 300 do
      local id =
        host:spawn(trial % 2 == 0 and "pill" or "brick", { attitude = { random(), random(), random(), random() } })
      local from, radius = { 3 * random(), 3 * random(), 3 }, trial % 3 * 0.2
      local to = { 2 * random() - from[1], 2 * random() - from[2], 2 * random() - from[3] }
      local length, along = math.sqrt(to[1] ^ 2 + to[2] ^ 2 + to[3] ^ 2), 0
      repeat
        local at =
          { from[1] + to[1] * along / length, from[2] + to[2] * along / length, from[3] + to[3] * along / length }
        local gap = host:overlap({ from = at, radius = 100 })[1].distance - radius
        along = along + gap
      until gap < 1e-7 or along > 20
      local hit = host:raycast({ from = from, direction = to, radius = radius })[1]
      assert.near(along > 20 and -1 or along, hit and hit.distance or -1, 1e-4)
      met = met + (hit and 1 or 0)
      host:despawn(id)
    end
    Scene.assert_between(50, 250, met, "the rays that met it")
  end)

  it("is named in the error if it is malformed", function()
    local ball = { radius = 1 }
    for cause, bodies in pairs({
      ["bodies: expected a table, got number"] = 1,
      ["bodies: expected names as keys"] = { { sphere = ball } },
      ['bodies: unknown kind "dragon"'] = { dragon = { sphere = ball } },
      ["bodies.rumour: the kind has no position"] = { rumour = { sphere = ball } },
      ["bodies.crate: expected one of sphere, capsule and box"] = { crate = { sphere = ball, box = { 1, 1 } } },
      ['unknown option "cube"'] = { crate = { cube = 1 } },
      ["bodies.crate.sphere: expected a table, got number"] = { crate = { sphere = 1 } },
      ["bodies.crate.capsule: height: expected a number, got nil"] = { crate = { capsule = ball } },
      ["at least twice the radius"] = { crate = { capsule = { radius = 1, height = 1 } } },
      ["bodies.crate: box: expected 2 or 3 numbers"] = { crate = { box = { 1 } } },
      ["bodies.crate: a box's side must be above 0"] = { crate = { box = { 1, -1, 1 } } },
      ["bodies.crate: offset must be within"] = { crate = { sphere = ball, offset = { 0 / 0, 0 } } },
      ["bodies.crate.parts.a: radius must be above 0"] = { crate = { parts = { a = { sphere = { radius = 0 } } } } },
      ["bodies.crate.parts: expected from 1 to 64"] = { crate = { parts = {} } },
      ["each shape and offset goes in a part"] = { crate = { parts = { lid = { sphere = ball } }, sphere = ball } },
    }) do
      assert.error_matches(function() tl.host({ schema = SCHEMA, bodies = bodies }) end, cause, 1, true)
    end
  end)
end)
