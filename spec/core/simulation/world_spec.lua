local Scene = require("spec.support.scene")
local action = require("spec.core.simulation.support.action")
local tl = require("tidelock")

-- Runs `body` as a step on a client and then on its host, and returns what it gave on each.
local function on_both(body, prepare)
  local results = {}
  local function step(state, name, _, _, world)
    if name == "throw" then results[#results + 1] = body(world, state) end
  end
  local scene =
    Scene.new(action.options({ host = { step = step, simulate = {} }, prediction = "kinds = { crate = true }" }))
  finally(function() scene:close() end)
  if prepare then prepare(scene.host) end
  local client = action.join(scene)
  client:predict(step)
  scene:run(0.1)
  client:input("throw")
  scene:run(1)
  return results[1], results[#results], scene.host, client
end

describe("a step's world", function()
  it("has the same tick on both ends", function()
    local predicted, actual = on_both(function(world) return world.tick end)
    assert.is_true(predicted > 100)
    assert.equal(predicted, actual)
  end)

  it("finds what is near, in the order of ids, without the stepped entity", function()
    local expected = {}
    local predicted, actual = on_both(
      function(world) return { world:near({ 1, 0 }, 3, "crate"), #world:near({ 1, 0, 0 }, 3) } end,
      function(host)
        for x = -4, 6 do
          local id = host:spawn("crate", { position = { x, 0, 0 } })
          expected[#expected + 1] = math.abs(x - 1) <= 3 and id or nil
        end
        host:spawn("ship", {})
        host:spawn("crate", { layer = 2 })
      end
    )
    table.sort(expected)
    assert.same({ { expected, 8 }, { expected, 8 } }, { predicted, actual })
  end)

  it("gives poses in the world, and keeps them through a change of parent", function()
    local ship, crate
    local predicted, actual, host, client = on_both(function(world)
      world:set_parent(crate, ship)
      return { world:get(crate).position, (world:pose(crate)), world:get(1), world:pose(1) }
    end, function(host)
      ship = host:spawn("ship", { position = { 10, 0, 0 }, yaw = 90 })
      crate = host:spawn("crate", { position = { 10, 4, 0 } })
    end)
    for _, result in ipairs({ predicted, actual }) do
      assert.same({ 2, { 4, 0, 0 } }, { #result, result[1] })
      Scene.assert_between(0, 1e-9, action.distance({ 10, 4, 0 }, result[2]), "the error")
    end
    assert.same({ ship, ship, 0 }, { host:get(crate).parent, client:sample(crate).parent, client:stats().corrections })
  end)

  it("lets a client read an entity that it does not predict, but not change it", function()
    local ship
    local predicted, actual = on_both(function(world)
      world:set(ship, { yaw = 20 })
      return world:get(ship).yaw
    end, function(host) ship = host:spawn("ship", { yaw = 10 }) end)
    assert.same({ 10, 20 }, { predicted, actual })
  end)

  it("refuses a mistake with the same words on both ends", function()
    local mistakes = {
      ["player.wings: unknown field"] = function(world, state) world:set(state.id, { wings = 2 }) end,
      ["its own ancestor"] = function(world, state) world:set(state.id, { parent = state.id }) end,
      ['unknown kind "rocket"'] = function(world) world:spawn("rocket") end,
      ["a step cannot choose an id"] = function(world) world:spawn("crate", { id = 5 }) end,
      ['unknown event "bang"'] = function(world) world:send("bang") end,
      ['unknown option "abuot"'] = function(world) world:send("burst", {}, { abuot = 1 }) end,
      ['unknown option "sped"'] = function(world, state) world:play(state.id, "run", { sped = 1 }) end,
      ["a radius that is not negative"] = function(world) world:near({ 0, 0 }, -1) end,
      ["expected 2 or 3 numbers"] = function(world) world:near({ 0 }, 1) end,
    }
    local predicted, actual = on_both(function(world, state)
      local messages = {}
      for message, mistake in pairs(mistakes) do
        messages[message] = select(2, pcall(mistake, world, state))
      end
      return messages
    end)
    for message in pairs(mistakes) do
      assert.matches(message, predicted[message], nil, true)
      assert.matches(message, actual[message], nil, true)
    end
  end)

  it("survives any value in place of each argument", function()
    local values =
      { false, 0, -1, 0.5, 0 / 0, math.huge, "", "crate", "a\0b", {}, { {} }, { 1, 2 }, { position = 1 }, print }
    local predicted, actual = on_both(function(world, state)
      local sound = {
        get = { state.id },
        pose = { state.id },
        near = { { 0, 0 }, 5, "crate" },
        set = { state.id, { rise = 1 } },
        set_parent = { state.id, false },
        spawn = { "crate", { position = { 1, 2, 3 } } },
        despawn = { world:spawn("crate") },
        play = { state.id, "attack", { speed = 2 } },
        send = { "thrown", { n = 1 }, { about = state.id } },
      }
      local refused = 0
      for name, arguments in pairs(sound) do
        for index = 1, #arguments do
          for _, value in ipairs(values) do
            local given = { arguments[1], arguments[2], arguments[3] }
            given[index] = value
            if not pcall(world[name], world, given[1], given[2], given[3]) then refused = refused + 1 end
          end
        end
      end
      return refused > 150 and world:get(state.id).kind
    end)
    assert.same({ "player", "player" }, { predicted, actual })
  end)

  it("lasts only until the step returns", function()
    local world = on_both(function(world) return world end)
    assert.error_matches(function() world:get(1) end, "lasts only until its step returns")
  end)
end)

describe("simulate", function()
  it("runs on each tick, after inputs and before `tick`, in the order of ids", function()
    local order = {}
    local function note(state) order[#order + 1] = state.id end
    local host = { simulate = { crate = note, ship = note }, tick = function() order[#order + 1] = "tick" end }
    local scene = Scene.new({ schema = action.SCHEMA, host = host })
    finally(function() scene:close() end)
    for _, id in ipairs({ 7, 3, 9, 5 }) do
      scene.host:spawn(id == 9 and "player" or id == 3 and "ship" or "crate", { id = id })
    end
    scene.sim:step()
    scene.host:despawn(5)
    scene.sim:step()
    assert.same({ 3, 5, 7, "tick", 3, 7, "tick" }, order)
  end)

  it("logs changes that the host refuses", function()
    local scene =
      Scene.new({ schema = action.SCHEMA, host = { simulate = { crate = function() return { mass = 1 } end } } })
    finally(function() scene:close() end)
    scene.host:spawn("crate", {})
    scene.sim:step()
    assert.matches("simulate: crate.mass: unknown field", scene.log[1], nil, true)
  end)

  it("is a table of functions by kind", function()
    local function make(simulate) tl.host({ schema = action.SCHEMA, simulate = simulate }) end
    assert.error_matches(function() make({ crat = print }) end, 'simulate: unknown kind "crat"')
    assert.error_matches(function() make({ crate = 1 }) end, "crate must be a kind's name with a function")
    assert.error_matches(function() make(print) end, "a table of functions by kind")
  end)
end)
