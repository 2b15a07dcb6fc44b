-- Plays a trace into a host, a tick at a time.

---@class Actor
---@field track Track
---@field first integer the tick of the trace's clock on which it spawns
---@field last integer
---@field row integer where the last look-up ended
---@field entity? integer
---@field pose? number[] as last set

---@class TracePlayer
---@field actors Actor[] in order of their first tick
---@field first integer
---@field last integer
---@field tick integer the last one played
---@field rate number
---@field teleport number
---@field alive Actor[]
---@field waiting integer the next actor to spawn
local Player = {}
Player.__index = Player

---@param tracks Track[]
---@param rate number
---@param teleport number a longer step between two rows is a teleport
---@return TracePlayer
function Player.new(tracks, rate, teleport)
  local self = {
    actors = {},
    first = math.maxinteger,
    last = math.mininteger,
    rate = rate,
    teleport = teleport,
    alive = {},
    waiting = 1,
  }
  local order = {}
  for index, track in ipairs(tracks) do
    local first, last = math.ceil(track.rows[1][1] * rate - 1e-6), math.floor(track.rows[#track.rows][1] * rate + 1e-6)
    if first <= last then
      table.insert(self.actors, { track = track, first = first, last = last, row = 1 })
      order[track], self.first, self.last = index, math.min(self.first, first), math.max(self.last, last)
    end
  end
  if #self.actors == 0 then error("the trace is shorter than a tick", 0) end
  table.sort(
    self.actors,
    function(a, b) return a.first < b.first or (a.first == b.first and order[a.track] < order[b.track]) end
  )
  self.tick = self.first - 1
  return setmetatable(self, Player)
end

---@param degrees number
---@return number
function Player.turn(degrees) return (degrees + 180) % 360 - 180 end

---@param a number[] time, x, y, z, yaw
---@param b number[]
---@return number
function Player.distance(a, b) return math.sqrt((a[2] - b[2]) ^ 2 + (a[3] - b[3]) ^ 2 + (a[4] - b[4]) ^ 2) end

---@param a number[]
---@param b number[]
---@param share number
---@return number[]
function Player.blend(a, b, share)
  local pose = { [5] = a[5] + Player.turn(b[5] - a[5]) * share }
  for i = 1, 4 do
    pose[i] = a[i] + (b[i] - a[i]) * share
  end
  return pose
end

---The trace at one of the actor's ticks, and whether a teleport lies between it and the tick asked for before.
---@param actor Actor
---@param tick integer
---@return number[] pose
---@return boolean teleported
function Player:advance(actor, tick)
  local rows, time, teleported = actor.track.rows, tick / self.rate, false
  while rows[actor.row + 1] and rows[actor.row + 1][1] <= time + 1e-9 do
    teleported = teleported or Player.distance(rows[actor.row], rows[actor.row + 1]) > self.teleport
    actor.row = actor.row + 1
  end
  local a, b = rows[actor.row], rows[actor.row + 1]
  if not b or Player.distance(a, b) > self.teleport then return a, teleported end
  return Player.blend(a, b, math.max(time - a[1], 0) / (b[1] - a[1])), teleported
end

---Sets the next tick's state. `observe` sees each actor after it has moved.
---@param host tidelock.Host
---@param observe? fun(actor: Actor, teleported: boolean)
function Player:step(host, observe)
  self.tick = self.tick + 1
  while self.actors[self.waiting] and self.actors[self.waiting].first <= self.tick do
    table.insert(self.alive, self.actors[self.waiting])
    self.waiting = self.waiting + 1
  end
  local alive = {}
  for _, actor in ipairs(self.alive) do
    if self.tick > actor.last then
      host:despawn(actor.entity)
    else
      local pose, teleported = self:advance(actor, self.tick)
      local fields = { position = { pose[2], pose[3], pose[4] }, yaw = pose[5] }
      if actor.entity then
        host:set(actor.entity, fields)
      else
        actor.entity = assert(host:spawn("player", fields))
      end
      if teleported then host:teleport(actor.entity, fields.position) end
      actor.pose, alive[#alive + 1] = pose, actor
      if observe then observe(actor, teleported) end
    end
  end
  self.alive = alive
end

return Player
