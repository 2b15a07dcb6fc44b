local Scene = require("spec.support.scene")

describe("a client whose state has gone wrong", function()
  for name, policy in pairs({ exact = Scene.policy(60, false), tolerant = Scene.policy(30, true) }) do
    it(("finds out by the checksum and recovers, in a tier that is %s"):format(name), function()
      local desyncs = 0
      Scene.each_seed({ policy = policy, seeds = 6, corrupts = true }, function(scene, host)
        local ids, flips = {}, 0
        for i = 1, 40 do
          ids[i] = host:spawn("unit", { position = { i, 0, 0 } })
        end
        local client = scene:connect({
          tap = function(bytes)
            if flips == 0 or #bytes < 40 then return end
            flips = flips - 1
            local at = math.random(24, #bytes)
            return bytes:sub(1, at - 1) .. string.char((bytes:byte(at) + 1) % 256) .. bytes:sub(at + 1)
          end,
        })
        local function move(time)
          for i, id in ipairs(ids) do
            host:set(id, { position = { i + math.sin(time * 3 + i), time, 0 }, health = math.floor(time * 9) * i })
          end
        end
        scene:run(3, move)
        assert.same({ 0, 0 }, { client:stats().desyncs, host:stats().snapshots })
        flips = 30
        scene:run(6, move)
        scene:run(3)
        scene:assert_mirrored(client, ids)
        desyncs = desyncs + client:stats().desyncs
        Scene.assert_between(0, 4, host:stats().snapshots, "the snapshots")
      end)
      assert.is_true(desyncs >= 6)
    end)
  end
end)
