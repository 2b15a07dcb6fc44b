local Scene = require("spec.support.scene")
local soldier = require("spec.core.server.animation.support.soldier")

local NAMES = { "sit", "wave", "bow", "nod" }

-- The four states, with their ids in a random order.
local function shuffled(more)
  local ids = { 20, 21, 22, 23 }
  for last = #ids, 2, -1 do
    local other = math.random(last)
    ids[last], ids[other] = ids[other], ids[last]
  end
  local source = "{ sit = { id = %d, loop = true }, wave = { id = %d, length = 3 }, bow = { id = %d, length = 3 }, "
    .. "nod = { id = %d, length = 3 } }"
  local states = source:format(ids[1], ids[2], ids[3], ids[4])
  local policy = soldier.policy({ rate = 10, states = states, rules = "nil", upper = "{ states = " .. states .. " }" })
  return policy:gsub("^return {", "%0 " .. (more or "")), ids
end

describe("a reload that swaps states' ids", function()
  for _, link in ipairs(soldier.LINKS) do
    it("misnames and repeats no one-shot, on " .. link, function()
      soldier.each_seed({ link = link }, function(scene, host, client, id)
        scene:reload(shuffled())
        scene:run(3)
        -- Each of these plays only its own state, so any other name is wrong whenever it is seen.
        local steady, played, told = {}, { animation = {}, upper = {} }, { animation = {}, upper = {} }
        for _, name in ipairs(NAMES) do
          steady[host:spawn("soldier", {})] = name
        end
        local function watch()
          for other, name in pairs(steady) do
            local newest, drawn = client:get(other), client:sample(other)
            assert(not newest or newest.upper == name or newest.upper == "idle", "get misnames a state")
            assert(not drawn or drawn.upper.state == name or drawn.upper.state == "idle", "sample misnames a state")
          end
          for _, event in ipairs(client:events()) do
            if event.type == "animation" and event.state ~= "idle" then
              assert.equal(steady[event.id] or event.state, event.state)
              if event.id == id then table.insert(told[event.layer], event.state) end
            end
          end
        end
        for round = 1, 24 do
          for layer, list in pairs(played) do
            list[#list + 1] = NAMES[math.random(2, 4)]
            host:play(id, list[#list], { layer = layer })
          end
          for other, name in pairs(steady) do
            host:play(other, name, { layer = "upper" })
          end
          scene:run(math.random(0, 6) / 60, nil, watch)
          if round % 2 == 0 then scene:reload(shuffled()) end
          scene:run(math.random(0, 20) / 60, nil, watch)
        end
        scene:run(7, nil, watch)
        assert.same(played, told)
      end)
    end)

    it("gives the host the state that a client wrote, on " .. link, function()
      soldier.each_seed({ link = link }, function(scene, host, client, id)
        local writes = 'writes = { soldier = { fields = { "upper" } } },'
        host:set(id, { owner = client.id })
        scene:reload(shuffled(writes))
        scene:run(3)
        for _ = 1, 8 do
          scene:reload(shuffled(writes))
          client:set(id, { upper = "sit" })
          scene:run(0.4, nil, function()
            assert.equal("sit", client:get(id).upper)
            assert(host:get(id).upper == "sit" or host:get(id).upper == "idle", "the host took another state")
          end)
        end
        scene:run(2)
        assert.equal("sit", host:get(id).upper)
      end)
    end)
  end

  it("keeps a clip's time and speed, and takes the new ids from the game", function()
    soldier.each_seed({ seeds = 5 }, function(scene, host, client, id)
      scene:reload(shuffled())
      host:play(id, "wave")
      scene:run(1)
      host:play(id, nil, { speed = 0 })
      local policy, ids = shuffled()
      scene:reload(policy)
      host:set(id, { upper = ids[1] })
      local late = scene.sim:connect()
      scene:run(2)
      for _, viewer in ipairs({ client, late }) do
        local sample = viewer:sample(id)
        assert.same({ "wave", 1, 0 }, { sample.animation.state, sample.animation.time, sample.animation.speed })
        assert.equal("sit", sample.upper.state)
      end
      assert.same({ animation = { "wave" }, upper = { "sit" } }, soldier.told(client))
    end)
  end)

  it("tells of a new state that overtakes it, and never by the name of one that had its id", function()
    local function policy(name)
      return ("return { animation = { states = { %s = { id = 9, loop = true } } } }"):format(name)
    end
    Scene.each_seed({ schema = soldier.SCHEMA, policy = policy("old"), seeds = 20 }, function(scene, host)
      local id, client = host:spawn("soldier", {}), scene:connect({ loss = 0.3 })
      scene:run(3)
      scene:reload(policy("new"))
      scene.sim:step()
      host:set(id, { animation = "new" })
      scene:run(3, nil, function() assert.not_equal("old", client:get(id).animation) end)
      assert.equal("new", client:sample(id).animation.state)
      assert.same({ animation = { "new" } }, soldier.told(client, "idle"))
    end)
  end)

  it("copes with a full table of states that all change their names", function()
    local source = "local t = {} for i = 0, 255 do t['%s' .. i] = { id = i, loop = true } end "
      .. "return { animation = { states = t } }"
    Scene.each_seed({ schema = soldier.SCHEMA, policy = source:format("a"), seeds = 1 }, function(scene, host)
      local id, client = host:spawn("soldier", {}), scene:connect(Scene.CLEAN)
      for _, prefix in ipairs({ "b", "c", "a" }) do
        scene:reload(source:format(prefix))
        host:set(id, { animation = 255, upper = 7 })
        scene:run(2)
        assert.same({ prefix .. 255, prefix .. 7 }, { client:sample(id).animation.state, client:get(id).upper })
      end
    end)
  end)
end)
