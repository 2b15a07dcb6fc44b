-- Shots are judged by what was on the shooter's screen, wherever it stood.
local Range = require("spec.support.range")
local Scene = require("spec.support.scene")
local action = require("spec.core.simulation.support.action")
local voyage = require("spec.support.voyage")

describe("shots at a drawn capsule, over a mobile link,", function()
  for name, options in pairs({
    ["from the ground"] = {},
    ["from a turning ship"] = { aboard = true },
    ["by one who walks on it, at a shipmate"] = { aboard = true, walks = true, target_aboard = true },
  }) do
    it("hit " .. name, function()
      local shots, hits = 0, 0
      for seed = 1, 4 do
        options.seed, options.rate, options.link = seed, seed % 2 == 0 and 60 or 144, nil
        local tally = voyage.shoot(options)
        shots, hits = shots + tally.shots, hits + tally.hits
      end
      Scene.assert_between(390, 410, shots, "the shots")
      Scene.assert_between(0.97, 1, hits / shots, "the share of hits")
    end)

    it("miss " .. name .. " if they are 20 cm wide and no packet is lost", function()
      options.seed, options.rate, options.link = 1, 60, { link = "mobile", loss = 0 }
      local tally = voyage.shoot(options)
      assert.same({ true, 0 }, { tally.shots >= 99, tally.wide_hits })
    end)
  end
end)

describe("a shooter's picture", function()
  local range, host, client

  local function open(policy)
    range = Range.new({
      policy = policy or Range.policy("classify = function(entity) if entity.health == 13 then return false end end"),
      schema = {
        ship = { position = "position", yaw = { type = "angle", orients = true } },
        spy = { position = { type = "position", to = "owner" } },
      },
      bodies = { ship = { box = { 10, 0.2, 1 } } },
    })
    host, client = range.host, range.client
    range.sim:link(client, { loss = 0 })
  end
  after_each(function() range:close() end)

  -- What a shot along x finds, if change() comes just as it is fired.
  local function shoot(change)
    range:run(2)
    if change then change() end
    return Range.ids(
      range:ask(function() return host:raycast({ client = client.id, direction = { 1, 0 }, radius = 0.3 }) end)
    )
  end

  local ways = {
    ["was hidden"] = function(id) host:set(id, { health = 13 }) end,
    ["left the view"] = function(id) host:teleport(id, { 500, 0, 0 }) end,
    ["left the layer"] = function(id) host:set(id, { layer = 3 }) end,
    ["was hidden and shown again"] = function(id)
      host:set(id, { health = 13 })
      range.sim:step(2)
      host:set(id, { health = 1 })
    end,
  }
  for name, hide in pairs(ways) do
    it("has a target that " .. name .. " since", function()
      open()
      local target = host:spawn("unit", { position = { 10, 0, 0 } })
      assert.same({ target }, shoot(function() hide(target) end))
      assert.same(name:find("again") and { target } or {}, shoot())
    end)
  end

  it("has a target that was frozen since, but not one that was frozen then", function()
    open("return { view = { radius = 50 }, tiers = { { keep = true } } }")
    local target = host:spawn("unit", { position = { 45, 0, 0 } })
    assert.same({ target }, shoot(function() host:teleport(range.shooter, { -20, 0, 0 }) end))
    assert.truthy(client:get(target))
    assert.same({}, shoot())
  end)

  it("lacks a target that was shown only after the shot, or that took a hidden one's place", function()
    open()
    local late = host:spawn("unit", { position = { 10, 0, 0 }, health = 13 })
    local gone = host:spawn("unit", { position = { 12, 0, 0 } })
    assert.same(
      {},
      shoot(function()
        host:set(late, { health = 1 })
        host:set(gone, { health = 13 })
        range.sim:step()
        host:set(late, { health = 13 })
        host:despawn(gone)
        range.sim:step(3)
        host:spawn("unit", { position = { 12, 0, 0 }, health = 13 })
      end)
    )
  end)

  it("follows a private position as it was private then", function()
    open()
    local spy = host:spawn("spy", { position = { 10, 0, 0 } })
    assert.same({}, shoot(function() host:set_owner(spy, client.id) end))
    assert.same({ spy }, shoot(function() host:set_owner(spy, nil) end))
  end)

  it("allows for how far a body's facing may be off", function()
    open("return { tiers = { { tolerance = { yaw = 3 } } } }")
    local near = host:spawn("ship", { position = { 20, 0.6, 0 } })
    host:spawn("ship", { position = { 40, 0.7, 0 } })
    assert.same({ near }, shoot())
  end)

  it("starts a query at an offset that turns with the avatar, whose pose the game can read", function()
    open()
    local ship = host:spawn("ship", { position = { 0, 0, -5 }, yaw = 90 })
    host:set(range.shooter, { parent = ship, position = { 2, 0, 5 } })
    local target = host:spawn("unit", { position = { 0, 3, 0 } })
    range:run(2)
    host:set(ship, { yaw = 180 })
    local found = range:ask(
      function()
        return {
          host:overlap({ client = client.id, offset = { 1, 0 }, radius = 0.1 }),
          (host:seen_pose(range.shooter, client.id)),
        }
      end
    )
    assert.same({ target }, Range.ids(found[1]))
    assert.near(2, found[2][2], 1e-9)
    assert.is_nil(host:seen_pose(12345, client.id))
    assert.error_matches(function() host:seen_pose(target, 99) end, "no client has id 99")
  end)

  it("gives a shooter with no avatar no hits, and refuses an offset beside from", function()
    open()
    host:spawn("unit", { position = { 10, 0, 0 } })
    assert.same({}, shoot(function() host:despawn(range.shooter) end))
    local query = { client = client.id, from = { 0, 0 }, offset = { 0, 1 } }
    assert.error_matches(function() host:overlap(query) end, "offset is from the client's avatar")
  end)
end)

describe("a target that the shooter predicts", function()
  it("is found where it was predicted, and so is a rider on it that is drawn in the past", function()
    local judge
    local options = action.options({
      prediction = "kinds = { ship = {} }",
      host = {
        simulate = { ship = function(state, dt) return { position = { state.position[1] + 20 * dt, 5, 0 } } end },
        input = function(_, _, name) return name == "board" and judge() end,
      },
    })
    Scene.each_seed(options, function(scene, host)
      local ship = host:spawn("ship")
      local rider = host:spawn("crate", { parent = ship })
      local client = action.join(scene)
      client:predict(action.step, options.host.simulate)
      local function pace(time) host:set(rider, { position = { 0, 10 * time, 0 } }) end
      scene:run(2, pace, function() client:input("move", {}) end)
      local drawn, found = { client:sample(ship).world_position, client:sample(rider).world_position }, nil
      function judge()
        found = {}
        for index, at in ipairs(drawn) do
          found[index] = (host:overlap({ client = client.id, from = at, radius = 0.01 })[1] or {}).id
        end
        Scene.assert_between(1.5, 9, 20 * host:lag(client.id), "how far the ship has sailed since the drawn tick")
      end
      client:input("board", {})
      scene:run(1, pace)
      assert.same({ ship, rider }, found)
    end)
  end)
end)
