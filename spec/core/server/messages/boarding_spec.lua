local Scene = require("spec.support.scene")
local frames = require("spec.support.frames")
local game = require("spec.support.game")

local SCHEMA = { unit = { position = "position", name = "string", seat = "int" } }

-- Every unit keeps its y in the world for life, and walks along x.
local function step(state, name, fields, dt)
  if name == "board" then return { parent = state.seat, position = { state.position[1], -100, 0 } } end
  return { position = { state.position[1] + fields.x * 3 * dt, state.position[2], 0 } }
end

local function with_avatar(body)
  Scene.each_seed({
    schema = SCHEMA,
    policy = 'return { writes = { unit = { fields = { "position" } } } }',
    seeds = 3,
    host = { step = step, inputs = { move = { x = "float" }, board = {} } },
  }, function(scene, host)
    local client, avatar = game.join(scene)
    host:set_owner(avatar, client.id)
    scene:run(0.5)
    body(scene, host, client, avatar)
  end)
end

local function world_of(host, id)
  local x, y = 0, 0
  while id do
    local state = host:get(id)
    x, y, id = x + state.position[1], y + state.position[2], state.parent
  end
  return x, y
end

local function board(host, rider, vehicle)
  local x, y = world_of(host, rider)
  local origin_x, origin_y = world_of(host, vehicle)
  host:set(rider, { parent = vehicle or false, position = { x - origin_x, y - origin_y, 0 } })
end

-- A function for each frame, which holds the entity to its y, and to moves along x of no more than `most`.
local function watcher(client, id, most)
  local last = client:sample(id).world_position[1]
  return function()
    local drawn = client:sample(id)
    local origin = drawn.parent and client:sample(drawn.parent).world_position[2] or 0
    Scene.assert_between(-0.011, 0.011, drawn.world_position[2], "the drawn y")
    Scene.assert_between(-0.011, 0.011, origin + drawn.position[2], "the y by way of the parent")
    Scene.assert_between(-most, most, drawn.world_position[1] - last, "a frame's move")
    last = drawn.world_position[1]
  end
end

-- Boards vehicles that were spawned on that very tick, and leaves them or has them despawn.
local function change_vehicles(host, avatar)
  local vehicle
  return function()
    if math.random() > 0.04 then return end
    local old = vehicle
    vehicle = math.random() < 0.7
        and host:spawn("unit", { position = { math.random(-99, 99), math.random(10, 99), 0 } })
      or nil
    if vehicle or math.random() < 0.5 then board(host, avatar, vehicle) end
    if old then host:despawn(old) end
  end
end

describe("a predicted avatar", function()
  it("walks on without a jump while it changes vehicles", function()
    with_avatar(function(scene, host, client, avatar)
      client:predict(step)
      local change = change_vehicles(host, avatar)
      local function tick()
        client:input("move", { x = 1 })
        change()
      end
      frames.run(scene, 6, { rate = 144, tick = tick, draw = watcher(client, avatar, 0.04) })
      scene:run(2)
      assert.near(world_of(host, avatar), client:sample(avatar).world_position[1], 1e-6)
    end)
  end)

  it("walks on while its new parent has yet to come", function()
    with_avatar(function(scene, host, client, avatar)
      client:predict(step)
      scene:reload("return { throttle = { budget = 4000 } }")
      local vehicles = {}
      for i = 1, 400 do
        vehicles[i] = host:spawn("unit", { position = { i, 50, 0 } })
      end
      board(host, avatar, vehicles[400])
      frames.run(
        scene,
        4,
        { rate = 144, tick = function() client:input("move", { x = 1 }) end, draw = watcher(client, avatar, 0.04) }
      )
      assert.equal(vehicles[400], client:sample(avatar).parent)
      assert.near(12, client:sample(avatar).world_position[1], 0.1)
    end)
  end)

  it("boards and leaves a train that is drawn further behind than the snap distance", function()
    with_avatar(function(scene, host, client, avatar)
      client:predict(step)
      local train, x = host:spawn("unit", { position = { 0, 7, 0 } }), 0
      local function drive()
        x = x + 0.5
        host:set(train, { position = { x, 7, 0 } })
      end
      scene:run(1, drive)
      local watch = watcher(client, avatar, 1.6)
      for _, vehicle in ipairs({ train, false }) do
        board(host, avatar, vehicle)
        scene:run(2, drive, watch)
        assert.equal(vehicle or nil, client:sample(avatar).parent)
      end
    end)
  end)

  it("snaps to a seat that is far away", function()
    with_avatar(function(scene, host, client, avatar)
      client:predict(step)
      host:set(avatar, { parent = host:spawn("unit", { position = { 30, 0, 0 } }) })
      local seen = {}
      scene:run(1, nil, function() seen[client:sample(avatar).world_position[1]] = true end)
      assert.same({ [0] = true, [30] = true }, seen)
    end)
  end)

  it("boards at once when its step gives it a parent", function()
    with_avatar(function(scene, host, client, avatar)
      client:predict(step)
      local vehicle = host:spawn("unit", { position = { 0, 100, 0 } })
      host:set(avatar, { seat = vehicle })
      scene:run(1)
      client:input("board")
      assert.equal(vehicle, client:sample(avatar).parent)
      scene:run(1, nil, watcher(client, avatar, 0))
      assert.same({ vehicle, 0 }, { host:get(avatar).parent, client:stats().corrections })
    end)
  end)
end)

describe("an entity that its client writes", function()
  for _, read in ipairs({ "get", "sample" }) do
    it(("stays in its space while it changes vehicles, moved on from `%s`"):format(read), function()
      with_avatar(function(scene, host, client, avatar)
        local change, watch = change_vehicles(host, avatar), watcher(client, avatar, 1)
        scene:run(8, function()
          local at = client[read](client, avatar).position
          client:set(avatar, { position = { at[1] + 0.05, at[2], 0 } })
          change()
        end, function()
          watch()
          Scene.assert_between(-0.011, 0.011, select(2, world_of(host, avatar)), "the host's y")
        end)
        assert.is_true(world_of(host, avatar) > 8)
      end)
    end)
  end

  it("boards without a jump, though the host refuses the writes that were under way", function()
    with_avatar(function(scene, host, client, avatar)
      scene.sim:link(client, Scene.CLEAN)
      local vehicle, watch = host:spawn("unit", { position = { 9, 50, 0 } }), watcher(client, avatar, 0.06)
      local function walk()
        local at = client:get(avatar).position
        client:set(avatar, { position = { at[1] + 0.05, at[2], 0 } })
      end
      scene:run(1, walk, watch)
      board(host, avatar, vehicle)
      scene:run(1, walk, watch)
      assert.equal(vehicle, client:sample(avatar).parent)
    end)
  end)

  it("carries its riders", function()
    with_avatar(function(scene, host, client, avatar)
      local rider = host:spawn("unit", { parent = avatar, position = { 0, 1, 0 } })
      scene:run(1)
      client:set(avatar, { position = { 5, 0, 0 } })
      assert.same({ 5, 1, 0 }, client:sample(rider).world_position)
    end)
  end)
end)
