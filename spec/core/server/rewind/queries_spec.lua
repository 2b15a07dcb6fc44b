local Range = require("spec.support.range")

describe("a query", function()
  local range, host

  before_each(function()
    range = Range.new({
      policy = Range.policy("classify = function(entity) if entity.health == 13 then return false end end"),
    })
    host = range.host
  end)
  after_each(function() range:close() end)

  local function unit(x, y, more)
    local fields = more or {}
    fields.position = { x, y, 0 }
    return host:spawn("unit", fields)
  end

  local function along_x(more)
    local ray = { from = { 0, 0, 0 }, direction = { 7, 0, 0 }, radius = 0.5 }
    for name, value in pairs(more or {}) do
      ray[name] = value
    end
    return host:raycast(ray)
  end

  local function for_client(more)
    more = more or {}
    range:run(2)
    more.client = range.client.id
    return Range.ids(range:ask(function() return along_x(more) end))
  end

  it("gives what lies near a ray now, nearest first", function()
    local far, near, crate = unit(9, 0.5), unit(4, -0.25), host:spawn("crate", { position = { 6, 0, 0 } })
    unit(5, 0.51)
    unit(-3, 0)
    host:spawn("rumour", {})
    assert.same({ range.shooter, near, crate, far }, Range.ids(along_x()))
    assert.same({ id = near, kind = "unit", distance = 4, position = { 4, -0.25, 0 } }, along_x()[2])
    assert.same({ range.shooter, near, crate }, Range.ids(along_x({ range = 8 })))
    assert.same({ crate }, Range.ids(along_x({ kind = "crate" })))
  end)

  it("gives what lies within a radius, with children where they are in the world", function()
    local mount = unit(23, 4)
    local rider = unit(-3, -2, { parent = mount })
    unit(20, 5.01)
    assert.same({
      { id = rider, kind = "unit", distance = 2, position = { 20, 2, 0 } },
      { id = mount, kind = "unit", distance = 5, position = { 23, 4, 0 } },
    }, host:overlap({ from = { 20, 0 }, radius = 5 }))
  end)

  it("for a client leaves out its avatar, what is hidden from it and what is out of its view", function()
    local seen = unit(10, 0)
    unit(5, 0, { health = 13 })
    unit(150, 0)
    assert.same({ seen }, for_client())
    assert.equal(4, #along_x())
  end)

  it("for a client that has sent no input looks at the present", function()
    local target = unit(10, 5)
    range:run(2)
    host:set(target, { position = { 10, 0, 0 } })
    assert.same({ target }, Range.ids(along_x({ client = range.client.id })))
    assert.equal(0, host:lag(range.client.id))
  end)

  it("is widened by the tolerance of each target's tier, and no more for one at rest", function()
    local near, far = unit(10, 0.54), unit(60, 0.99)
    unit(11, 0.56)
    unit(61, 1.01)
    assert.same({ near, far }, for_client())
  end)

  it("keeps to one layer", function()
    local upstairs, downstairs = unit(5, 0, { layer = 2 }), unit(6, 0)
    assert.same({ upstairs }, Range.ids(along_x({ layer = 2 })))
    host:set(range.shooter, { layer = 2 })
    assert.same({ downstairs }, Range.ids(along_x()))
    range:run(1)
    host:set_viewpoints(range.client.id, { { 0, 0, 0 } })
    assert.same({ upstairs }, for_client())
    assert.same({ downstairs }, for_client({ layer = 0 }))
  end)

  it("names a bad argument", function()
    for cause, more in pairs({
      ["from: expected 2 or 3 numbers"] = { from = { 1, "2" } },
      ["from must be finite"] = { from = { 0 / 0, 0 } },
      ["direction: expected 2 or 3 numbers"] = { direction = 90 },
      ["direction must be finite and not zero"] = { direction = { 0, 0, 0 } },
      ["radius must be from 0"] = { radius = -1 },
      ["radius must be finite"] = { radius = math.huge },
      ["range must be above 0"] = { range = 0 },
      ['unknown kind "dragon"'] = { kind = "dragon" },
      ["no client has id 99"] = { client = 99 },
      ["layer must be a whole number"] = { layer = 0.5 },
      ['unknown option "width"'] = { width = 1 },
    }) do
      assert.error_matches(function() along_x(more) end, cause, 1, true)
    end
    assert.error_matches(function() host:overlap({ radius = 1 }) end, "from: expected 2 or 3 numbers")
    assert.error_matches(function() host:overlap() end, "host:overlap: expected a table")
    assert.error_matches(function() host:lag(99) end, "no client has id 99")
  end)
end)
