local Scene = require("spec.support.scene")

describe("a client that leaves", function()
  it("gives back or takes with it just what it owns by then", function()
    local schema = { unit = {}, bolt = { n = "int" } }
    local policy = 'return { writes = { bolt = { fields = { "n" }, on_leave = "despawn" } } }'
    Scene.each_seed({ schema = schema, policy = policy }, function(scene, host)
      local clients, things = {}, {}
      for i = 1, 6 do
        clients[i] = scene:connect(Scene.CLEAN)
      end
      while #clients > 0 do
        for _ = 1, 60 do
          local i, owner = math.random(40), math.random(5) > 1 and clients[math.random(#clients)].id or nil
          if things[i] and math.random(4) > 1 then
            host:set(things[i].id, { owner = owner or false })
            things[i].owner = owner
          else
            if things[i] then host:despawn(things[i].id) end
            things[i] = { id = host:spawn(i % 2 == 0 and "bolt" or "unit", { owner = owner }), owner = owner }
          end
        end
        local leaver = table.remove(clients, math.random(#clients))
        local id = leaver.id
        leaver:close()
        scene:run(0.5)
        for i, thing in pairs(things) do
          if thing.owner == id and i % 2 == 0 then
            assert.is_nil(host:get(thing.id))
            things[i] = nil
          else
            thing.owner = thing.owner ~= id and thing.owner or nil
            assert.equal(thing.owner, host:get(thing.id).owner)
          end
        end
      end
    end)
  end)
end)
