-- A second reader of the host's packets, which follows docs/protocol.md so that the page cannot drift from the wire.
-- It expects sound packets in order, with gaps.
local Reader = require("spec.core.protocol.support.decoder.reader")
local binary = require("spec.support.compat").binary
local fields = require("spec.core.protocol.support.decoder.fields")
local keyframe = require("spec.core.protocol.support.decoder.keyframe")

local RECORDS, CHUNK = 1, 2
local HELLO, BULK, PLAY, PART, END = 0, 1, 5, 8, 9
local SPECIALS = { [0] = "late", "enter", "leave", "brief" }

local Decoder = {}
Decoder.__index = Decoder

function Decoder.new()
  local self = { sequence = 0, tick = 0, next_chunk = 0, stream = "", chunks = {}, slots = {}, complete = {} }
  self.substreams = {}
  self.seen = {} -- the forms met so far, for a spec to check its own reach
  return setmetatable(self, Decoder)
end

-- "On the wire" in docs/animation.md.
function Decoder:read_play(reader)
  local _, tick = reader:id(), reader:number(16)
  reader:u(8)
  if reader:number(4) > 0 then reader:u(8) end
  assert(tick <= self.tick and reader:is_at_end(), "a play of another layout")
end

function Decoder:read_part(reader)
  local is_last, substream = reader:bit(), reader:u(7)
  self.substreams[substream] = (self.substreams[substream] or "") .. reader.bytes:sub(3)
  if not is_last then return end
  self:read_message(Reader.new(self.substreams[substream]))
  self.substreams[substream] = nil
end

function Decoder:read_message(reader)
  local message = reader:u(8)
  if message == PLAY then return self:read_play(reader) end
  if message == PART then return self:read_part(reader) end
  if message == END then
    return assert(reader:id() > 0 and reader:number(6) and reader:is_at_end(), "an end of another layout")
  end
  if message == HELLO then
    assert(reader:u(16) == 3, "another version")
    self.features = reader:number(0)
    assert(reader:number(0) == 0, "a feature is required")
    self.shift = Reader.length(math.floor(reader:double() / 4))
    self.id = reader:u(64)
    self.kinds = fields.read_kinds(reader)
    self.inputs = reader:bit() and fields.read_kinds(reader)
    self.events = reader:bit() and fields.read_kinds(reader)
    reader:options()
    assert(reader:is_at_end(), "a hello of another layout")
    return
  end
  if message ~= BULK then return end
  local slot, tick, mask = self.slots[reader:number(6)], reader:number(16), reader:number(4)
  local is_whole = reader:bit()
  for f = 1, slot and #slot.kind or 0 do
    if Reader.has_bit(mask, f - 1) then
      local old = not is_whole and slot.streamed[f] and slot.streamed[f].bytes or ""
      slot.streamed[f] = { tick = tick, bytes = reader:difference(old) }
      self.seen.bulk = true
    end
  end
end

function Decoder:read_chunk(reader)
  local number = reader:expand(16, self.next_chunk)
  self.chunks[number] = reader.bytes:sub(math.ceil(reader.at / 8) + 1)
  while self.chunks[self.next_chunk] do
    self.stream, self.next_chunk = self.stream .. self.chunks[self.next_chunk], self.next_chunk + 1
  end
  while #self.stream >= 4 and #self.stream >= 4 + binary.unpack("<I4", self.stream) do
    local message, rest = binary.unpack("<s4", self.stream)
    self.stream = self.stream:sub(rest)
    self:read_message(Reader.new(message))
  end
end

function Decoder:read_key(reader, slot, context, is_plain)
  context.kind, context.shift = slot.kind, self.shift
  local key = keyframe.read(reader, context, is_plain)
  key.sequence, key.jumped = self.sequence, math.max(key.jumped, (slot[#slot] or key).jumped)
  slot[#slot + 1] = key
  for f = 1, #slot.kind do
    if key[f] and key[f].mode then self.seen[key[f].mode] = true end
  end
end

function Decoder:read_record(reader, index, acknowledged)
  local tick, slot = self.tick, self.slots[index]
  local form = reader:bit() and "plain" or reader:bit() and "listing" or reader:bit() and SPECIALS[reader:u(2)]
  self.seen[form or "skip"] = true
  if not form then return end
  if form ~= "plain" and form ~= "listing" then tick = tick - reader:number(0) end
  if form == "late" and tick == self.tick then return self:read_record(reader, index, acknowledged) end
  if form == "late" then form = reader:bit() and "plain" or assert(reader:bit()) and "listing" end
  if form == "brief" then reader:number(0) end
  if form == "enter" or form == "brief" then
    local id, kind = reader:id(), self.kinds[reader:u(Reader.length(#self.kinds - 1)) + 1]
    if reader:bit() then reader:number(0) end
    slot = slot or { id = id, kind = kind, streamed = {} }
    self:read_key(reader, slot, { tick = tick, base = keyframe.blank }, false)
  elseif form ~= "leave" then
    local at = #slot
    while slot[at].sequence > acknowledged do
      at = at - 1
    end
    self:read_key(reader, slot, { tick = tick, base = slot[at], older = slot[at - 1] }, form == "plain")
  end
  self.slots[index] = form ~= "leave" and form ~= "brief" and slot or nil
end

function Decoder:take_fragment(sequence, reader)
  local index, last = reader:u(4), reader:u(4)
  if index == 0 then self.parts = { sequence = sequence } end
  if not self.parts or self.parts.sequence ~= sequence or #self.parts ~= index then return end
  self.parts[index + 1] = reader.bytes:sub(4)
  if index < last then return end
  self.seen.fragment = true
  self:take(table.concat(self.parts))
end

local function read_input_ack(reader)
  local ack = { received = reader:u(16), backlog = reader:number(0), chunk = reader:number(0) }
  ack.early_chunks, ack.avatar_age = reader:number(0), reader:number(2) > 0 and reader:number(0)
  ack.handled, ack.handled_age = reader:number(0), reader:number(0)
  return ack
end

function Decoder:take(bytes)
  local reader, lags = Reader.new(bytes), {}
  local sequence = reader:expand(15, self.sequence)
  if reader:bit() then return self:take_fragment(sequence, reader) end
  local tick, acknowledged, body = reader:expand(16, self.tick), sequence - 1 - reader:number(3), reader:u(2)
  if reader:bit() then
    if reader:bit() then tick = reader:u(32) * 65536 + tick % 65536 end
    if reader:bit() then
      self.report = { rtt_ms = reader:number(7), fastest_period = reader:number(1) }
      self.terms = { up_interval_ms = reader:number(0), least_ms = reader:number(0), most_ms = reader:number(0) }
      assert(not reader:bit(), "this host has no step")
    end
    local lagging = reader:number(0)
    for tier = 0, 31 do
      lags[tier] = Reader.has_bit(lagging, tier) and reader:number(3) or nil
    end
    if reader:bit() then self.input_ack = read_input_ack(reader) end
    if reader:bit() then
      self.audit = { first = reader:number(5), count = reader:number(5), sum = reader:u(32), is_last = reader:bit() }
    end
  end
  if body == RECORDS and not self.kinds then return end
  self.sequence, self.tick = sequence, tick
  if body == CHUNK then return self:read_chunk(reader) end
  local order, index = body == RECORDS and not reader:bit() and reader:number(1), -1
  while not reader:is_at_end() do
    index = index + 1 + (order and reader:number(order) or 0)
    self:read_record(reader, index, acknowledged)
  end
  for tier = 0, 31 do
    self.complete[tier] = math.max(self.complete[tier] or 0, tick - (lags[tier] or 0))
  end
end

function Decoder:value_of(slot, f)
  local key, field, lanes = slot[#slot], slot.kind[f], {}
  if key[f].is_apart then return fields.from_bytes(field, slot.streamed[f].bytes) end
  if field.class == "bulk" then return fields.from_bytes(field, key[f].bytes) end
  if field.class == "discrete" then lanes = key[f] end
  for i = 1, field.class == "smooth" and field.width or 0 do
    lanes[i] = key[f][i] + keyframe.glide(key[f], i, math.max(self.complete[key.tier] - key.tick, 0), self.shift)
  end
  if field.type == "ref" and not self:slot_of(lanes[1]) then return nil end
  return fields.from_lanes(field, lanes)
end

function Decoder:slot_of(id)
  local latest
  for _, slot in pairs(self.slots) do
    if slot.id == id and (not latest or slot[1].tick > latest[1].tick) then latest = slot end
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
    if key[f] then state[field.name] = self:value_of(slot, f) end
  end
  return state
end

return Decoder
