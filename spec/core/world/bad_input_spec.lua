local Scene = require("spec.support.scene")
local compat = require("spec.support.compat")
local tl = require("tidelock")

local schema = {
  unit = {
    position = "position",
    facing = "quat",
    health = { type = "int", min = 0, max = 100 },
    speed = "float",
    alive = "bool",
    name = { type = "string", max = 8 },
    color = { type = "enum", values = { "red", "blue" } },
    pet = "ref",
    items = { type = "list", of = "int" },
    stats = { type = "map", of = "float" },
  },
  match = { score = "int" },
}

local function assert_refused(words, action, ...)
  local ok, message = pcall(action, ...)
  assert.is_false(ok)
  for _, word in ipairs(words) do
    assert.matches(word, message, 1, true)
  end
end

describe("bad input", function()
  local scene, host, id
  before_each(function()
    scene = Scene.new({ schema = schema })
    host = scene.host
    id = host:spawn("unit", { health = 50 })
  end)
  after_each(function() scene:close() end)

  -- The fields, then what the message must say.
  for _, case in ipairs({
    { { helth = 1 }, "unit.helth", "unknown field" },
    { { health = "full" }, "unit.health", "expected an integer, got a string" },
    { { health = 1.5 }, "unit.health", "1.5" },
    { { health = 101 }, "unit.health", "101 is out of range (0 to 100)" },
    { { speed = 0 / 0 }, "unit.speed", "NaN" },
    { { speed = math.huge }, "unit.speed", "infinity" },
    { { position = { 0, 0 / 0, 0 } }, "unit.position", "NaN" },
    { { position = { 1e300, 0, 0 } }, "unit.position", "out of range" },
    { { position = { 1 } }, "unit.position", "expected 3 numbers, got 1" },
    { { facing = { 0, 0, 0, 0 } }, "unit.facing", "no rotation" },
    { { name = "far too long" }, "unit.name", "over the limit of 8" },
    { { name = print }, "name", "function" },
    { { color = "green" }, "unit.color", 'unknown value "green"' },
    { { pet = 999 }, "unit.pet", "999" },
    { { parent = 999 }, "unit.parent", "999" },
    { { items = { 1, "two" } }, "unit.items", "item 2" },
    { { stats = { luck = 0 / 0 } }, "unit.stats", 'key "luck"', "NaN" },
    { { stats = { 1, 2 } }, "unit.stats", "string keys" },
    { { kind = "match" }, "unit.kind", "cannot change" },
  }) do
    local fields, words = case[1], { compat.unpack(case, 2) }
    it(("is named and changes nothing: %s"):format(table.concat(words, ", ")), function()
      local before = host:get(id)
      fields.alive = true
      assert_refused(words, host.set, host, id, fields)
      assert_refused(words, host.spawn, host, "unit", fields)
      assert.same(before, host:get(id))
      local client = scene:connect()
      scene:run(1)
      scene:assert_mirrored(client, { id })
    end)
  end

  it("names an unknown kind, and an id in use", function()
    assert_refused({ 'unknown kind "dragon"' }, host.spawn, host, "dragon", {})
    assert_refused({ id .. " is in use" }, host.spawn, host, "unit", { id = id })
  end)

  it("names a stale id, even after its place is taken", function()
    host:spawn("unit", { id = 4242 })
    host:despawn(4242)
    scene:run(0.1)
    local heir = host:spawn("unit", { health = 3 })
    assert_refused({ "4242" }, host.set, host, 4242, { health = 1 })
    assert_refused({ "4242" }, host.teleport, host, 4242, { 0, 0, 0 })
    assert_refused({ "4242" }, host.despawn, host, 4242)
    assert_refused({ "4242" }, host.set_owner, host, 4242, nil)
    assert.is_nil(host:get(4242))
    assert.equal(3, host:get(heir).health)
  end)

  it("refuses a loop of parents, and a teleport with no position", function()
    local child = host:spawn("unit", { parent = id })
    assert_refused({ "its own ancestor" }, host.set, host, id, { parent = child })
    assert_refused({ '"match" has no position' }, host.teleport, host, host:spawn("match", {}), { 0, 0, 0 })
  end)

  it("in a schema names the field", function()
    for _, case in ipairs({
      { { size = "huge" }, "unit.size", 'unknown type "huge"' },
      { { owner = "int" }, "unit.owner", "reserved" },
      { { size = { type = "float", step = 0 } }, "unit.size", "step" },
      { { size = { type = "int", min = 2, max = 1 } }, "unit.size", "min 2" },
      { { size = { type = "int", to = "friends" } }, "unit.size", '"friends"' },
      { { size = "list" }, "unit.size", "of =" },
    }) do
      assert_refused({ compat.unpack(case, 2) }, tl.host, { schema = { unit = case[1] } })
    end
  end)
end)
