local Scene = require("spec.support.scene")
local tl = require("tidelock")

local SPEED = 6
local POLICY = [[return { tiers = { %s { name = "far", rate = %d, tolerance = { position = 0.3 } } } }]]

-- The host applies no input on some ticks and two on others, so such an avatar keeps missing a tick.
describe("another player's avatar, whose inputs arrive unevenly,", function()
  for name, faster in pairs({ ["the fastest tier"] = "", ["a slower tier"] = '{ name = "near", within = 1 },' }) do
    for _, rate in ipairs({ 6, 10 }) do
      it(("is drawn walking, not standing and jumping, at %d Hz in %s"):format(rate, name), function()
        Scene.each_seed({
          schema = { unit = { position = "position", velocity = "vec3" } },
          policy = POLICY:format(faster, rate),
          host = {
            step = tl.walk({ input = "move", max_speed = SPEED }),
            inputs = { move = { x = "float", y = "float" } },
          },
          seeds = 3,
        }, function(scene, host)
          local avatar = host:spawn("unit")
          local mover, watcher =
            scene:connect({ avatar = avatar, jitter = 0.025, loss = 0 }), scene:connect(Scene.CLEAN)
          local function walk(time) mover:input("move", { x = math.cos(time), y = math.sin(time) }) end
          scene:run(3, walk)
          local last, speeds = watcher:sample(avatar).position, {}
          scene:run(10, walk, function()
            local now = watcher:sample(avatar).position
            speeds[#speeds + 1] = math.sqrt((now[1] - last[1]) ^ 2 + (now[2] - last[2]) ^ 2) * scene.tick_rate / SPEED
            last = now
          end)
          table.sort(speeds)
          Scene.assert_between(0.25, 1, speeds[#speeds / 20], "the share of its speed at p5")
          Scene.assert_between(1, 2, speeds[#speeds - #speeds / 100], "the share of its speed at p99")
        end)
      end)
    end
  end
end)
