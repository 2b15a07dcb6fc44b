local Scene = require("spec.support.scene")
local game = require("spec.support.game")

describe("events", function()
  local heard = {}

  it("arrive once and in order both ways, a megabyte among them", function()
    local large = ("0123456789"):rep(104000)
    Scene.each_seed(game.options(heard), function(scene, host)
      local client, n = game.join(scene), 0
      scene:run(2, function()
        n = n + 1
        local fields = { n = n, text = n == 60 and large or "hi", list = { { n, 0.5 } } }
        assert.is_true(host:send("note", fields))
        assert.is_true(client:send("note", fields))
      end)
      scene:run(12)
      for _, received in ipairs({ heard, game.events_of(client, "event") }) do
        game.assert_in_order(120, received)
        assert.same({ "note", { n = 1, text = "hi", list = { { 1, 0.5 } } } }, { received[1].name, received[1].fields })
        assert.is_true(received[60].fields.text == large)
      end
    end)
  end)

  it("may be unreliable: some are lost, and none comes twice", function()
    Scene.each_seed(game.options(heard), function(scene, host)
      local client, n = game.join(scene, { jitter = 0.005 }), 0
      scene:run(5, function()
        n = n + 1
        host:send("note", { n = n }, { unreliable = true })
        client:send("note", { n = n }, { unreliable = true })
      end)
      scene:run(1)
      for _, received in ipairs({ heard, game.events_of(client, "event") }) do
        Scene.assert_between(240, 290, #received, "the number received")
        for index = 2, #received do
          assert.is_true(received[index].fields.n > received[index - 1].fields.n)
        end
      end
    end)
  end)

  it("go to one client, to an entity's viewers, or to all", function()
    local options = game.options(heard)
    options.policy = [[return { view = { radius = 10 },
      classify = function(entity) if entity.hidden then return false end end }]]
    Scene.each_seed(options, function(scene, host)
      local near, far, far_avatar = game.join(scene), game.join(scene)
      local thing = host:spawn("unit", {})
      host:teleport(far_avatar, { 100, 0, 0 })
      scene:run(1)
      host:send("note", { n = 1 }, { to = far.id })
      host:send("note", { n = 2 }, { about = thing })
      host:send("note", { n = 3 })
      scene:run(1)
      host:send("note", { n = 4 }, { about = thing })
      host:set(thing, { hidden = true })
      scene:run(1)
      local function numbers(client)
        local found = {}
        for index, event in ipairs(game.events_of(client, "event")) do
          found[index] = event.fields.n
        end
        return found
      end
      assert.same({ { 2, 3 }, { 1, 3 } }, { numbers(near), numbers(far) })
    end)
  end)

  it("never come before their entity, however short its life", function()
    Scene.each_seed(game.options(heard), function(scene, host)
      local client, n, dying = game.join(scene), 0, nil
      scene:run(4, function()
        if dying then
          n = n + 1
          host:send("note", { n = n }, { about = dying })
          host:despawn(dying)
        end
        n = n + 1
        local id = host:spawn("unit", {})
        host:send("note", { n = n }, { about = id })
        dying = math.random() < 0.5 and id or nil
      end)
      scene:run(2)
      local spawned, notes = {}, {}
      for _, event in ipairs(client:events()) do
        if event.type == "spawn" then spawned[event.id] = true end
        if event.type == "event" then notes[#notes + 1] = assert(spawned[event.id], "it came first") and event end
      end
      game.assert_in_order(n, notes)
    end)
  end)

  it("play on the timeline of positions", function()
    Scene.each_seed(game.options(heard), function(scene, host, sim)
      local client = game.join(scene, Scene.CLEAN)
      host:send("note", {})
      local due = sim:now() + 1 / 60
      repeat
        sim:step()
      until #client:events() > 0
      Scene.assert_between(due, due + 1 / 60, client:stats().time, "the drawn time")
    end)
  end)

  it("tell the sender when a queue is full, which harms no other client and loses nothing that was taken", function()
    local text = ("x"):rep(100000)
    local options = game.options(heard)
    options.seeds = 1
    Scene.each_seed(options, function(scene, host, sim)
      local stalled, other = game.join(scene, Scene.CLEAN), game.join(scene, Scene.CLEAN)
      sim:link(stalled, { loss = 1 })
      local function fill(send)
        local n, is_sent, cause = 0, true, nil
        while is_sent do
          n = n + 1
          is_sent, cause = send({ n = n, text = text })
        end
        return n - 1, cause
      end
      local down, down_cause = fill(function(fields) return host:send("note", fields, { to = stalled.id }) end)
      local up, up_cause = fill(function(fields) return stalled:send("note", fields) end)
      assert.same({ 41, ("the queue of events for client %d is full"):format(stalled.id) }, { down, down_cause })
      assert.same({ 41, "the queue of events is full" }, { up, up_cause })
      assert.is_nil(host:send("note", { n = 1, text = text }))
      scene:run(1)
      game.assert_in_order(1, game.events_of(other, "event"))
      sim:link(stalled, { loss = 0 })
      scene:run(15)
      game.assert_in_order(41, game.events_of(stalled, "event"))
      game.assert_in_order(41, heard)
    end)
  end)

  it("stay within the budget", function()
    local options = game.options(heard)
    options.policy = "return { throttle = { budget = 4000 } }"
    Scene.each_seed(options, function(scene, host)
      local client = game.join(scene, Scene.CLEAN)
      local bytes = client:stats().wire_bytes
      host:send("note", { n = 1, text = ("x"):rep(10000) })
      scene:run(2, function() host:send("note", { n = 0, text = ("y"):rep(100) }, { unreliable = true }) end)
      Scene.assert_between(6000, 8400, client:stats().wire_bytes - bytes, "bytes in 2 s")
    end)
  end)

  it("are refused with a cause when they are wrong", function()
    Scene.each_seed(game.options(heard), function(scene, host)
      local client = game.join(scene)
      for _, sender in ipairs({ host, client }) do
        assert.error_matches(function() sender:send("boom") end, 'unknown event "boom"')
        assert.error_matches(function() sender:send("note", { n = "one" }) end, "note.n: expected an integer")
        local unreliably = { unreliable = true }
        assert.error_matches(function() sender:send("note", { text = ("x"):rep(900) }, unreliably) end, "limit of 850")
      end
      assert.error_matches(function() host:send("note", {}, { to = 99 }) end, "no client has id 99")
      assert.error_matches(function() host:send("note", {}, { about = 99 }) end, "no entity has id 99")
      scene:run(1)
      assert.same({ {}, {} }, { heard, client:events() })
    end)
  end)
end)
