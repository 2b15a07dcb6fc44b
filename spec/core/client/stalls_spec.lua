local Scene = require("spec.support.scene")
local shell = require("spec.support.shell")
local between = Scene.assert_between

local FRAMES_A_SECOND = 100
-- Latency, jitter, loss and burst. These are the named links less their loss, which would blur what is timed.
local LINKS = { lan = "0.001 0.0005 0 0", mobile = "0.05 0.025 0 0", tor = "0.4 0.15 0 0" }

local function play(seed, tick_rate, link, seconds, changes)
  local frames = {}
  local line = ("%s/spec/stalls %d %d %s %g %s"):format(shell.BUILD, seed, tick_rate, LINKS[link], seconds, changes)
  for received, drawn, time in shell.output(line):gmatch("%S+ (%S+) (%S+) (%S+) %S+\n") do
    frames[#frames + 1] = { received = tonumber(received), drawn = tonumber(drawn), time = tonumber(time) }
  end
  return frames
end

-- How far the playback is behind what has come, on average over the second from that frame.
local function lag(frames, first)
  local sum = 0
  for index = first, first + FRAMES_A_SECOND - 1 do
    sum = sum + frames[index].received - frames[index].time
  end
  return sum / FRAMES_A_SECOND
end

describe("the picture", function()
  -- Each has what happens from the fifth second on, and when the host is heard again at the earliest.
  local CASES = {
    ["a short stall"] = { "skip 5 0.3", 5.3 },
    ["a long stall"] = { "skip 5 8", 13 },
    ["a stall whose ticks are made up"] = { "burst 5 3", 8 },
    ["repeated stalls"] = { "skip 5 0.6 skip 6 1.5 burst 8 0.5 skip 9 1", 10 },
    ["an outage"] = { "outage 5 3", 8 },
    ["a step up in latency"] = { "latency 5 1.2", 6.2, links = { "lan" } },
    ["a step down in latency"] = { "latency 0 1.2 latency 5 0.001", 5, links = { "lan" } },
  }
  for name, case in pairs(CASES) do
    it("moves within half a second of " .. name .. ", and soon has its delay back", function()
      for seed, link in ipairs(case.links or { "lan", "mobile", "tor" }) do
        for _, tick_rate in ipairs({ 10, 60 }) do
          local frames = play(seed, tick_rate, link, case[2] + 6, case[1])
          local first = math.floor(case[2] * FRAMES_A_SECOND) + 1
          while frames[first].received == frames[first - 1].received do
            first = first + 1
          end
          local what = (" over %s at %d Hz"):format(link, tick_rate)
          between(0.03, 10, frames[first + FRAMES_A_SECOND / 2].drawn - frames[first].drawn, "the move" .. what)
          local slack = link == "tor" and 0.15 or 0.05
          between(-slack, slack, lag(frames, first + 3 * FRAMES_A_SECOND) - lag(frames, 380), "the added lag" .. what)
          for index = 3 * FRAMES_A_SECOND, #frames do
            assert(frames[index].time >= frames[index - 1].time, "the time ran backward" .. what)
          end
        end
      end
    end)
  end

  for _, link in ipairs({ "mobile", "tor" }) do
    it("keeps an even pace through the jitter of " .. link, function()
      for seed = 1, 3 do
        local frames = play(seed, 60, link, 40, "")
        for index = 5 * FRAMES_A_SECOND, #frames do
          between(0.79, 1.26, (frames[index].time - frames[index - 1].time) * FRAMES_A_SECOND, "the clock's speed")
        end
      end
    end)
  end
end)
