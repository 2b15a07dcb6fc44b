local Scene = require("spec.support.scene")
local cast = require("spec.core.server.animation.support.cast")
local compat = require("spec.support.compat")
local duel = require("spec.core.server.animation.support.duel")

local function flip_a_bit(bytes)
  if math.random(8) > 1 then return bytes end
  local at = math.random(#bytes)
  return bytes:sub(1, at - 1) .. string.char(compat.bxor(bytes:byte(at), 2 ^ math.random(0, 7))) .. bytes:sub(at + 1)
end

describe("damaged states and plays", function()
  it("leave a client readable, and others unharmed", function()
    cast.each_seed({ corrupts = true, link = Scene.CLEAN, seeds = 10 }, function(scene, host, sound, id)
      local damaged, played = {}, {}
      for round = 1, 10 do
        damaged[round] = scene:connect({ tap = flip_a_bit })
        scene:reload(cast.policy({ states = cast.STATES:gsub("length = 5", "length = " .. round) }))
        scene:run(0.3, function()
          played[#played + 1] = math.random(2) == 1 and "flick" or "dance"
          host:play(id, played[#played])
        end, function()
          for _, client in ipairs(damaged) do
            local animation = (client:sample(id) or {}).animation
            if animation then Scene.assert_between(0, 1, animation.blend, "the blend") end
          end
        end)
      end
      scene:run(1)
      for _, client in ipairs(damaged) do
        client:events()
      end
      assert.same(played, cast.told(sound, "idle"))
    end)
  end)

  it("leave a client that runs the rules readable", function()
    local options, drawn = duel.options({ prediction = duel.TICKED, seeds = 10 }), 0
    options.corrupts = true
    Scene.each_seed(options, function(scene, host)
      for _ = 1, 10 do
        local id = host:spawn("fighter", {})
        local client = scene:connect({ avatar = id, tap = flip_a_bit })
        -- The damage may have renamed a field or an input.
        client:predict(function(...)
          local ok, changes = pcall(duel.step, ...)
          return ok and changes or nil
        end)
        scene:run(0.4, function() scene:reload(duel.policy({ prediction = duel.TICKED })) end, function()
          pcall(client.input, client, "move", { x = 5, fire = true })
          local animation = (client:sample(id) or {}).animation
          if type(animation) == "table" then Scene.assert_between(0, 1, animation.blend, "the blend") end
          drawn = drawn + (animation and 1 or 0)
        end)
        client:close()
        host:despawn(id)
      end
    end)
    assert.is_true(drawn > 100)
  end)
end)
