local Scene = require("spec.support.scene")
local frames = require("spec.support.frames")
local game = require("spec.support.game")

local SPEED, TURN = 6, 200
local SCHEMA = {
  unit = {
    position = { type = "position", step = 0.0001 },
    yaw = { type = "angle", step = 0.001 },
    facing = "quat",
    heat = "float",
    jumps = "int",
    name = "string",
  },
}

local function step(state, name, fields, dt)
  if name == "turn" then return { yaw = (state.yaw + TURN * dt) % 360 } end
  if name == "blink" then return { position = { state.position[1] + 50, 0, 0 } } end
  return {
    position = { state.position[1] + fields.x * SPEED * dt, 0, 0 },
    jumps = state.jumps + (fields.jump and 1 or 0),
  }
end

local function with_avatar(tick_rate, body)
  Scene.each_seed({
    schema = SCHEMA,
    policy = 'return { writes = { unit = { fields = { "position" } } } }',
    tick_rate = tick_rate,
    seeds = 1,
    host = { step = step, inputs = { move = { x = "float", jump = "bool" }, turn = {}, blink = {} } },
  }, function(scene, host)
    local client, avatar = game.join(scene, { loss = 0.02 })
    host:set_owner(avatar, client.id)
    client:predict(step)
    scene:run(1)
    body(scene, client, avatar)
  end)
end

local function short_way(degrees) return (degrees + 180) % 360 - 180 end

-- A function for each frame, which holds the avatar to its speed once it has had half a second to get going.
local function speedometer(client, avatar, turns)
  local time, last = 0, client:sample(avatar)
  return function(dt)
    local drawn = client:sample(avatar)
    time = time + dt
    if time > 0.5 then
      Scene.assert_between(0.85, 1.15, (drawn.position[1] - last.position[1]) / dt / SPEED, "the share of the speed")
      if turns then
        Scene.assert_between(0.85, 1.15, short_way(drawn.yaw - last.yaw) / dt / TURN, "the share of the turn")
      end
    end
    last = drawn
    return drawn, time > 0.5
  end
end

local function each_rate(body)
  for _, tick_rate in ipairs({ 10, 60, 128 }) do
    for _, rate in ipairs({ 30, 60, 144, 240 }) do
      for _, spread in ipairs({ 0, 0.5 }) do
        local ok, failure = pcall(body, tick_rate, { rate = rate, spread = spread })
        assert(ok, ("%d ticks, %d frames, spread %g: %s"):format(tick_rate, rate, spread, tostring(failure)))
      end
    end
  end
end

describe("the player's own avatar", function()
  for when, ticks_first in pairs({ before = true, after = false }) do
    it(("moves and turns evenly, about a tick behind inputs given %s the frame"):format(when), function()
      each_rate(function(tick_rate, options)
        with_avatar(tick_rate, function(scene, client, avatar)
          local measure, steps = speedometer(client, avatar, true), 0
          options.ticks_first = ticks_first
          function options.tick()
            steps = steps + 1
            client:input("move", { x = 1 })
            client:input("turn")
          end
          function options.draw(dt)
            local drawn, is_going = measure(dt)
            local behind = steps - drawn.position[1] * tick_rate / SPEED
            if is_going then Scene.assert_between(-0.2, 1.3, behind, "the delay in ticks") end
          end
          frames.run(scene, 2, options)
          frames.run(scene, 1, { rate = options.rate })
          assert.same(scene.host:get(avatar).position, client:sample(avatar).position)
          assert.near(steps * SPEED / tick_rate, client:sample(avatar).position[1], 0.02)
        end)
      end)
    end)
  end

  it("moves evenly when the game gives an input on every frame, and loses no press of a button", function()
    each_rate(function(tick_rate, options)
      if options.rate <= tick_rate then return end
      with_avatar(tick_rate, function(scene, client, avatar)
        local measure, presses, until_press = speedometer(client, avatar), 0, 0.5
        function options.draw(dt)
          until_press = until_press - dt
          client:input("move", { x = 1, jump = until_press < 0 })
          if until_press < 0 then
            presses, until_press = presses + 1, 0.37
          end
          measure(dt)
        end
        frames.run(scene, 3, options)
        scene:run(1)
        assert.same(
          { presses, 0, {} },
          { scene.host:get(avatar).jumps, client:stats().corrections, game.events_of(client, "error") }
        )
      end)
    end)
  end)

  it("moves evenly when the game writes its position once a tick, and `get` has each write at once", function()
    each_rate(function(tick_rate, options)
      with_avatar(tick_rate, function(scene, client, avatar)
        client:predict(nil)
        function options.tick()
          local x = client:get(avatar).position[1] + SPEED / tick_rate
          client:set(avatar, { position = { x, 0, 0 } })
          assert(math.abs(client:get(avatar).position[1] - x) < 0.001)
        end
        options.draw = speedometer(client, avatar)
        frames.run(scene, 1.5, options)
      end)
    end)
  end)

  it("is drawn just where the game writes it on every frame", function()
    with_avatar(20, function(scene, client, avatar)
      local x = 0
      local function draw()
        x = x + 0.25
        client:set(avatar, { position = { x, 0, 0 } })
        assert.equal(x, client:sample(avatar).position[1])
      end
      frames.run(scene, 1, { rate = 144, spread = 0.5, draw = draw })
    end)
  end)

  it("is not drawn on the way of a step that teleports it", function()
    with_avatar(20, function(scene, client, avatar)
      frames.run(scene, 0.1, { rate = 144 })
      client:input("blink")
      frames.run(scene, 0.5, { rate = 144, draw = function() assert.equal(50, client:sample(avatar).position[1]) end })
    end)
  end)
end)

describe("a correction", function()
  -- Turns about z. The two ends are written with opposite signs.
  local function facing(degrees, sign)
    return { 0, 0, sign * math.sin(math.rad(degrees / 2)), sign * math.cos(math.rad(degrees / 2)) }
  end

  local function progress(state)
    local z, w = state.facing[3], state.facing[4]
    assert.near(1, z * z + w * w, 0.001)
    return {
      yaw = short_way(state.yaw - 340) / 40,
      facing = math.deg(2 * math.atan(z / w)) / 90,
      heat = state.heat / 10,
    }
  end

  local function correct(teleports, watch)
    with_avatar(30, function(scene, client, avatar)
      scene.host:set(avatar, { yaw = 340, facing = facing(0, 1) })
      scene:run(2)
      scene.host:set(avatar, { yaw = 20, facing = facing(90, -1), heat = 10 })
      if teleports then scene.host:teleport(avatar, { 0.5, 0, 0 }) end
      frames.run(scene, 2.5, { rate = 144, draw = function() watch(progress(client:sample(avatar))) end })
      assert.same(scene.host:get(avatar).facing, client:sample(avatar).facing)
    end)
  end

  it("fades in an angle, a quaternion and a number, the short way round", function()
    local last = { yaw = 0, facing = 0, heat = 0 }
    correct(false, function(shares)
      for field, share in pairs(shares) do
        Scene.assert_between(-0.001, 0.08, share - last[field], "a frame's share of the " .. field)
      end
      last = shares
    end)
    assert.same({ 1, 1 }, { last.yaw, last.heat })
  end)

  it("snaps in all of them with a teleport", function()
    correct(true, function(shares)
      for field, share in pairs(shares) do
        assert(math.abs(share) < 0.001 or math.abs(share - 1) < 0.001, field)
      end
    end)
  end)

  it("leads to the host's state after an outage whose inputs the host skipped", function()
    with_avatar(60, function(scene, client, avatar)
      local walking = { rate = 144, tick = function() client:input("move", { x = 1 }) end }
      scene.sim:link(client, { loss = 1 })
      frames.run(scene, 9.5, walking)
      scene.sim:link(client, game.LINK)
      frames.run(scene, 4, walking)
      walking.draw = speedometer(client, avatar)
      frames.run(scene, 1.5, walking)
      frames.run(scene, 1, { rate = 144 })
      assert.same(scene.host:get(avatar).position, client:sample(avatar).position)
    end)
  end)
end)
