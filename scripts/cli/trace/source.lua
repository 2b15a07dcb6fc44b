-- Opens what `--trace` names, so that it can be played into any number of hosts.
local Player = require("cli.trace.player")
local read_trace = require("cli.trace.reader")
local recordings = require("cli.support.recording")
local world = require("cli.support.world")

---One pass through a source. Ticks are on the source's own clock.
---@class Playback
---@field first integer
---@field last integer
---@field tick integer the last one played; `first - 1` at the start
---@field names table<integer, string> what the file calls each entity so far, by the host's id
---@field entities table<string, integer> the reverse
---@field begin? fun(self: Playback, host: tidelock.Host) before any client connects
---@field step fun(self: Playback, host: tidelock.Host) sets the next tick's state

---@class Source
---@field schema tidelock.Schema
---@field events? tidelock.Schema
---@field tick_rate? number the rate at which it was recorded, if that is plain
---@field is_recording? boolean it has a rate and policies of its own
---@field has fun(name: string): boolean whether the file has an entity of that id
---@field play fun(tick_rate: number): Playback

local STEPS_SAMPLED = 2000
local COMMON_RATES = { 10, 15, 20, 25, 30, 50, 60, 100, 120 }

---The whole rate that fits the usual step between an entity's rows.
---@param trajectories Trajectory[]
---@return integer?
local function plain_rate(trajectories)
  local steps = {}
  for _, trajectory in ipairs(trajectories) do
    for index = 2, math.min(#trajectory.rows, STEPS_SAMPLED - #steps) do
      steps[#steps + 1] = trajectory.rows[index][1] - trajectory.rows[index - 1][1]
    end
  end
  table.sort(steps)
  if #steps == 0 then return nil end
  local usual, sum = table.move(steps, math.ceil(#steps * 0.1), math.ceil(#steps * 0.9), 1, {}), 0
  for _, step in ipairs(usual) do
    sum = sum + step
  end
  local rate, spread = #usual / sum, usual[#usual] - usual[1]
  local whole = math.floor(rate + 0.5)
  if spread < 0.0011 and whole >= 1 and whole <= 1000 and math.abs(rate / whole - 1) < 0.005 then return whole end
  -- A game that records as it runs has uneven steps, and falls a little short of its rate.
  for _, common in ipairs(COMMON_RATES) do
    if spread * rate < 0.5 and math.abs(rate / common - 1) < 0.06 then return common end
  end
end

---@param path string
---@param teleport number
---@return Source
local function open_csv(path, teleport)
  local trajectories, ids = read_trace(path), {}
  for _, trajectory in ipairs(trajectories) do
    ids[trajectory.id] = true
  end
  return {
    schema = world.schema,
    tick_rate = plain_rate(trajectories),
    has = function(name) return ids[name] == true end,
    play = function(tick_rate) return Player.new(trajectories, tick_rate, teleport) end,
  }
end

---@param path string
---@param teleport number a longer step between two rows of a CSV is a teleport
---@return Source
return function(path, teleport)
  if recordings.is_one(path) then return recordings.source(path) end
  return open_csv(path, teleport)
end
