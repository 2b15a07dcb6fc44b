local Scene = require("spec.support.scene")
local tl = require("tidelock")

local SPEED = 6
local POLICY = [[return { tiers = { %s { name = "far", rate = %d, tolerance = { position = 0.3 } } } }]]
local NEAR = [[return { tiers = { { name = "near", rate = 30, tolerance = { position = 0.05 } } } }]]

local function options(policy)
  return {
    schema = { unit = { position = "position", velocity = "vec3" } },
    policy = policy,
    host = {
      step = tl.walk({ input = "move", max_speed = SPEED }),
      inputs = { move = { x = "float", y = "float" } },
    },
    seeds = 3,
  }
end

-- How far from the host's path a watcher draws an avatar, frame by frame and sorted. With this much jitter, the host
-- applies up to seven inputs on one tick and then none for several.
local function errors_in_bursts(scene)
  local avatar = scene.host:spawn("unit")
  local mover = scene:connect({ avatar = avatar, latency = 0.4, jitter = 0.15, loss = 0 })
  local watcher, path, errors = scene:connect(Scene.CLEAN), {}, {}
  local function walk(time) mover:input("move", { x = math.cos(time), y = math.sin(time) }) end
  local function record() path[#path + 1] = scene.host:get(avatar).position end
  scene:run(3, walk, record)
  scene:run(20, walk, function()
    record()
    local tick, share = math.modf(watcher:stats().time * scene.tick_rate)
    local from, to, drawn = path[tick], path[tick + 1], watcher:sample(avatar).position
    local function off(axis) return from[axis] + (to[axis] - from[axis]) * share - drawn[axis] end
    errors[#errors + 1] = math.sqrt(off(1) ^ 2 + off(2) ^ 2)
  end)
  table.sort(errors)
  return errors
end

-- The host applies no input on some ticks and two on others, so such an avatar keeps missing a tick.
describe("another player's avatar, whose inputs arrive unevenly,", function()
  for name, faster in pairs({ ["the fastest tier"] = "", ["a slower tier"] = '{ name = "near", within = 1 },' }) do
    for _, rate in ipairs({ 6, 10 }) do
      it(("is drawn walking, not standing and jumping, at %d Hz in %s"):format(rate, name), function()
        Scene.each_seed(options(POLICY:format(faster, rate)), function(scene, host)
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

  it("is drawn making each burst of moves on the tick that it made it, at 30 Hz", function()
    Scene.each_seed(options(NEAR), function(scene)
      local errors = errors_in_bursts(scene)
      Scene.assert_between(0, 0.25, errors[#errors - #errors / 20], "the error at p95")
    end)
  end)

  it("is not sent gliding at the speed of a burst, in a slow tier", function()
    Scene.each_seed(options(POLICY:format('{ name = "near", within = 1 },', 6)), function(scene)
      local errors = errors_in_bursts(scene)
      Scene.assert_between(0, 2.5, errors[#errors], "the largest error")
    end)
  end)
end)
