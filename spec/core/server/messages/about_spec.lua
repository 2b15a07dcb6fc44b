local Scene = require("spec.support.scene")
local game = require("spec.support.game")

describe("events about entities", function()
  local options = game.options({})
  options.policy = Scene.policy(60, false, "{ radius = 50 }")

  it("keep their order among the others, and reach just those who see the entity on that tick", function()
    Scene.each_seed(options, function(scene, host)
      local client, near, count = game.join(scene), {}, 0
      local far = host:spawn("unit", { position = { 500, 0, 0 } })
      for i = 1, 10 do
        near[i] = host:spawn("unit", { position = { i, 0, 0 } })
      end
      scene:run(1)
      local function send(how)
        count = count + 1
        assert(host:send("note", { n = count }, how))
      end
      local sends = {
        function() send() end,
        function() send({ to = client.id }) end,
        function() send({ about = near[math.random(#near)] }) end,
        function() assert(host:send("note", { n = -1 }, { about = far })) end,
        function()
          local id = host:spawn("unit", { position = { 500, 0, 0 } })
          send({ about = id })
          host:set(id, { position = { 5, 0, 0 } })
        end,
        function()
          local id = host:spawn("unit", {})
          assert(host:send("note", { n = -1 }, { about = id }))
          host:set(id, { layer = 1 })
        end,
      }
      scene:run(0.3, function()
        for _ = 1, 12 do
          sends[math.random(#sends)]()
        end
      end)
      for _, id in ipairs(near) do
        send({ about = id })
        host:despawn(id)
      end
      scene:run(3)
      game.assert_in_order(count, game.events_of(client, "event"))
    end)
  end)

  it("are all delivered if `send` accepts them, and refused once a queue is full", function()
    Scene.each_seed(options, function(scene, host, sim)
      local client, avatar = game.join(scene, { loss = 0, jitter = 0, latency = 0.01 })
      local text, count = ("x"):rep(50000), 0
      while host:send("note", { n = count + 1, text = text }, { about = count % 4 < 3 and avatar or nil }) do
        count = count + 1
      end
      Scene.assert_between(80, 84, count, "events that 4 MiB held")
      local events = {}
      for _ = 1, 1200 do
        sim:step()
        for _, event in ipairs(game.events_of(client, "event")) do
          events[#events + 1] = event
        end
      end
      game.assert_in_order(count, events)
    end)
  end)
end)
