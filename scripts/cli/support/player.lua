-- Plays a trace into a host, a tick at a time.

---@class Actor
---@field track Track
---@field first integer the tick of the trace's clock on which it spawns
---@field last integer
---@field row integer where the last look-up ended
---@field will_teleport boolean between that row and the next
---@field entity? integer

---@class TracePlayer: Playback
---@field actors Actor[] in order of their first tick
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
    first = math.huge,
    last = -math.huge,
    rate = rate,
    teleport = teleport,
    alive = {},
    names = {},
    entities = {},
    waiting = 1,
  }
  local order = {}
  for index, track in ipairs(tracks) do
    local first, last = math.ceil(track.rows[1][1] * rate - 1e-6), math.floor(track.rows[#track.rows][1] * rate + 1e-6)
    if first <= last then
      table.insert(self.actors, { track = track, first = first, last = last, row = 1, will_teleport = false })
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

---@param a? number[] time, x, y, z, yaw
---@param b? number[]
---@return boolean
function Player:is_teleport(a, b)
  if not (a and b) then return false end
  local x, y, z = b[2] - a[2], b[3] - a[3], b[4] - a[4]
  return math.sqrt(x * x + y * y + z * z) > self.teleport
end

-- One table serves every actor, since `tune` plays a trace many times over.
local position = {}
local fields = { position = position }

---Puts the trace at the present tick into `fields`.
---@param actor Actor
---@return boolean teleported since the actor's last tick
function Player:advance(actor)
  local rows, time, teleported = actor.track.rows, self.tick / self.rate, false
  local a, b = rows[actor.row], rows[actor.row + 1]
  if not actor.entity then actor.will_teleport = self:is_teleport(a, b) end
  while b and b[1] <= time + 1e-9 do
    teleported, actor.row = teleported or actor.will_teleport, actor.row + 1
    a, b = b, rows[actor.row + 1]
    actor.will_teleport = self:is_teleport(a, b)
  end
  if not b or actor.will_teleport then b = a end
  local share = b ~= a and time > a[1] and (time - a[1]) / (b[1] - a[1]) or 0
  for axis = 1, 3 do
    local from = a[axis + 1]
    position[axis] = from + (b[axis + 1] - from) * share
  end
  fields.yaw = a[5] + ((b[5] - a[5] + 180) % 360 - 180) * share
  return teleported
end

---Sets the next tick's state.
---@param host tidelock.Host
function Player:step(host)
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
      local teleported = self:advance(actor)
      if actor.entity then
        host:set(actor.entity, fields)
      else
        actor.entity = assert(host:spawn("player", fields))
        self.names[actor.entity], self.entities[actor.track.id] = actor.track.id, actor.entity
      end
      if teleported then host:teleport(actor.entity, fields.position) end
      alive[#alive + 1] = actor
    end
  end
  self.alive = alive
end

return Player
