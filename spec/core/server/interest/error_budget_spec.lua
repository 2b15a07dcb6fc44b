-- A tolerance bounds a child's error in the world, whatever its parents' own tolerances are.
local Scene = require("spec.support.scene")
local voyage = require("spec.support.voyage")

local NO_LOSS = { link = "mobile", loss = 0 }

local function worst(lengths)
  table.sort(lengths)
  return lengths[#lengths]
end

describe("a rider on a turning ship", function()
  for name, options in pairs({
    ["10 m out"] = {},
    ["10 m out, with a coarse angle"] = { angle_step = 0.25, weaves = true },
    ["100 m out"] = { arm = 100, angle_step = 0.001, weaves = true },
    ["who paces a weaving deck"] = { walks = true, weaves = true },
    ["four levels down"] = { arm = 100, levels = 4, angle_step = 0.001, weaves = true, walks = true },
  }) do
    it(name .. " is always drawn within its tolerance, if no packet is lost", function()
      for seed = 1, 2 do
        options.seed, options.rate, options.seconds, options.link = seed, seed == 1 and 60 or 144, 5, NO_LOSS
        Scene.assert_between(0, voyage.TOLERANCE, worst(voyage.ride(options).errors), "the error")
      end
    end)
  end

  it("is within it on nearly every frame of a mobile link, for a few bytes", function()
    local frames, within = 0, 0
    for seed = 1, 4 do
      local result = voyage.ride({ seed = seed, rate = 60 })
      for _, error in ipairs(result.errors) do
        frames, within = frames + 1, within + (error <= voyage.TOLERANCE and 1 or 0)
      end
      Scene.assert_between(0, 30, result.bytes, "the bytes a second")
    end
    Scene.assert_between(0.97, 1, within / frames, "the share of frames")
  end)

  it("boards and leaves with no jump, if no packet is lost", function()
    for seed = 1, 3 do
      local jumps = voyage.board({ seed = seed, rate = 144, seconds = 6.5, weaves = seed > 1, link = NO_LOSS }).jumps
      assert.is_true(#jumps >= 6)
      Scene.assert_between(0, 2 * voyage.TOLERANCE, worst(jumps), "the jump")
    end
  end)
end)

describe("a parent's narrowed tolerance", function()
  local SCHEMA = {
    ship = { position = "position", yaw = { type = "angle", orients = true, step = 0.01 } },
    plane = { position = "position", attitude = { type = "quat", orients = true, step = 1e-6 } },
    turret = { yaw = { type = "angle", orients = true, step = 0.01 } },
    cart = { position = "position", yaw = "angle" },
    thing = { position = "position", hidden = "bool" },
    secret = { position = { type = "position", to = "owner" } },
  }
  local POLICY = [[return {
    tiers = { { kind = "turret", rate = 2, tolerance = { angle = 20 } },
              { tolerance = { position = 0.05, angle = 3, quat = 20 } } },
    classify = function(entity, viewer, client) if entity.hidden and client.role ~= "admin" then return false end end,
  }]]

  local function wander(time)
    return { position = { 6 * math.sin(time), 4 * math.cos(1.3 * time), 0 }, yaw = 90 * math.sin(0.7 * time) }
  end

  -- What a player is sent of a wandering parent, once load(host, parent) has given it children. That may return a
  -- function for each tick. An admin watches too.
  local function watch(kind, load)
    local scene, packets = Scene.new({ schema = SCHEMA, policy = POLICY }), {}
    local parent = scene.host:spawn(kind, { id = 1 })
    local change = load(scene.host, parent)
    local client = scene:connect({ tap = function(datagram) table.insert(packets, datagram) end })
    scene:connect({ role = "admin" })
    local function move(time)
      scene.host:set(parent, wander(time))
      if change then change(time) end
    end
    scene:run(2, move)
    local before = client:stats().state_bytes
    scene:run(20, move)
    local bytes = client:stats().state_bytes - before
    scene:close()
    return bytes, table.concat(packets)
  end

  local function pacer(kind, fields)
    return function(host, parent)
      fields.id, fields.parent = 2, parent
      host:spawn(kind, fields)
      return function(time)
        if time % 2 < 1 then host:set(2, { position = { 50 * math.sin(time), 0, 0 } }) end
      end
    end
  end

  it("leaves no trace of a hidden child in a client's packets", function()
    local _, alone = watch("ship", function() end)
    assert.is_true(alone == select(2, watch("ship", pacer("thing", { hidden = true }))))
    assert.is_true(watch("ship", pacer("thing", {})) > 2 * watch("ship", function() end))
  end)

  it("leaves no trace of a child's private position", function()
    local _, still = watch("ship", function(host, parent) host:spawn("secret", { id = 2, parent = parent }) end)
    assert.is_true(still == select(2, watch("ship", pacer("secret", {}))))
  end)

  it("costs little for a sword, and nothing if the parent does not orient", function()
    for kind, most in pairs({ cart = 1.01, ship = 1.5 }) do
      local function sword(is_held)
        return function(host, parent) host:spawn("thing", { position = { 0.5, 0, 0 }, parent = is_held and parent }) end
      end
      Scene.assert_between(0.99, most, watch(kind, sword(true)) / watch(kind, sword(false)), kind .. "'s bytes")
    end
  end)

  it("widens again once the rider has gone", function()
    local function rider(host, parent)
      local id = host:spawn("thing", { position = { 100, 0, 0 }, parent = parent })
      return function(time)
        if time > 0.5 and host:get(id) then host:despawn(id) end
      end
    end
    Scene.assert_between(0.9, 1.1, watch("ship", rider) / watch("ship", function() end), "the bytes")
  end)

  it("holds under a quaternion and a slow parent with no position, as the arm grows", function()
    Scene.each_seed({ schema = SCHEMA, policy = POLICY, seeds = 2, host = { history = true } }, function(scene, host)
      local plane = host:spawn("plane")
      local turret = host:spawn("turret", { parent = plane })
      local tip = host:spawn("thing", { parent = turret })
      local client = scene:connect(Scene.CLEAN)
      local function change(time)
        host:set(plane, { attitude = { math.sin(time), 0.3 * math.sin(2 * time), 0, 2 } })
        host:set(turret, { yaw = wander(time).yaw })
        host:set(tip, { position = { 10 * math.max(time - 3, 0), 0, 0 } })
      end
      scene:run(2, change)
      scene:run(6, change, function()
        local drawn, truth =
          client:sample(tip).world_position, host:world_pose(tip, scene.sim:now() - client:stats().time)
        local squared = (drawn[1] - truth[1]) ^ 2 + (drawn[2] - truth[2]) ^ 2 + (drawn[3] - truth[3]) ^ 2
        Scene.assert_between(0, 0.05, math.sqrt(squared), "the error")
      end)
    end)
  end)
end)
