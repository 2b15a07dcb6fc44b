local Scene = require("spec.support.scene")

local schema = {
  player = {
    position = "position",
    yaw = "angle",
    team = { type = "int", team = true },
    gold = { type = "int", to = "owner" },
    aim = { type = "angle", to = "owner" },
    diary = { type = "string", to = "owner" },
    plan = { type = "string", to = "team" },
    suspicion = { type = "float", to = "host" },
  },
}

local function secrets(state) return { state.gold, state.diary and #state.diary, state.plan, state.suspicion } end

describe("audiences", function()
  it("show each client its own fields, and clear those that it loses", function()
    Scene.each_seed({ schema = schema }, function(scene, host)
      local id = host:spawn("player", { team = 1, gold = 9, diary = ("d"):rep(5000), plan = "rush", suspicion = 1 })
      local friend = host:spawn("player", { team = 1 })
      local owner, mate = scene:connect({ avatar = id }), scene:connect({ avatar = friend })
      local foe, spectator = scene:connect({ avatar = host:spawn("player", { team = 2 }) }), scene:connect()
      local function expect(views)
        scene:run(1.5)
        for i, client in ipairs({ owner, mate, foe, spectator }) do
          assert.same(views[i], secrets(client:get(id)))
          assert.same(views[i], secrets(client:sample(id)))
        end
      end
      expect({ { 9, 5000, "rush" }, { [3] = "rush" }, {}, {} })
      host:set_owner(id, foe.id)
      host:set(friend, { team = 2 })
      expect({ { [3] = "rush" }, {}, { 9, 5000 }, {} })
      host:set_owner(id, owner.id)
      host:set(id, { team = 2 })
      expect({ { 9, 5000, "rush" }, { [3] = "rush" }, { [3] = "rush" }, {} })
      host:set(id, { owner = false })
      expect({ { [3] = "rush" }, { [3] = "rush" }, { [3] = "rush" }, {} })
      assert.is_nil(owner:get(id).owner)
    end)
  end)

  -- What a stranger and the owner are sent while the secrets change every `period` ticks.
  local function datagrams(seed, is_tolerant, period)
    local scene = Scene.new({ schema = schema, policy = Scene.policy(30, is_tolerant), seed = seed })
    local host, heard, tick = scene.host, { {}, {} }, 0
    local ids = { host:spawn("player", { team = 1 }), host:spawn("player", { team = 2, gold = period }) }
    for i, id in ipairs(ids) do
      scene:connect({ avatar = id, tap = function(bytes) table.insert(heard[i], bytes) end })
    end
    scene:run(6, function(time)
      tick = tick + 1
      if time % 2 < 1 then host:set(ids[2], { position = { math.sin(3 * time), time, 0 } }) end
      if tick % period > 0 then return end
      local text = ("s"):rep(tick * period)
      host:set(ids[2], { gold = tick, aim = tick % 360, diary = text, plan = text, suspicion = tick })
    end)
    -- Closing takes as many more ticks as the owner needs for its last values.
    local stranger, owner = heard[1], heard[2]
    heard = { {}, {} }
    scene:close()
    return stranger, owner
  end

  for _, is_tolerant in ipairs({ false, true }) do
    it(
      ("leave no trace in a stranger's datagrams, in %s tier"):format(is_tolerant and "a tolerant" or "an exact"),
      function()
        for seed = 1, 5 do
          local stranger, owner = datagrams(seed, is_tolerant, 1)
          local other_stranger, other_owner = datagrams(seed, is_tolerant, 17)
          assert.is_true(#stranger > 60)
          assert.same(stranger, other_stranger)
          assert.not_same(owner, other_owner)
        end
      end
    )
  end
end)
