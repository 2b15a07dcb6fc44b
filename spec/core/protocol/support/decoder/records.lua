-- "Records" in docs/protocol.md. A slot holds its entity's keyframes by number, oldest first.
local arithmetic = require("spec.core.protocol.support.decoder.arithmetic")
local keyframe = require("spec.core.protocol.support.decoder.keyframe")

local TYPES = { [0] = "enter", "stated age", "leave", "follow", "brief", "marker" }
local SET_SLOTS, SET_SEQUENCES = 512, 32

local records = {}

-- The place in a slot of the newest keyframe that the host knows the client to have, if any.
function records.baseline(slot, acknowledged)
  for at = #slot, 1, -1 do
    if slot[at].sequence <= acknowledged then return at end
  end
end

local function add_keyframe(decoder, reader, slot, context, is_plain)
  context.kind, context.shift, context.note = slot.kind, decoder.shift, decoder.note
  local key = keyframe.read(reader, context, is_plain)
  local newest = slot[#slot] or key
  assert(key.tick >= newest.tick, "a keyframe that goes back in time")
  key.sequence, key.jumped = decoder.sequence, math.max(key.jumped, newest.jumped)
  slot[#slot + 1] = key
  for f, field in ipairs(slot.kind) do
    if field.class == "bulk" and key[f] and not key[f].is_apart then slot.inline[f] = key end
  end
  decoder.on_keyframe(slot, key, context.is_brief)
end

local function read_entry(decoder, reader, slot, tick, is_brief)
  local id, kind = reader:id(), decoder.kinds[reader:u(arithmetic.length(#decoder.kinds - 1)) + 1]
  if reader:bit() then assert(reader:number(0) <= tick, "born before the first tick") end
  if slot and slot.id == id and slot.kind == kind and slot[#slot].tick <= tick then
    decoder.note("repeated entry")
  else
    slot = { id = id, kind = kind, entered = decoder.sequence, inline = {}, streamed = {} }
  end
  local context = { tick = tick, base = keyframe.blank, entering = true, is_brief = is_brief }
  add_keyframe(decoder, reader, slot, context, false)
  return slot
end

local function read_difference(decoder, reader, slot, age, is_plain)
  local at = assert(slot and records.baseline(slot, decoder.acknowledged), "a difference with no base")
  decoder.note(is_plain and "plain" or "listing")
  add_keyframe(decoder, reader, slot, { tick = decoder.tick - age, base = slot[at], older = slot[at - 1] }, is_plain)
  for _ = 1, at - 2 do
    table.remove(slot, 1)
  end
end

local function read_follow(decoder, reader, slot, tick)
  local is_plain, size = reader:bit(), reader:number(5)
  local finish = reader.at + size
  decoder.note(slot and "follow taken" or "follow skipped")
  if slot then
    add_keyframe(decoder, reader, slot, { tick = tick, base = slot[1], follows = true }, is_plain)
    assert(reader.at == finish, "a follow record of another size")
  end
  assert(finish <= 8 * #reader.bytes, "a follow record past the end")
  reader.at = finish
end

local function read_record(decoder, reader, index, head)
  local slot = decoder.slots[index]
  local is_plain = head.all_plain or reader:bit()
  if is_plain or reader:bit() then
    local age = head.has_ages and reader:u(1) or 0
    if age == 1 then decoder.note("age of one") end
    return read_difference(decoder, reader, slot, age, is_plain)
  end
  local form = assert(TYPES[reader:number(1)], "a record of a later release")
  decoder.note(form)
  if form == "marker" then
    assert(reader:u(2) == 0, "a marker of another layout")
    form = TYPES[reader:number(1)]
    assert(form == "leave" or form == "brief", "a marker before another record")
  end
  local age = reader:number(0)
  if form == "stated age" then return read_difference(decoder, reader, slot, 1 + age, reader:bit()) end
  if form == "follow" then return read_follow(decoder, reader, slot, decoder.tick - age, form == "brief") end
  if form == "brief" then assert(reader:number(0) <= age, "a brief that ends before its keyframe") end
  if form ~= "leave" then slot = read_entry(decoder, reader, slot, decoder.tick - age, form == "brief") end
  decoder.slots[index] = form == "enter" and slot or nil
end

local function read_head(reader)
  local code, head = reader:number(1), {}
  if code == 5 then
    head.back, head.changes = 1 + reader:number(3), reader:number(2)
    head.order = head.changes ~= 0 and reader:u(3)
  else
    head.order = code < 5 and code or code - 1
  end
  head.all_plain, head.has_ages = reader:bit(), reader:bit()
  return head
end

-- Returns the packet's slots in rising order.
local function read_changes(decoder, reader, head)
  local earlier = assert(decoder.slot_sets[decoder.sequence - head.back], "a slot set that was not kept")
  local set, indexes, index = {}, {}, -1
  for member in pairs(earlier) do
    set[member] = true
  end
  for _ = 1, head.changes do
    index = index + 1 + reader:gap(head.order)
    decoder.note(set[index] and "slot removed" or "slot added")
    set[index] = not set[index] or nil
  end
  for member in pairs(set) do
    indexes[#indexes + 1] = member
  end
  table.sort(indexes)
  return indexes
end

function records.read(decoder, reader)
  local head, set = read_head(reader), {}
  local function read_slot(index)
    read_record(decoder, reader, index, head)
    set[index] = index < SET_SLOTS or nil
  end
  decoder.note(head.all_plain and "all plain" or "not all plain")
  decoder.note(head.has_ages and "has ages" or "no ages")
  decoder.note(not head.back and "slots by gaps" or head.changes == 0 and "same slot set" or "changed slot set")
  if head.back then
    for _, index in ipairs(read_changes(decoder, reader, head)) do
      read_slot(index)
    end
  else
    local index = -1
    while not reader:is_at_end() do
      local gap = reader:gap(head.order)
      if gap >= 8 * arithmetic.power(head.order) then decoder.note("long gap") end
      index = index + 1 + gap
      read_slot(index)
    end
  end
  decoder.slot_sets[decoder.sequence] = set
  for sequence in pairs(decoder.slot_sets) do
    if sequence <= decoder.sequence - SET_SEQUENCES then decoder.slot_sets[sequence] = nil end
  end
end

return records
