-- A second reader of the host's packets, which follows docs/protocol.md so that the page cannot drift from the wire.
-- It expects packets in order, with gaps, and raises at whatever the page does not allow.
local Reader = require("spec.core.protocol.support.decoder.reader")
local arithmetic = require("spec.core.protocol.support.decoder.arithmetic")
local binary = require("spec.support.compat").binary
local checksum = require("spec.core.protocol.support.decoder.checksum")
local fields = require("spec.core.protocol.support.decoder.fields")
local messages = require("spec.core.protocol.support.decoder.messages")
local prediction = require("spec.core.protocol.support.decoder.prediction")
local records = require("spec.core.protocol.support.decoder.records")
local smooth = require("spec.core.protocol.support.decoder.smooth")

local BODIES = { [0] = "no body", "records", "chunk", "unreliable messages" }
local READERS = { records = records.read, chunk = messages.read_chunk, ["unreliable messages"] = messages.read_run }

local Decoder = {}
Decoder.__index = Decoder

-- `on_keyframe(slot, keyframe, is_brief)` sees each keyframe as it is read. `seen` counts the parts of the format by
-- name, so that a spec can check its own reach.
function Decoder.new(on_keyframe, seen)
  local self = { sequence = 0, tick = 0, slots = {}, slot_sets = {}, complete = {}, on_keyframe = on_keyframe }
  self.next_chunk, self.chunks, self.stream, self.substreams, self.events = 0, {}, "", {}, {}
  function self.note(name) seen[name] = (seen[name] or 0) + 1 end
  return setmetatable(self, Decoder)
end

function Decoder:take_fragment(sequence, reader)
  local index, last = reader:u(4), reader:u(4)
  if index == 0 then self.parts = { sequence = sequence } end
  if not self.parts or self.parts.sequence ~= sequence or #self.parts ~= index then return end
  self.parts[index + 1] = reader:rest()
  assert(index == last or #self.parts[index + 1] == 1197, "a fragment of another size")
  if index < last then return end
  self.note("fragments")
  self:take(table.concat(self.parts))
end

local function read_report(reader)
  local report = { rtt_ms = reader:number(7), fastest_period = reader:number(1) }
  report.up_interval_ms, report.least_ms, report.most_ms = reader:number(0), reader:number(0), reader:number(0)
  if reader:bit() then
    report.snap, report.fade_ms = binary.unpack("<f", reader:text(4)), reader:number(7)
  end
  return report
end

local function read_input_ack(decoder, reader)
  local ack = { received = reader:u(16), backlog = reader:number(0), chunk = reader:number(0) }
  ack.early_chunks, ack.avatar_age = reader:number(0), reader:number(2) > 0 and reader:number(0)
  ack.kept = ack.avatar_age and reader:number(0)
  ack.handled, ack.handled_age = reader:number(0), reader:number(0)
  local list_size = reader:number(0)
  if list_size > 0 then
    reader:pad()
    ack.predicted = prediction.read_list(decoder, reader:text(list_size))
  end
  return ack
end

-- The optional parts of a long head. Returns the tick.
function Decoder:read_extras(reader, tick, lags)
  if reader:bit() then
    tick = reader:u(32) * 65536 + tick % 65536
    self.note("whole tick")
  end
  if reader:bit() then
    self.report = read_report(reader)
    self.note("report")
  end
  local lagging = reader:number(0)
  for tier = 0, 31 do
    lags[tier] = arithmetic.has_bit(lagging, tier) and reader:number(3) or nil
  end
  if lagging ~= 0 then self.note("lag") end
  if reader:bit() then
    self.input_ack = read_input_ack(self, reader)
    self.note("input ack")
  end
  if reader:bit() then checksum.verify(self, reader) end
  return tick
end

function Decoder:take(bytes)
  local reader, lags = Reader.new(bytes), {}
  local sequence, is_short = reader:expand(14, self.sequence), reader:bit()
  if not is_short and reader:bit() then return self:take_fragment(sequence, reader) end
  assert(sequence > self.sequence, "a packet out of order")
  local tick = reader:expand(is_short and 8 or 16, self.tick)
  self.acknowledged = sequence - 1 - reader:number(3)
  local body = is_short and "records" or BODIES[reader:u(2)]
  if body == "records" and not self.kinds then return end
  if not is_short and reader:bit() then tick = self:read_extras(reader, tick, lags) end
  assert(tick >= self.tick, "a tick that goes back")
  self.sequence, self.tick = sequence, tick
  self.note(is_short and "short head" or "long head")
  self.note(body)
  if READERS[body] then READERS[body](self, reader) end
  assert(reader:is_at_end(), "more than padding after the body")
  if body ~= "records" and body ~= "no body" then return end
  for tier = 0, 31 do
    self.complete[tier] = math.max(self.complete[tier] or 0, tick - (lags[tier] or 0))
  end
end

local function normalize(lanes, unit)
  local size = math.sqrt(lanes[1] ^ 2 + lanes[2] ^ 2 + lanes[3] ^ 2 + lanes[4] ^ 2)
  for i, lane in ipairs(lanes) do
    lanes[i] = lane * unit / size
  end
end

local function bytes_of(slot, f)
  local inline, values = slot.inline[f], slot[#slot][f].is_apart and slot.streamed[f] or {}
  local streamed = values[#values]
  if streamed and (not inline or streamed.tick >= inline.tick) then return streamed.bytes end
  return inline and inline[f].bytes
end

function Decoder:value_of(slot, f)
  local key, field, lanes = slot[#slot], slot.kind[f], {}
  if field.class == "bulk" then return fields.from_bytes(field, bytes_of(slot, f)) end
  if field.class == "discrete" then lanes = key[f] end
  for i = 1, field.class == "smooth" and field.width or 0 do
    lanes[i] = key[f][i] + smooth.glide(key[f], i, math.max(self.complete[key.tier] - key.tick, 0), self.shift)
  end
  if field.type == "quat" and key[f].mode == "gliding" then normalize(lanes, field.divisor) end
  if field.type == "ref" and not self:slot_of(lanes[1]) then return nil end
  return fields.from_lanes(field, lanes)
end

function Decoder:slot_of(id)
  local latest
  for _, slot in pairs(self.slots) do
    if slot.id == id and (not latest or slot.entered > latest.entered) then latest = slot end
  end
  return latest
end

-- The newest state, in the shape of host:get.
function Decoder:get(id)
  local slot = self:slot_of(id)
  if not slot then return nil end
  local key = slot[#slot]
  local state = { id = id, kind = slot.kind.name }
  state.owner, state.parent = key.owner ~= 0 and key.owner or nil, key.parent ~= 0 and key.parent or nil
  for f, field in ipairs(slot.kind) do
    if key[f] and key[f].is_apart and not bytes_of(slot, f) then return nil end
    if key[f] then state[field.name] = self:value_of(slot, f) end
  end
  return state
end

return Decoder
