-- Peers in virtual time, whose messages the spec carries.
local Folder = require("spec.support.folder")
local tl = require("tidelock")

local Circle = {}
Circle.__index = Circle
Circle.EPOCH = 1700000000
-- A write made in the same instant as another is dated a nanosecond later, so it needs a moment to fall due.
Circle.MOMENT = 0.001

-- The same name always gives the same secret and public key.
function Circle.keys(name) return tl.key_pair((name .. ("."):rep(32)):sub(1, 32)) end

-- Options for one peer among `names`, with `extra` laid over them.
function Circle.options(name, names, extra)
  local options = { name = name, secret = Circle.keys(name), peers = {} }
  for _, other in ipairs(names) do
    if other ~= name then options.peers[other] = { key = select(2, Circle.keys(other)) } end
  end
  for key, value in pairs(extra or {}) do
    options[key] = value
  end
  return options
end

-- `conflicts` is the source of that section of the policy.
function Circle.new(names, conflicts, extra)
  local self = setmetatable({ names = names, peers = {}, skews = {}, time = 0, extra = extra }, Circle)
  self.folder = Folder.new()
  self:save(conflicts or "{}")
  for _, name in ipairs(names) do
    self:start(name)
  end
  self:settle()
  return self
end

function Circle:save(conflicts)
  self.policy = self.folder:write("policy.lua", "return { conflicts = " .. conflicts .. " }")
end

-- Starts a peer afresh; `adjust` may change its options.
function Circle:start(name, adjust)
  local options = Circle.options(name, self.names, self.extra)
  options.manual, options.policy = true, self.policy
  if adjust then adjust(options) end
  if self.peers[name] then self.peers[name]:close() end
  self.peers[name] = assert(tl.peer(options))
  return self.peers[name]
end

-- Brings one peer to the present, and returns what it sends.
function Circle:collect(name) return self.peers[name]:advance(Circle.EPOCH + self.time + (self.skews[name] or 0)) end

-- Writes, and returns the message meant for `to` a moment later; all others are lost.
function Circle:write(name, id, fields, to)
  self:collect(name)
  self.peers[name]:set(id, fields)
  local outgoing = self:collect(name)
  self.time = self.time + Circle.MOMENT
  if to then self:collect(to) end
  for _, packet in ipairs(outgoing) do
    if packet.to == to then return packet.message end
  end
end

-- Lets time pass, then carries messages until none is left. `passes(from, to)` may cut links.
function Circle:settle(seconds, passes)
  self.time = self.time + (seconds or 0)
  repeat
    local outgoing = {}
    for _, name in ipairs(self.names) do
      for _, packet in ipairs(self:collect(name)) do
        if not passes or passes(name, packet.to) then outgoing[#outgoing + 1] = packet end
      end
    end
    for _, packet in ipairs(outgoing) do
      self.peers[packet.to]:receive(packet.message)
    end
  until #outgoing == 0
end

-- All that a peer shows, but for versions, which are its own.
function Circle.view(peer)
  local view = {}
  for _, id in ipairs(peer:characters()) do
    view[id] = peer:get(id)
    view[id].version = nil
  end
  return view
end

-- Drains a peer's events, and keeps those of one type.
function Circle.events(peer, type)
  local kept = {}
  for _, event in ipairs(peer:events()) do
    if event.type == type then kept[#kept + 1] = event end
  end
  return kept
end

function Circle:close()
  for _, peer in pairs(self.peers) do
    peer:close()
  end
  self.folder:remove()
end

return Circle
