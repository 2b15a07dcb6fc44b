-- The controls of a replay: its position and speed, and the typed commands that change them.
local attempt = require("cli.support.attempt")
local portable = require("cli.support.portable")

---@class ReplayControls
---@field recording tidelock.Recording
---@field about tidelock.RecordingInfo
---@field speed number
---@field position number in ticks
---@field is_paused? boolean
---@field loops? boolean
local ReplayControls = {}
ReplayControls.__index = ReplayControls

ReplayControls.SPEEDS = { 0.01, 100 }
ReplayControls.HELP = "type pause, play, step, speed X, seek S, seek +S, seek -S or quit"

---@param recording tidelock.Recording
---@param speed number
---@param loops? boolean
---@return ReplayControls
function ReplayControls.new(recording, speed, loops)
  local self = { recording = recording, about = recording:about(), speed = speed, position = 0, loops = loops }
  return setmetatable(self, ReplayControls)
end

---@return number seconds
function ReplayControls:length() return self.about.ticks / self.about.tick_rate end

---@return string
function ReplayControls:status()
  local state = self.position == self.about.ticks and "ended" or self.is_paused and "paused" or "playing"
  local seconds, tick = self.position / self.about.tick_rate, math.floor(self.position)
  return portable.format("%s at %.2f s of %.2f (tick %d), speed %g", state, seconds, self:length(), tick, self.speed)
end

---@param host tidelock.Host
---@param seconds number
function ReplayControls:seek(host, seconds)
  local tick = math.floor(math.max(1, math.min(seconds * self.about.tick_rate + 0.5, self.about.ticks)))
  self.position = attempt(self.recording.seek, self.recording, host, tick)
end

---@param host tidelock.Host
---@param ticks number
function ReplayControls:advance(host, ticks)
  self.position = attempt(self.recording.advance, self.recording, host, ticks)
end

---@param host tidelock.Host
---@return boolean has_ended on this tick
function ReplayControls:tick(host)
  if self.is_paused then return false end
  if self.position < self.about.ticks then
    self:advance(host, self.speed)
    return self.position == self.about.ticks and not self.loops
  end
  if self.loops then self:seek(host, 0) end
  return false
end

---@param host tidelock.Host
---@param line string
---@return string answer
function ReplayControls:run_command(host, line)
  local verb, rest = line:lower():match("^%s*(%a*)%s*(.-)%s*$")
  local number = portable.number(rest)
  if (verb == "pause" or verb == "play" or verb == "step") and rest == "" then
    self.is_paused = verb ~= "play"
    if verb == "step" then self:advance(host, math.floor(self.position) + 1 - self.position) end
  elseif verb == "speed" then
    if not (number and number >= ReplayControls.SPEEDS[1] and number <= ReplayControls.SPEEDS[2]) then
      return ("speed takes a number from %g to %g"):format(ReplayControls.SPEEDS[1], ReplayControls.SPEEDS[2])
    end
    self.speed = number
  elseif verb == "seek" then
    if not number then return "seek takes seconds, such as 12.5, +10 or -10" end
    self:seek(host, number + (rest:find("^[+-]") and self.position / self.about.tick_rate or 0))
  elseif verb .. rest ~= "" then
    return ReplayControls.HELP
  end
  return self:status()
end

return ReplayControls
