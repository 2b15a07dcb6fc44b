-- Plays a trace into a host, a tick at a time.

---@class TraceEntity
---@field trajectory Trajectory
---@field order integer among the trajectories
---@field first integer the tick of the trace's clock on which it spawns
---@field last integer
---@field row integer where the last look-up ended
---@field will_teleport? boolean between `row` and the next row
---@field id? integer the host's, once it has spawned

---@class TracePlayer: Playback
---@field traced TraceEntity[] in order of their first tick
---@field rate number
---@field teleport number
---@field alive TraceEntity[]
---@field waiting integer the next entity to spawn
local Player = {}
Player.__index = Player

---@param trajectories Trajectory[]
---@param rate number
---@param teleport number a longer step between two rows is a teleport
---@return TracePlayer
function Player.new(trajectories, rate, teleport)
  local self = { traced = {}, alive = {}, names = {}, entities = {}, waiting = 1, rate = rate, teleport = teleport }
  self.first, self.last = math.huge, -math.huge
  for index, trajectory in ipairs(trajectories) do
    local rows = trajectory.rows
    local first, last = math.ceil(rows[1][1] * rate - 1e-6), math.floor(rows[#rows][1] * rate + 1e-6)
    if first <= last then
      table.insert(self.traced, { trajectory = trajectory, order = index, first = first, last = last, row = 1 })
      self.first, self.last = math.min(self.first, first), math.max(self.last, last)
    end
  end
  if #self.traced == 0 then error("the trace is shorter than a tick", 0) end
  table.sort(self.traced, function(a, b) return a.first < b.first or (a.first == b.first and a.order < b.order) end)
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

-- One table serves every entity, since `tune` plays a trace many times over.
local position = {}
local fields = { position = position }

---Puts the trace at the present tick into `fields`.
---@param entity TraceEntity
---@return boolean? teleported since the entity's last tick
function Player:advance(entity)
  local rows, time, teleported = entity.trajectory.rows, self.tick / self.rate, false
  local a, b = rows[entity.row], rows[entity.row + 1]
  if not entity.id then entity.will_teleport = self:is_teleport(a, b) end
  while b and b[1] <= time + 1e-9 do
    teleported, entity.row = teleported or entity.will_teleport == true, entity.row + 1
    a, b = b, rows[entity.row + 1]
    entity.will_teleport = self:is_teleport(a, b)
  end
  if not b or entity.will_teleport then b = a end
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
  while self.traced[self.waiting] and self.traced[self.waiting].first <= self.tick do
    table.insert(self.alive, self.traced[self.waiting])
    self.waiting = self.waiting + 1
  end
  local alive = {}
  for _, entity in ipairs(self.alive) do
    if self.tick > entity.last then
      host:despawn(entity.id)
    else
      local teleported = self:advance(entity)
      if entity.id then
        host:set(entity.id, fields)
      else
        entity.id = assert(host:spawn("player", fields))
        self.names[entity.id], self.entities[entity.trajectory.id] = entity.trajectory.id, entity.id
      end
      if teleported then host:teleport(entity.id, fields.position) end
      alive[#alive + 1] = entity
    end
  end
  self.alive = alive
end

return Player
