local Scene = require("spec.support.scene")
local soldier = require("spec.core.server.animation.support.soldier")
local tl = require("tidelock")

local SCHEMA = { soldier = { yaw = { type = "angle", orients = true } } }
for name, field in pairs(soldier.SCHEMA.soldier) do
  SCHEMA.soldier[name] = field
end

local TICKS = 900
local SWAPPED = soldier.UPPER:gsub("length = 6", "%0, id = 30"):gsub("length = 0.1", "%0, id = 31")

local function act(scene, host, tick)
  local choice, speed = math.random(60), math.random(0, 8) / 4
  if tick == TICKS / 2 then scene:reload(soldier.policy({ upper = SWAPPED })) end
  if choice == 1 then host:set(1, { aiming = not host:get(1).aiming }) end
  if choice == 2 then host:play(1, "roll", { speed = 4 * speed }) end
  if choice == 3 or choice == 4 then host:play(1, math.random(2) == 1 and "fire" or "reload", { layer = "upper" }) end
  if choice == 4 or choice == 5 then host:play(1, nil, { layer = "upper", speed = speed }) end
  if choice == 6 then host:play(1, nil, { speed = speed }) end
end

-- Once its playback delay has settled.
local function connect(sim)
  local client = sim:connect()
  sim:step(1200)
  return client
end

local function drawn(client)
  local sample = client:sample(1)
  return sample and { sample.animation, sample.upper } or {}
end

-- Calls body(recording, host, sim, frames, told) with a new host, and with what a client drew and was told live.
local function each_recording(body)
  Scene.each_seed({ schema = SCHEMA, policy = soldier.policy({}), seeds = 4 }, function(scene, host, sim)
    local path, frames, client = scene.folder.path .. "/layers.tlr", {}, connect(sim)
    host:spawn("soldier", { id = 1 })
    assert(host:record(path))
    for tick = 1, TICKS do
      if tick > 30 and tick < TICKS - 30 then act(scene, host, tick) end
      sim:step()
      frames[tick] = drawn(client)
    end
    assert(host:stop_recording())
    local recording = assert(tl.recording(path))
    local replay = assert(tl.host({ schema = recording:about().schema, log = function() end }))
    body(recording, replay, tl.sim(replay), frames, soldier.told(client))
    replay:close()
    recording:close()
  end)
end

describe("a recording of animation layers", function()
  it("keeps the field that orients", function()
    each_recording(function(recording) assert.is_true(recording:about().schema.soldier.yaw.orients) end)
  end)

  it("is drawn and told as the live game was", function()
    each_recording(function(recording, host, sim, frames, told)
      local client = connect(sim)
      for tick = 1, TICKS do
        assert(recording:advance(host))
        sim:step()
        local found = drawn(client)
        assert.equal(#frames[tick], #found)
        for layer, expected in ipairs(frames[tick]) do
          for _, name in ipairs({ "time", "blend" }) do
            assert.near(expected[name], found[layer][name], 1e-6)
            found[layer][name] = expected[name]
          end
          assert.same(expected, found[layer], "tick " .. tick)
        end
      end
      assert.same(told, soldier.told(client))
    end)
  end)

  it("has each layer's state, speed and phase after a seek in either direction", function()
    each_recording(function(recording, host, sim, frames)
      local client = connect(sim)
      for _ = 1, 12 do
        local from = math.random(60, TICKS - 30)
        assert(recording:seek(host, from))
        sim:step()
        for _ = 1, 30 do
          assert(recording:advance(host))
          sim:step()
        end
        for layer, expected in ipairs(frames[from + 30]) do
          local found = drawn(client)[layer]
          assert.same({ expected.state, expected.speed }, { found.state, found.speed })
          assert.near(expected.time, found.time, 0.002)
        end
      end
    end)
  end)
end)
