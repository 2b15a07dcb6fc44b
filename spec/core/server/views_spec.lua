local Scene = require("spec.support.scene")

local function at(x, y) return { position = { x, y or 0, 0 } } end

describe("a view", function()
  for _, is_tolerant in ipairs({ false, true }) do
    for _, way in ipairs({ "walks", "teleports" }) do
      local name = "keeps one live copy of %s entity that %s across its edge every tick"
      it(name:format(is_tolerant and "a tolerant" or "an exact", way), function()
        Scene.each_seed({ policy = Scene.policy(60, is_tolerant, "{ radius = 50, margin = 0 }") }, function(scene, host)
          local avatar, id = host:spawn("unit", {}), host:spawn("unit", at(49))
          local client, x, copies = scene:connect({ avatar = avatar }), 49, 0
          local function count_copies()
            for _, event in ipairs(client:events()) do
              if event.id == id then copies = copies + (event.type == "spawn" and 1 or -1) end
              assert(copies == 0 or copies == 1, "spawns and despawns must alternate")
            end
          end
          scene:run(4, function()
            x = 100 - x
            if way == "walks" then return host:set(id, at(x)) end
            host:teleport(id, at(x).position)
          end, count_copies)
          for _, inside in ipairs({ 49, 45 }) do
            host:set(id, { position = { inside, 0, 0 }, health = inside })
            scene:run(1.5, nil, count_copies)
            scene:assert_mirrored(client, { avatar, id })
            assert.equal(inside, client:sample(id).position[1])
            assert.equal(1, copies)
          end
        end)
      end)
    end
  end

  it("admits at its radius and lets go only past its margin", function()
    Scene.each_seed({ policy = Scene.policy(60, false, "{ radius = 50, margin = 5 }") }, function(scene, host)
      local avatar, id = host:spawn("unit", {}), host:spawn("unit", at(60))
      local client = scene:connect({ avatar = avatar })
      for _, case in ipairs({ { 50.1, false }, { 49.9, true }, { 54.9, true }, { 55.1, false }, { 52, false } }) do
        host:set(id, at(case[1]))
        scene:run(1)
        scene:assert_mirrored(client, { avatar, case[2] and id or nil })
      end
    end)
  end)

  it("as a box spans its width and depth around the avatar, wherever that goes", function()
    Scene.each_seed({ policy = Scene.policy(60, false, "{ box = { 80, 40 }, margin = 0 }") }, function(scene, host)
      local avatar = host:spawn("unit", {})
      local corner, opposite = host:spawn("unit", at(39, 19)), host:spawn("unit", at(-39, -19))
      local east, north = host:spawn("unit", at(41, 0)), host:spawn("unit", at(0, 21))
      local client = scene:connect({ avatar = avatar })
      scene:run(1)
      scene:assert_mirrored(client, { avatar, corner, opposite })
      host:set(avatar, at(2, 2))
      scene:run(1)
      scene:assert_mirrored(client, { avatar, corner, east, north })
    end)
  end)

  it("holds a kind with no position wherever the avatar is", function()
    local schema = { unit = Scene.SCHEMA.unit, match = { score = "int" } }
    Scene.each_seed({ schema = schema, policy = Scene.policy(60, false, "{ radius = 5 }") }, function(scene, host)
      local avatar, match = host:spawn("unit", at(9000)), host:spawn("match", { score = 3 })
      local client = scene:connect({ avatar = avatar })
      scene:run(1)
      scene:assert_mirrored(client, { avatar, match })
    end)
  end)
end)
