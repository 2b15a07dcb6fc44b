local Scene = require("spec.support.scene")
local action = require("spec.core.simulation.support.action")

local function options_for(missing_input, host)
  return action.options({ prediction = ('missing_input = "%s"'):format(missing_input), host = host })
end

-- A client whose packets to the host can be held back, and sent later.
local function join_with_switch(scene)
  local switch = {}
  local client, avatar = action.join(scene, { latency = 0.03, tap_up = function() return not switch.is_off end })
  return client, avatar, switch
end

local function walk(scene, client, seconds, fields)
  scene:run(seconds, function() client:input("move", fields or { x = 1 }) end)
end

describe("missing_input", function()
  it('leaves a player in the air with "wait", which is the default', function()
    Scene.each_seed(action.options({ prediction = "" }), function(scene, host)
      local client, avatar = action.join(scene)
      walk(scene, client, 0.3, { jump = true })
      scene:run(2)
      assert.is_true(host:get(avatar).position[3] > 1)
    end)
  end)

  it('lets a player fall with "neutral", on both ends alike', function()
    Scene.each_seed(options_for("neutral"), function(scene, host)
      local client, avatar = action.join(scene, Scene.ROUGH)
      walk(scene, client, 0.3, { x = 1, jump = true })
      scene:run(0.8)
      assert.equal(0, client:sample(avatar).position[3])
      assert.same(host:get(avatar).position, client:sample(avatar).position)
      Scene.assert_between(1.2, 1.5, host:get(avatar).position[1], "the way walked")
      assert.equal(0, client:stats().corrections)
    end)
  end)

  it("drops a player who never sends anything", function()
    Scene.each_seed(options_for("neutral"), function(scene, host)
      local avatar = host:spawn("player", { position = { 0, 0, 5 } })
      scene:connect({ avatar = avatar, tap_up = function() return false end })
      scene:run(1)
      assert.equal(0, host:get(avatar).position[3])
    end)
  end)

  it('goes on for a second with "repeat", and then stops', function()
    Scene.each_seed(options_for("repeat"), function(scene, host)
      local client, avatar = action.join(scene)
      walk(scene, client, 1)
      scene:run(3)
      Scene.assert_between(9.5, 10.1, host:get(avatar).position[1], "the way walked")
      assert.same({ host:get(avatar).position, 0 }, { client:sample(avatar).position, client:stats().corrections })
    end)
  end)

  it("keeps the heading of a neutral input, and calls `input` only for real ones", function()
    local heard = 0
    local options = options_for("neutral", {
      inputs = { move = { x = "float", y = "float", yaw = "angle" } },
      step = function(state, _, fields) return { yaw = fields.yaw, rise = fields.x, throws = state.throws + 1 } end,
      input = function() heard = heard + 1 end,
    })
    options.seeds = 1
    Scene.each_seed(options, function(scene, host)
      local client, avatar = action.join(scene)
      client:predict(nil)
      client:input("move", { x = 1, yaw = 90 })
      scene:run(1)
      assert.same({ 90, 0, 1 }, { host:get(avatar).yaw, host:get(avatar).rise, heard })
    end)
  end)

  for _, outage in ipairs({ 0.1, 0.4, 0.8 }) do
    it(("loses no input, and corrects nothing, in an outage of %g s"):format(outage), function()
      Scene.each_seed(options_for("neutral"), function(scene, host)
        local client, avatar, switch = join_with_switch(scene)
        walk(scene, client, 1)
        switch.is_off = true
        walk(scene, client, outage / 2, { y = 1, jump = true })
        client:input("throw")
        walk(scene, client, outage / 2, { y = 1 })
        switch.is_off = false
        walk(scene, client, 1, {})
        scene:run(1)
        assert.same({ 1, 0 }, { host:get(avatar).throws, client:stats().corrections })
        Scene.assert_between(5 * outage - 0.1, 5 * outage + 0.1, host:get(avatar).position[2], "the way walked")
      end)
    end)
  end

  it("does not take back what the game did to the avatar meanwhile", function()
    Scene.each_seed(options_for("neutral"), function(scene, host)
      local client, avatar, switch = join_with_switch(scene)
      walk(scene, client, 1, {})
      switch.is_off = true
      walk(scene, client, 0.5)
      host:teleport(avatar, { 0, 50, 0 })
      walk(scene, client, 0.1, {})
      switch.is_off = false
      walk(scene, client, 2, {})
      Scene.assert_between(0, 0.7, host:get(avatar).position[1], "the way walked after the teleport")
      assert.equal(50, host:get(avatar).position[2])
      assert.same(host:get(avatar).position, client:sample(avatar).position)
    end)
  end)

  for _, missing_input in ipairs({ "neutral", "repeat" }) do
    it(("gives a cheat one step a tick, whatever it holds back or floods, with %q"):format(missing_input), function()
      local function count(state) return { throws = state.throws + 1 } end
      Scene.each_seed(options_for(missing_input, { step = count }), function(scene, host)
        local client, avatar, switch = join_with_switch(scene)
        client:predict(nil)
        local began = host:stats().ticks - host:get(avatar).throws
        for _ = 1, 12 do
          switch.is_off = not switch.is_off
          local per_tick = math.random(0, 3)
          scene:run(math.random() * 2, function()
            for _ = 1, per_tick do
              client:input("move", { x = 1, jump = math.random(2) == 1 })
            end
          end, function()
            local behind = host:stats().ticks - began - host:get(avatar).throws
            Scene.assert_between(0, 9, behind, "the ticks by which the avatar is behind")
          end)
        end
      end)
    end)
  end

  it("fires no shot twice for a cheat who has it repeated, and then sends it", function()
    local function fire(state, _, fields, _, world)
      if fields.jump then world:spawn("crate", {}) end
      return { throws = state.throws + (fields.jump and 1 or 0) }
    end
    Scene.each_seed(options_for("repeat", { step = fire }), function(scene, host)
      local client, avatar, switch = join_with_switch(scene)
      client:predict(nil)
      for round = 1, 6 do
        switch.is_off = round % 2 == 0
        walk(scene, client, 0.5, { jump = true })
      end
      assert.equal(host:get(avatar).throws + 1, host:stats().entities)
      Scene.assert_between(160, 180, host:get(avatar).throws, "the shots")
    end)
  end)

  it("comes and goes with a reload", function()
    Scene.each_seed({
      schema = action.SCHEMA,
      policy = action.policy(""),
      host = { inputs = action.options().host.inputs, step = action.step },
    }, function(scene, host)
      local client, avatar = action.join(scene, Scene.ROUGH)
      client:predict(action.step)
      for round = 1, 4 do
        scene:reload(action.policy(round % 2 == 1 and 'missing_input = "neutral"' or ""))
        walk(scene, client, 1.5)
        walk(scene, client, 0.2, { jump = true })
        scene:run(1.5)
        assert.equal(round % 2 == 1, host:get(avatar).position[3] == 0)
        Scene.assert_between(
          0,
          0.01,
          action.distance(host:get(avatar).position, client:sample(avatar).position),
          "the error"
        )
      end
    end)
  end)

  it("needs to know which input comes on every tick", function()
    local options = options_for("neutral", { inputs = { drive = {}, horn = {} } })
    assert.error_matches(function() Scene.new(options) end, 'which input comes on every tick, as in input = "drive"')
    options.policy = action.policy('input = "driev"')
    assert.error_matches(function() Scene.new(options) end, 'unknown input "driev"')
    options.policy = action.policy('input = "drive", missing_input = "repeat"')
    Scene.new(options):close()
  end)
end)
