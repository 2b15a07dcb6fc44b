-- At 20 ticks a second, the soldier walks at 0.5 and reloads at 1.5 from tick 21. On tick 41 its reload is paused and
-- it rolls at 2, which takes 10 ticks. On tick 71 its walk is paused.
local fixtures = require("spec.pinned.support.fixtures")
local tl = require("tidelock")

describe("the recording of layers of version2", function()
  local recording, host, sim, client

  local function drawn()
    local sample, layers = client:sample(1), {}
    for _, name in ipairs({ "animation", "upper" }) do
      layers[name] = { sample[name].state, sample[name].speed }
    end
    return layers, { sample.animation.time, sample.upper.time }
  end

  local function play(ticks)
    for _ = 1, ticks do
      assert(recording:advance(host))
      sim:step()
    end
  end

  before_each(function()
    recording = assert(tl.recording(fixtures.path("version2", "layers.tlr")))
    host = assert(tl.host({ schema = recording:about().schema, tick_rate = 20 }))
    sim = tl.sim(host)
    client = sim:connect()
  end)

  after_each(function()
    host:close()
    recording:close()
  end)

  it("has the field that orients", function() assert.is_true(recording:about().schema.soldier.yaw.orients) end)

  it("plays each layer at its speed, and tells of each start once", function()
    play(35)
    assert.same({ animation = { "walk", 0.5 }, upper = { "reload", 1.5 } }, (drawn()))
    play(13)
    assert.same({ animation = { "roll", 2 }, upper = { "reload", 0 } }, (drawn()))
    play(15)
    assert.same({ animation = { "walk", 0.5 }, upper = { "reload", 0 } }, (drawn()))
    play(30)
    local told = {}
    for _, event in ipairs(client:events()) do
      told[#told + 1] = event.state
    end
    assert.same({ "walk", "reload", "roll", "walk" }, told)
  end)

  it("seeks to the phase at which each layer was paused", function()
    assert(recording:seek(host, 140))
    sim:step(20)
    assert.same({ { animation = { "walk", 0 }, upper = { "reload", 0 } }, { 0.5, 1.5 } }, { drawn() })
  end)
end)
