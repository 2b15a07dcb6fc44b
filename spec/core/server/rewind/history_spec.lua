local Range = require("spec.support.range")
local tl = require("tidelock")

local TICK = 1 / 60
local SCHEMA = {
  unit = { position = "position", yaw = "angle", spin = "quat", health = "int", name = "string" },
}

describe("the past", function()
  local host, sim

  before_each(function()
    host = assert(tl.host({ schema = SCHEMA, history = true }))
    sim = tl.sim(host)
  end)
  after_each(function() host:close() end)

  local function x_at(id, ticks) return host:get_past(id, ticks * TICK).position[1] end

  it("is what the host had on each tick, while entities come, change and go", function()
    math.randomseed(1)
    local ids, ticks = {}, {}
    for tick = 1, 200 do
      for place = 1, 12 do
        local id, roll = ids[place], math.random(40)
        if not id then
          ids[place] = host:spawn("unit", { name = "born on " .. tick })
        elseif roll == 1 then
          ids[place] = host:despawn(id)
        elseif roll == 2 then
          host:set(id, { name = "renamed on " .. tick, parent = place > 1 and ids[1] or false })
        elseif roll < place * 2 then
          host:set(id, { position = { math.random(), math.random(), 0 }, yaw = math.random(359), health = tick })
        end
      end
      sim:step()
      ticks[tick] = {}
      local age = math.random(0, math.min(30, tick - 1))
      for _, id in pairs(ids) do
        ticks[tick][id] = host:get(id)
        assert.same(ticks[tick - age][id], host:get_past(id, age * TICK))
      end
    end
  end)

  it("blends smooth fields within a tick, the short way round, and holds the others", function()
    local id = host:spawn("unit", { position = { 0, 0, 0 }, yaw = 350, health = 1 })
    sim:step(10)
    host:set(id, { position = { 4, 0, 0 }, yaw = 30, spin = { 0, 0, -1, -1 }, health = 2 })
    sim:step()
    local state = host:get_past(id, TICK / 2)
    assert.near(2, state.position[1], 1e-6)
    assert.near(10, state.yaw, 1e-6)
    assert.near(math.sin(math.pi / 8), state.spin[3], 1e-3)
    assert.equal(1, state.health)
    assert.equal(0, x_at(id, 1.5))
  end)

  it("has nothing between the ends of a teleport or a change of parent", function()
    local mount, jumper, rider = host:spawn("unit", {}), host:spawn("unit", {}), host:spawn("unit", {})
    sim:step(3)
    host:teleport(jumper, { 8, 0, 0 })
    host:set(rider, { parent = mount, position = { 2, 0, 0 } })
    sim:step()
    assert.same({ 0, 0, 8, 2 }, { x_at(jumper, 0.1), x_at(rider, 0.1), x_at(jumper, 0), x_at(rider, 0) })
    assert.is_nil(host:get_past(rider, TICK / 10).parent)
  end)

  it("stops at the cap, and has nothing of an entity before its spawn or after its despawn", function()
    local id = host:spawn("unit", {})
    for tick = 1, 100 do
      host:set(id, { position = { tick, 0, 0 } })
      sim:step()
    end
    assert.same({ 71, 70, 70 }, { x_at(id, 29), x_at(id, 30), x_at(id, math.huge) })
    local young = host:spawn("unit", {})
    assert.is_nil(host:get_past(young, 0))
    host:despawn(id)
    sim:step()
    assert.is_nil(host:get_past(young, TICK))
    assert.is_nil(host:get_past(id, 0.1))
  end)

  it("allocates nothing once it is full, though entities come and go", function()
    local ids = {}
    local function run(ticks)
      for tick = 1, ticks do
        if ids[tick % 50 + 1] then host:despawn(ids[tick % 50 + 1]) end
        ids[tick % 50 + 1] = host:spawn("unit", {})
        for _, id in pairs(ids) do
          host:set(id, { position = { tick, 0, 0 } })
        end
        sim:step()
      end
      return host:stats().allocations
    end
    assert.equal(run(200), run(1000))
  end)

  it("is not kept by a host that has no inputs and did not ask, though the present can be searched", function()
    local plain = assert(tl.host({ schema = SCHEMA }))
    finally(function() plain:close() end)
    local id = plain:spawn("unit", {})
    assert.error_matches(function() plain:get_past(id, 0.1) end, "the host keeps no history")
    assert.same({ id }, Range.ids(plain:overlap({ from = { 0, 0 }, radius = 1 })))
  end)

  it("refuses a time that is not in the past", function()
    local id = host:spawn("unit", {})
    assert.error_matches(function() host:get_past(id, -1) end, "seconds must not be negative")
    assert.error_matches(function() host:get_past(id, 0 / 0) end, "seconds must not be negative")
  end)
end)

describe("the past, when a reload turns it off and on,", function()
  it("is dropped, and then begins afresh", function()
    local range = Range.new({})
    finally(function() range:close() end)
    local id = range.host:spawn("unit", {})
    local function run(ticks)
      range:run(ticks * TICK, function() range.host:set(id, { health = range.host:get(id).health + 1 }) end)
      return range.host:get_past(id, 0.5).health
    end
    assert.equal(30, run(60))
    range:reload(Range.policy("rewind = { max = 0 }"))
    assert.equal(70, run(10))
    range:reload(Range.policy())
    assert.equal(71, run(10))
    assert.equal(110, run(60))
  end)
end)
