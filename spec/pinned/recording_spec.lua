local fixtures = require("spec.pinned.support.fixtures")
local tl = require("tidelock")

for _, version in ipairs(fixtures.VERSIONS) do
  describe("the recording of " .. version, function()
    local ticks = fixtures.lines(version, "recording.jsonl")
    local pinned = table.remove(ticks, 1)
    local recording, host, sim

    local function states() return fixtures.states(host, pinned.ids) end

    before_each(function()
      recording = assert(tl.recording(fixtures.path(version, "recording.tlr")))
      local about = recording:about()
      host = assert(tl.host({ schema = about.schema, events = about.events, tick_rate = about.tick_rate }))
      sim = tl.sim(host)
    end)

    after_each(function()
      host:close()
      recording:close()
    end)

    it("opens whole, with its schemas", function()
      local about = recording:about()
      for name, value in pairs(pinned.about) do
        assert.same(value, fixtures.plain(about[name]), name)
      end
    end)

    it("has its notes", function()
      local notes = {}
      assert(recording:scan(function(note) notes[#notes + 1] = fixtures.plain(note) end))
      assert.same(pinned.notes, notes)
    end)

    it("plays each tick as its host had it, and a spectator is told what happened", function()
      local client, events = sim:connect(), {}
      for tick, expected in ipairs(ticks) do
        assert(recording:advance(host))
        sim:step()
        assert.same(expected, states(), "tick " .. tick)
      end
      sim:step(20)
      assert.same(pinned.events, fixtures.sort_events(client, events))
    end)

    it("seeks to each tick, backward", function()
      for tick = #ticks, 1, -1 do
        assert(recording:seek(host, tick))
        assert.same(ticks[tick], states(), "tick " .. tick)
      end
    end)

    it("moves between ticks, but not across a teleport", function()
      for _, halfway in ipairs(pinned.halfway) do
        assert(recording:seek(host, halfway.after))
        assert(recording:advance(host, 0.5))
        local x = host:get(halfway.id).position[1]
        assert(x == halfway.x[1] or x == halfway.x[2], "x is " .. x)
      end
    end)
  end)
end
