local Scene = require("spec.support.scene")
local Stage = require("spec.bindings.policy.support.stage")

local LINK = { latency = 0, jitter = 0, loss = 0, duplicate = 0 }

-- More slots than one tick moves to new rules. Returns the clients, which share an avatar, and one of what they see.
local function throng(scene, avatar)
  local clients, last = {}, nil
  for i = 1, 300 do
    last = Stage.spawn_at(scene.host, "player", i / 100, { team = 2 })
    clients[i] = i <= 100 and scene:connect({ avatar = avatar, latency = 0, jitter = 0, loss = 0 }) or nil
  end
  scene:run(0.2)
  return clients, last
end

local function count_holders(clients, id)
  local count = 0
  for _, client in ipairs(clients) do
    count = count + (client:get(id) and 1 or 0)
  end
  return count
end

describe("a storm of reloads", function()
  local SOURCE = [[return { view = { radius = %d }, classify = function(entity, viewer)
    if entity.kind == %q or (entity.stealthed and entity.team ~= viewer.team) then return false end
  end }]]

  for _, interval in ipairs({ 1, 6 }) do
    it(("every %d ticks holds up no view, and reveals nothing"):format(interval), function()
      Stage.play(SOURCE:format(50, "score"), function(scene, host, _, avatar)
        local walker, chest = Stage.spawn_at(host, "boss", 80), Stage.spawn_at(host, "chest", 1)
        local clients, spy = throng(scene, avatar)
        local function storm(ticks, hidden_kind)
          for _ = 1, ticks do
            local tick = host:stats().ticks
            if tick % interval == 0 then scene:reload(SOURCE:format(50 + tick % 7, hidden_kind)) end
            scene.sim:step()
            for _, client in ipairs(clients) do
              if (client:get(spy) or {}).health == 7 then error("a hidden state arrived") end
            end
          end
        end
        storm(6, "score")
        host:set(walker, { position = { 20, 0, 0 } })
        host:set(spy, { stealthed = true, health = 7 })
        storm(8, "score")
        assert.equal(#clients, count_holders(clients, walker))
        assert.equal(0, count_holders(clients, spy))
        host:set(walker, { position = { 80, 0, 0 } })
        storm(21 + interval, "chest")
        assert.equal(0, count_holders(clients, walker) + count_holders(clients, chest))
        assert.equal(300, #clients[#clients]:entities())
      end, 1)
    end)
  end

  it("lets every entity through, though no version lasts long enough to be asked about all", function()
    local source = [[return { classify = function(entity)
      for _ = 1, 3000 do end
      if entity.id % 2 == 0 then return false end
    end }]]
    Scene.each_seed({ schema = Stage.SCHEMA, policy = source, seeds = 1 }, function(scene, host)
      local client, shown = scene:connect(LINK), {}
      for id = 1, 400 do
        host:spawn("chest", { id = id })
        shown[#shown + 1] = id % 2 == 1 and id or nil
      end
      for health = 1, 2 do
        for _, id in ipairs(shown) do
          host:set(id, { health = health })
        end
        local calls = host:stats().policy_calls
        scene:run(2.5, function() scene:reload(source) end)
        assert.is_true(host:stats().policy_calls - calls < 150 * 200, "a tick had time for all")
        assert.same(shown, client:entities())
        for _, id in ipairs(shown) do
          assert.equal(health, client:get(id).health)
        end
      end
    end)
  end)
end)
