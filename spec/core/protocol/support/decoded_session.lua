-- A simulated host whose packets to one client also go to the decoder. Each keyframe that the decoder reads is held
-- against what the host had at that keyframe's tick.
local Decoder = require("spec.core.protocol.support.decoder.packets")
local Folder = require("spec.support.folder")
local arithmetic = require("spec.core.protocol.support.decoder.arithmetic")
local assert = require("luassert")
local smooth = require("spec.core.protocol.support.decoder.smooth")
local tl = require("tidelock")

local Session = {}
Session.__index = Session

-- `options` are those of tl.host, with the policy's source for `policy`.
function Session.new(options, seed)
  math.randomseed(seed)
  local self = setmetatable({ folder = Folder.new(), seen = {}, loss = 0 }, Session)
  self.ids, self.despawned, self.history = {}, {}, {}
  options.policy = self.folder:write("policy.lua", options.policy)
  self.host = assert(tl.host(options))
  self.sim = tl.sim(self.host, { seed = seed })
  self.decoder = Decoder.new(function(...) self:check_keyframe(...) end, self.seen)
  return self
end

function Session:close()
  self.host:close()
  self.folder:remove()
end

-- The tap does the losing, so that the built-in client acknowledges exactly what the decoder took.
function Session:connect(avatar, latency)
  local function tap(bytes)
    if math.random() < self.loss then return false end
    self.decoder:take(bytes)
    return true
  end
  self.client = self.sim:connect({ avatar = avatar, latency = latency, tap = tap })
  return self.client
end

function Session:spawn(kind, values)
  local id = assert(self.host:spawn(kind, values))
  self.ids[id] = true
  return id
end

-- What it had last may still be sent, in a brief.
function Session:despawn(id)
  self.ids[id], self.despawned[id] = nil, self.host:get(id)
  self.host:despawn(id)
end

function Session:step(ticks)
  local states = self.despawned
  self.despawned = {}
  for id in pairs(self.ids) do
    states[id] = self.host:get(id)
  end
  for _ = 1, ticks or 1 do
    self.history[self.host:stats().ticks + 1] = states
    self.sim:step()
  end
end

local function check_lanes(field, value, truth, key)
  for lane = 1, field.width do
    local exact = math.floor((field.width == 1 and truth or truth[lane]) * field.divisor + 0.5)
    local off = math.abs(arithmetic.turn(value[lane] - exact, field.circle))
    if off > (smooth.is_moving(value, lane) and value.tolerance or 0) then
      error(("lane %d of a %s %s is %d off at tick %d"):format(lane, value.mode, field.name, off, key.tick))
    end
  end
end

-- A brief need not have the host's smooth values.
function Session:check_keyframe(slot, key, is_brief)
  local truth = self.history[key.tick][slot.id]
  assert(key.owner == (truth.owner or 0) and key.parent == (truth.parent or 0), "another owner or parent")
  if is_brief then return end
  for f, field in ipairs(slot.kind) do
    if key[f] and field.class == "smooth" then check_lanes(field, key[f], truth[field.name], key) end
  end
end

-- Takes the names of parts of the format, between commas.
function Session:assert_reached(names)
  local unreached = {}
  for name in names:gmatch("%w[^,]*") do
    if not self.seen[name] then unreached[#unreached + 1] = name end
  end
  assert.same({}, unreached)
end

return Session
