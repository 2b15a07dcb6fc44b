local Scene = require("spec.support.scene")
local action = require("spec.core.simulation.support.action")
local frames = require("spec.support.frames")

local function slide(state, dt)
  return { position = { state.position[1] + state.velocity[1] * dt, state.position[2], 0 } }
end

local function sliding(prediction)
  return action.options({ prediction = prediction, host = { simulate = { crate = slide } } })
end

local function join(scene, link)
  local client, avatar = action.join(scene, link)
  client:predict(action.step, { crate = slide })
  return client, avatar
end

describe("the policy's prediction", function()
  it("names entities by kind, owner and distance", function()
    local policy =
      "kinds = { crate = { within = 10 }, grenade = { owned = true }, ship = { owned = false, within = 5 } }"
    Scene.each_seed(sliding(policy), function(scene, host)
      local client = join(scene)
      local cases = {
        { "crate", 9, false, true },
        { "crate", 12, true, false },
        { "grenade", 500, true, true },
        { "grenade", 1, false, false },
        { "ship", 4, false, true },
        { "ship", 4, true, false },
        { "ship", 7, false, false },
        { "player", 1, false, false },
      }
      for _, case in ipairs(cases) do
        local id = host:spawn(case[1], { position = { case[2], 0, 0 }, owner = case[3] and client.id or nil })
        scene:run(0.3)
        assert.equal(case[4], host:explain(id, client.id).tier == "predicted", table.concat(case, " ", 1, 2))
      end
    end)
  end)

  it("is checked when it loads", function()
    local mistakes = {
      ["kinds = { crat = true }"] = 'unknown kind "crat"',
      ["kinds = { crate = { witin = 1 } }"] = '"witin"',
      ["kinds = { crate = { within = -1 } }"] = "within must be",
      ["kinds = { crate = 10 }"] = "crate must be a table",
      ['missing_input = "last"'] = 'unknown choice "last"',
      ["input = 1"] = "input must be an input's name",
      ["catch_up = 3"] = "catch_up must be a number from 0 to 1",
    }
    for section, message in pairs(mistakes) do
      assert.error_matches(function() Scene.new(action.options({ prediction = section })) end, message, nil, true)
    end
  end)
end)

describe("a predicted entity", function()
  it("passes from interpolation to prediction and back with no jump", function()
    Scene.each_seed(sliding("kinds = { crate = { within = 10 } }"), function(scene, host)
      local client = join(scene, { latency = 0.08, jitter = 0.01, loss = 0.03 })
      local crate = host:spawn("crate", { position = { -30, 3, 0 }, velocity = { 10, 0 } })
      scene:run(0.8)
      local last, leads = nil, {}
      frames.run(scene, 6, {
        rate = 144,
        draw = function(dt)
          local x = client:sample(crate).position[1]
          if last then Scene.assert_between(3, 17, (x - last) / dt, "the drawn speed") end
          last, leads[math.floor(x / 5)] = x, x - host:get(crate).position[1]
        end,
      })
      assert.is_true(leads[-4] < -1 and leads[1] > 0.5 and leads[5] < -1)
      assert.equal(0, client:stats().corrections)
    end)
  end)

  it("starts and stops being predicted at a reload", function()
    Scene.each_seed(sliding(""), function(scene, host)
      local client = join(scene, Scene.ROUGH)
      local crate = host:spawn("crate", { position = { 0, 3, 0 }, velocity = { 10, 0 } })
      for round = 1, 4 do
        scene:reload(action.policy(round % 2 == 1 and "kinds = { crate = true }" or ""))
        scene:run(2)
        assert.equal(round % 2 == 1, client:sample(crate).position[1] > host:get(crate).position[1])
      end
    end)
  end)

  it("is rolled back with the others, once, when the host's world differs", function()
    Scene.each_seed(action.options(), function(scene, host)
      local crate = host:spawn("crate", { position = { 5, 0, 0 } })
      local client, avatar = action.join(scene)
      local function walk() client:input("move", { x = 1 }) end
      scene:run(1, walk)
      host:set(avatar, { position = { host:get(avatar).position[1] + 0.5, 0, 0 } })
      scene:run(0.5, walk)
      scene:run(2)
      assert.equal(1, client:stats().corrections)
      assert.same(host:get(crate).position, client:sample(crate).position)
    end)
  end)

  it("is not replayed while the host agrees", function()
    Scene.each_seed(sliding("kinds = { crate = true }"), function(scene, host)
      local client, calls = action.join(scene), 0
      client:predict(action.step, {
        crate = function(...)
          calls = calls + 1
          return slide(...)
        end,
      })
      host:spawn("crate", { position = { 0, 3, 0 }, velocity = { 1, 0 } })
      scene:run(3, function() client:input("move", { y = -1 }) end)
      calls = 0
      scene:run(2, function() client:input("move", { y = -1 }) end)
      assert.equal(120, calls)
    end)
  end)

  it("is not corrected for a change that a lost packet held", function()
    Scene.each_seed(action.options({ seeds = 6 }), function(scene, host)
      local crate = host:spawn("crate", { position = { 2, 0, 0 } })
      local client, avatar = action.join(scene, { latency = 0.1, tap = function() return math.random() > 0.3 end })
      local ticks = 0
      scene:run(6, function()
        ticks = ticks + 1
        client:input("move", { x = ticks % 40 < 10 and 1 or 0 })
      end)
      scene:run(2)
      assert.is_true(host:get(crate).position[1] > 6 and host:get(avatar).position[1] > 6)
      assert.equal(0, client:stats().corrections)
    end)
  end)

  it("goes on through a stall of the client, and a lost connection", function()
    Scene.each_seed(sliding(action.PREDICTION:gsub("within = 10", "")), function(scene, host, sim)
      local client, avatar = join(scene, Scene.ROUGH)
      local crate = host:spawn("crate", { position = { 0, 3, 0 }, velocity = { 1, 0 } })
      for _, mishap in ipairs({
        function() sim:frame(0.4) end,
        function() sim:frame(4) end,
        function() sim:drop(client, 2) end,
      }) do
        mishap()
        scene:run(5, function() client:input("move", { y = -1 }) end)
        Scene.assert_between(
          0.05,
          0.25,
          client:sample(crate).position[1] - host:get(crate).position[1],
          "the crate's lead"
        )
        Scene.assert_between(
          0.25,
          1.25,
          host:get(avatar).position[2] - client:sample(avatar).position[2],
          "the avatar's lead"
        )
      end
    end)
  end)

  it("has fields of every type predicted, even large ones", function()
    local schema = {
      bag = {
        name = "string",
        blob = "bytes",
        friend = "ref",
        is_open = "bool",
        turn = "quat",
        items = { type = "list", of = "int" },
        prices = { type = "map", of = "float" },
        mood = { type = "enum", values = { "calm", "cross" } },
        marks = { type = "flags", values = { "a", "b" } },
      },
    }
    local function step(state, _, fields)
      local n = fields.n
      state.items[#state.items + 1], state.prices["item " .. n] = n, n / 4
      return {
        name = state.name .. n,
        blob = ("x"):rep(2000) .. n,
        friend = n % 2 == 1 and state.id,
        is_open = not state.is_open,
        turn = { 0, 0, math.sin(n), math.cos(n) },
        items = state.items,
        prices = state.prices,
        mood = n % 2 == 1 and "cross" or "calm",
        marks = { a = n % 2 == 1, b = true },
      }
    end
    Scene.each_seed({ schema = schema, host = { inputs = { add = { n = "int" } }, step = step } }, function(scene, host)
      local bag = host:spawn("bag", {})
      local client = scene:connect({ avatar = bag })
      client:predict(step)
      scene:run(1)
      for n = 1, 9 do
        client:input("add", { n = n })
        scene:run(0.2, nil, function()
          local drawn = client:sample(bag)
          assert.same({ ("123456789"):sub(1, n), ("x"):rep(2000) .. n, n }, { drawn.name, drawn.blob, #drawn.items })
          assert.same(
            { n / 4, n % 2 == 1 and bag or nil, n % 2 == 1 },
            { drawn.prices["item " .. n], drawn.friend, drawn.is_open }
          )
          assert.same({ n % 2 == 1 and "cross" or "calm", n % 2 == 1 or nil }, { drawn.mood, drawn.marks.a })
        end)
      end
      scene:run(2)
      assert.same({ host:get(bag), 0 }, { client:sample(bag), client:stats().corrections })
    end)
  end)
end)

describe("another player's input", function()
  it("reaches only those who predict that player, and without its refs and text", function()
    local seen = {}
    local function step(_, _, fields) seen[#seen + 1] = fields end
    local options = {
      schema = { car = { position = "position" } },
      host = { inputs = { drive = { throttle = "float", target = "ref", note = "string" } }, step = function() end },
      policy = "return { prediction = { kinds = { car = { within = 10 } } } }",
    }
    Scene.each_seed(options, function(scene, host)
      local car = host:spawn("car", { position = { 20, 0, 0 } })
      local driver, watcher = scene:connect({ avatar = car }), scene:connect({ avatar = host:spawn("car", {}) })
      watcher:predict(step)
      local function drive() driver:input("drive", { throttle = 0.5, target = car, note = "secret" }) end
      seen = {}
      scene:run(2, drive)
      assert.same({}, seen)
      host:teleport(car, { 5, 0, 0 })
      scene:run(1, drive)
      assert.same({ throttle = 0.5, note = "" }, seen[#seen])
    end)
  end)
end)

describe("explain", function()
  it("says what is predicted and why not, and counts corrections by field", function()
    Scene.each_seed(action.options(), function(scene, host)
      local near, far =
        host:spawn("crate", { position = { 5, 0, 0 } }), host:spawn("crate", { position = { 50, 0, 0 } })
      local grenade = host:spawn("grenade", { fuse = 1000 })
      local client, avatar = action.join(scene, Scene.ROUGH)
      for y = 1, 3 do
        host:set(near, { position = { 5, y, 0 } })
        scene:run(0.5)
      end
      host:set(avatar, { throws = 7 })
      scene:run(4)
      local function explain(id) return host:explain(id, client.id) end
      assert.same({ true, { position = 3 } }, { explain(near).predicted, explain(near).corrections })
      assert.same({ true, { throws = 1 } }, { explain(avatar).predicted, explain(avatar).corrections })
      assert.matches("predicts it, as prediction.kinds says.\n.*: position 3 times%.$", explain(near).text)
      assert.same({ false, false }, { explain(far).predicted, explain(grenade).predicted })
      assert.matches("because it is not within 10", explain(far).text)
      assert.matches("because it does not own it", explain(grenade).text)
    end)
  end)
end)
