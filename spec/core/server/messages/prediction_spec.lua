local Scene = require("spec.support.scene")
local game = require("spec.support.game")
local tl = require("tidelock")

local POLICY = [[return { prediction = { snap = 5, fade = 0.1 },
  tiers = { { rate = 5, tolerance = { position = 0.5, velocity = 2 } } } }]]

-- Its thirds do not fall on the fields' steps, so the two sides agree only if both round.
local function own_step(state, name, fields, dt)
  if name ~= "move" then return { health = state.health + #state.name } end
  local at = state.position
  return { position = { at[1] + fields.x * dt * 17 / 3, at[2] + math.sin(at[1]) * fields.y * dt, 0 } }
end

local function with_step(step, body)
  local options = game.options({}, { step = step })
  options.policy = POLICY
  Scene.each_seed(options, body)
end

local function x_of(state) return state.position[1] end

describe("prediction", function()
  it("moves the avatar on the frame of the input", function()
    with_step(own_step, function(scene, host)
      local client, avatar = game.join(scene)
      client:predict(own_step)
      assert.equal(avatar, client:stats().avatar)
      client:input("move", { x = 1 })
      client:input("count")
      assert.same({ 0.09, 0, 0 }, client:sample(avatar).position)
      assert.same({ 6, "player" }, { client:sample(avatar).health, client:sample(avatar).name })
      assert.same({ 0, 0, 0 }, host:get(avatar).position)
    end)
  end)

  for _, round_trip in ipairs({ 0.1, 0.5, 5 }) do
    for name, step in pairs({ ["the built-in step"] = tl.walk(), ["the game's step"] = own_step }) do
      it(("makes no correction with %s at a round trip of %g s"):format(name, round_trip), function()
        with_step(step, function(scene, host)
          local client, avatar = game.join(scene, { latency = round_trip / 2 })
          client:predict(step)
          local steering
          scene:run(8, function()
            steering = math.random() > 0.05 and steering or { x = math.random(-1, 1), y = math.random() * 2 - 1 }
            client:input("move", steering)
            if math.random() < 0.02 then host:set(avatar, { health = math.random(100) }) end
          end)
          local predicted = client:sample(avatar).position
          scene:run(1 + round_trip)
          assert.same({ 0, 0 }, { client:stats().corrections, client:stats().resets })
          assert.same(predicted, host:get(avatar).position)
          assert.is_true(math.abs(predicted[1]) + math.abs(predicted[2]) > 0.1)
        end)
      end)
    end
  end

  it("converges after a shove without oscillating", function()
    with_step(own_step, function(scene, host)
      local client, avatar = game.join(scene, { latency = 0.1 })
      client:predict(own_step)
      local function walk() client:input("move", { x = 1 }) end
      scene:run(1, walk)
      host:set(avatar, { position = { x_of(host:get(avatar)), 2, 0 } })
      local last, largest_stride = 0, 0
      scene:run(2, walk, function()
        local y = client:sample(avatar).position[2]
        Scene.assert_between(last, 2, y, "the drawn y")
        last, largest_stride = y, math.max(largest_stride, y - last)
      end)
      assert.same({ 2, 1 }, { last, client:stats().corrections })
      Scene.assert_between(0.25, 0.35, largest_stride, "the largest move in a frame")
    end)
  end)

  it("fades an error at the same rate at any frame rate", function()
    for _, frame_rate in ipairs({ 30, 240 }) do
      with_step(own_step, function(scene, host, sim)
        local client, avatar = game.join(scene)
        client:predict(own_step)
        sim:step()
        host:set(avatar, { position = { 2, 0, 0 } })
        repeat
          sim:frame(1 / frame_rate)
        until client:stats().corrections == 1
        for _ = 1, frame_rate / 5 do
          sim:frame(1 / frame_rate)
        end
        assert.near(2 * math.exp(-2), 2 - x_of(client:sample(avatar)), 1e-6)
      end)
    end
  end)

  it("snaps a large error, and a teleport however short", function()
    with_step(own_step, function(scene, host)
      local client, avatar = game.join(scene)
      client:predict(own_step)
      local seen = {}
      local function watch() seen[x_of(client:sample(avatar))] = true end
      scene:run(0.1, nil, watch)
      host:set(avatar, { position = { 6, 0, 0 } })
      scene:run(1, nil, watch)
      host:teleport(avatar, { 7, 0, 0 })
      scene:run(1, nil, watch)
      assert.same({ [0] = true, [6] = true, [7] = true }, seen)
    end)
  end)

  it("resets once inputs outlive the history, and goes on", function()
    with_step(own_step, function(scene, host, sim)
      local client, avatar = game.join(scene)
      client:predict(own_step)
      local function walk() client:input("move", { x = 1 }) end
      sim:link(client, { loss = 1 })
      scene:run(12, walk)
      sim:link(client, { loss = 0.1 })
      scene:run(5, walk)
      local corrections = client:stats().corrections
      scene:run(2, walk)
      Scene.assert_between(0, 2, x_of(client:sample(avatar)) - x_of(host:get(avatar)), "the lead")
      scene:run(2)
      assert.same({ 1, corrections }, { client:stats().resets, client:stats().corrections })
      assert.same(host:get(avatar).position, client:sample(avatar).position)
    end)
  end)

  it("follows a new avatar, and can be turned off", function()
    with_step(own_step, function(scene, host)
      local client, first = game.join(scene)
      client:predict(own_step)
      local second = host:spawn("unit", { position = { 50, 0, 0 } })
      host:despawn(first)
      host:set_avatar(client.id, second)
      scene:run(1)
      client:input("move", { x = 1 })
      assert.equal(50.09, x_of(client:sample(second)))
      client:predict(nil)
      scene:run(1)
      client:input("move", { x = 1 })
      assert.equal(50.09, x_of(client:sample(second)))
    end)
  end)

  it("gives the avatar no velocity once only inputs that do not move it go on", function()
    local options = game.options({}, { step = own_step })
    options.schema.unit.velocity = nil
    Scene.each_seed(options, function(scene)
      local client, avatar = game.join(scene)
      client:predict(own_step)
      scene:run(0.5, function() client:input("move", { x = 1 }) end)
      assert.is_true(client:sample(avatar).velocity[1] > 5)
      scene:run(0.5, function() client:input("count") end)
      assert.same({ 0, 0, 0 }, client:sample(avatar).velocity)
    end)
  end)

  it("has a built-in step with acceleration and friction", function()
    with_step(tl.walk({ max_speed = 4, acceleration = 12, friction = 6 }), function(scene, host)
      local client, avatar = game.join(scene)
      local function speed_after(seconds, steering)
        scene:run(seconds, function() client:input("move", steering) end)
        scene:run(0.5)
        return host:get(avatar).velocity
      end
      assert.same({ 0, 3, 0 }, speed_after(0.25, { y = 9 }))
      assert.same({ 0, 4, 0 }, speed_after(0.5, { y = 9 }))
      assert.same({ 0, 1, 0 }, speed_after(0.5, {}))
    end)
  end)

  it("passes on a step's error, and refuses a step that misuses its client", function()
    with_step(own_step, function(scene)
      local client = game.join(scene)
      for message, step in pairs({
        ["step must return a table"] = function() return 1 end,
        ["cannot be closed"] = function() client:close() end,
        ["a step cannot send"] = function() client:input("move") end,
      }) do
        client:predict(step)
        assert.matches(message, select(2, pcall(client.input, client, "move")))
      end
    end)
  end)
end)
