local Scene = require("spec.support.scene")
local closing = require("spec.support.closing")
local tl = require("tidelock")

local SCHEMA = {
  boat = {
    position = "position",
    yaw = "angle",
    crew = { type = "int", min = 0, max = 99 },
    gold = "int",
    afloat = "bool",
    rig = { type = "enum", values = { "sloop", "yawl" } },
    pose = "animation",
    label = "string",
    tow = "ref",
  },
  buoy = { position = "position" },
}

describe("host:set_columns", function()
  local host, a, b
  before_each(function()
    host = tl.host({ schema = SCHEMA })
    a, b = host:spawn("boat"), host:spawn("boat")
  end)
  after_each(function() host:close() end)

  it("gives each entity its part of each array", function()
    host:set_columns({ b, a }, {
      position = { 1, 2, 3, 4.5, 5, 6 },
      yaw = { 90, -90 },
      crew = { 7, 8.0 },
      afloat = { true, 0 },
      rig = { "yawl", 0 },
      pose = { "run", 1 },
    })
    local function row(id)
      local boat = host:get(id)
      return { boat.position, boat.yaw, boat.crew, boat.afloat, boat.rig, boat.pose }
    end
    assert.same({ { 1, 2, 3 }, 90, 7, true, "yawl", "run" }, row(b))
    assert.same({ { 4.5, 5, 6 }, 270, 8, false, "sloop", "walk" }, row(a))
  end)

  it("takes no ids, no columns, and the largest ids", function()
    host:set_columns({}, { crew = {} })
    host:set_columns({ a }, {})
    local id = host:spawn("boat", { id = rawget(math, "maxinteger") or "9223372036854775807" })
    host:set_columns({ id }, { crew = { 3 } })
    assert.equal(3, host:get(id).crew)
  end)

  it("names a mistake, and then has changed nothing", function()
    local buoy, before = host:spawn("buoy"), { host:get(a), host:get(b) }
    for message, case in pairs({
      ["position: expected 6 numbers, 3 for each id, got 4"] = { position = { 1, 2, 3, 4 } },
      ["position: expected 6 numbers, 3 for each id, got 2"] = { position = { { 1, 2, 3 }, { 4, 5, 6 } } },
      ["crew: expected 2 numbers, 1 for each id, got 3"] = { crew = { 1, 2, 3 } },
      ["crew: expected an array of numbers, got number"] = { crew = 1 },
      ["crew[2]: expected a number, got string"] = { crew = { 1, "2" } },
      ["crew[1]: expected a number, got boolean"] = { crew = { true, 2 } },
      [("crew of entity %s: 100 is out of range"):format(b)] = { crew = { 1, 100 } },
      ["expected an integer, got 1.5"] = { crew = { 1, 1.5 } },
      ["expected a finite number, got NaN"] = { position = { 1, 2, 3, 4, 5, 0 / 0 } },
      ["gold[2] would lose digits"] = { gold = { 1, 2 ^ 53 } },
      ['rig[2]: unknown value "ketch"'] = { rig = { "yawl", "ketch" } },
      ["boat.crow: unknown field"] = { crow = { 1, 2 } },
      ["boat.label: a column needs a numeric field"] = { label = { "a", "b" } },
      ["boat.tow: a column needs a numeric field"] = { tow = { a, b } },
      ["columns are named by their fields"] = { { 1, 2 } },
      ["no entity has id 999"] = { ids = { a, 999 } },
      ["no entity has id 998"] = { ids = { 998, a } },
      ["of another kind than the first"] = { ids = { a, buoy } },
      ["ids[2]: expected an id, got 1.5"] = { ids = { a, 1.5 } },
      ["ids[2]: expected an id, got 2"] = { ids = { a, "2" } },
      ["ids: expected a list"] = { ids = { first = a } },
      ["there are numbers, but no ids"] = { ids = {} },
    }) do
      local ids = case.ids or { a, b }
      case.ids, case.yaw = nil, { 10, 20 }
      assert.error_matches(function() host:set_columns(ids, case) end, message, 1, true)
      assert.same(before, { host:get(a), host:get(b) })
    end
  end)

  it("leaves no garbage", function()
    local ids, columns = { a, b }, { crew = { 1, 2 }, rig = { "yawl", "sloop" } }
    host:set_columns(ids, columns)
    collectgarbage("stop")
    finally(function() collectgarbage("restart") end)
    local before = collectgarbage("count")
    for _ = 1, 1000 do
      host:set_columns(ids, columns)
    end
    assert.is_true(collectgarbage("count") - before < 10)
  end)
end)

local POLICY = [[return { writes = { boat = { fields = { "crew", "gold" } } },
  conflicts = { window = 0.5, priorities = { host = 1 }, kinds = { boat = { fields = { gold = "priority" } } } } }]]

describe("a game that writes by columns", function()
  -- Two clients and the host write the same boats. Returns all that can be seen of it.
  local function play(link, seed, write)
    local scene = closing.later(Scene.new({ schema = SCHEMA, policy = POLICY, seed = seed, host = { history = true } }))
    local host, ids, seen, path = scene.host, {}, {}, scene.folder.path .. "/game.tlr"
    assert(host:record(path))
    for i = 1, 6 do
      ids[i] = host:spawn("boat")
    end
    local clients = { scene.sim:connect({ link = link }), scene.sim:connect({ link = link }) }
    for tick = 1, 400 do
      local first, name = math.random(5), math.random(2) == 1 and "crew" or "gold"
      if tick % 9 == 0 then write(host, { ids[first], ids[first + 1] }, name, { math.random(3), math.random(3) }) end
      write(host, { ids[1] }, "yaw", { tick })
      local client, id = clients[math.random(2)], ids[math.random(6)]
      if tick % 2 == 0 and client:get(id) then client:set(id, { [name] = math.random(9) }) end
      scene.sim:step()
      seen[tick] = { host:get(id), { host:version(id) }, host:decisions(), host:get_past(ids[1], 0.1), client:events() }
    end
    assert(host:stop_recording())
    local recording = closing.later(tl.recording(path))
    local stage = closing.later(tl.host({ schema = SCHEMA }))
    recording:seek(stage, 200)
    return seen, stage:get(ids[1])
  end

  local function by_columns(host, ids, name, values) host:set_columns(ids, { [name] = values }) end
  local function by_set(host, ids, name, values)
    for i, id in ipairs(ids) do
      host:set(id, { [name] = values[i] })
    end
  end

  for _, link in ipairs({ "mobile", "tor" }) do
    it("has the conflicts, the past and the recording of one that calls set, on " .. link, function()
      for seed = 1, 3 do
        local seen, replayed = play(link, seed, by_columns)
        assert.same({ play(link, seed, by_set) }, { seen, replayed })
        local host_kept = 0
        for _, tick in ipairs(seen) do
          for _, decision in ipairs(tick[3]) do
            if not decision.held_by and decision.outcome == "kept" then host_kept = host_kept + 1 end
          end
        end
        assert.is_true(host_kept > 0)
        assert.same({ 200, 194 }, { replayed.yaw, seen[200][4].yaw })
      end
    end)
  end

  it("leaves no claim on an entity that comes after the one that it wrote", function()
    Scene.each_seed({ schema = SCHEMA, policy = POLICY, seeds = 1 }, function(_, host, sim)
      local old = host:spawn("boat")
      host:set_columns({ old }, { gold = { 1 } })
      host:despawn(old)
      sim:step(3)
      local id, client = host:spawn("boat"), sim:connect()
      sim:step(8)
      assert(client:set(id, { gold = 5 }))
      sim:step(8)
      assert.same({ 5, {} }, { host:get(id).gold, host:decisions() })
    end)
  end)
end)
