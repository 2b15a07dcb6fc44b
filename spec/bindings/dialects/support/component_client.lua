-- A client with the habits of the one that the component protocol comes from. It takes a length and a message with one
-- read each, gives up after 10 silent seconds, and drops what overflows a queue that its game drains once a frame.
local binary = require("spec.support.compat").binary
local layouts = require("spec.bindings.dialects.support.layouts")

local DEADLINE_SECONDS, BUFFER_BYTES = 10, 4096

local Client = {}
Client.__index = Client

-- `clock` gives the time in seconds.
function Client.new(clock, capacity)
  local self = { clock = clock, capacity = capacity or 256, heard_at = clock(), queue = {}, entities = {}, events = {} }
  self.dropped, self.count, self.longest_silence = 0, 0, 0
  return setmetatable(self, Client)
end

function Client:note_silence()
  self.longest_silence = math.max(self.longest_silence, self.clock() - self.heard_at)
  assert(self.longest_silence < DEADLINE_SECONDS, "the read deadline passed")
end

function Client:deliver(bytes)
  self:note_silence()
  self.heard_at = self.clock()
  if #self.queue < self.capacity then return table.insert(self.queue, bytes) end
  self.dropped = self.dropped + 1
end

-- Reads all that has come. A read that finds nothing waits for the next call, and one that finds too little is fatal.
function Client:read(tcp)
  tcp:settimeout(0)
  while true do
    local bytes, _, part = tcp:receive(self.size or 4)
    if not bytes then return assert(part == "", "a short read lost the client its place") end
    if self.size then self:deliver(bytes) end
    self.size = not self.size and binary.unpack("<I4", bytes)
    assert((self.size or 0) <= BUFFER_BYTES, "a message is too large")
  end
end

-- Applies what is queued to `entities`, which holds each one's components, and returns the updates.
function Client:frame()
  self:note_silence()
  local updates = {}
  for index, bytes in ipairs(self.queue) do
    local update = layouts.state_update(bytes)
    local known, is_empty = self.entities[update.id], not next(update.components)
    updates[index] = update
    if update.id == 0 then
      if not is_empty then table.insert(self.events, update.components) end
    elseif is_empty then
      self.entities[update.id], self.count = nil, self.count - (known and 1 or 0)
    else
      self.entities[update.id], self.count = known or {}, self.count + (known and 0 or 1)
      for name, data in pairs(update.components) do
        self.entities[update.id][name] = data
      end
    end
  end
  self.queue = {}
  return updates
end

function Client:x_of(id) return self.entities[id] and (binary.unpack("<d", self.entities[id].position)) end

return Client
