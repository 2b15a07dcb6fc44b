-- "The checksum" in docs/protocol.md.
local records = require("spec.core.protocol.support.decoder.records")
local word = require("spec.support.word")

local bxor, rshift = word.bxor, word.rshift

local function constant(high, low) return word.lshift(high, 32) + low end

local ADDING = constant(0x9E3779B9, 0x7F4A7C15)
local MIXING = { constant(0xBF58476D, 0x1CE4E5B9), constant(0x94D049BB, 0x133111EB) }

local checksum = {}

local function add(sum, value) return bxor(bxor(sum, rshift(sum, 29)), word.of(value)) * ADDING end

local function mix(value)
  value = bxor(value, rshift(value, 30)) * MIXING[1]
  value = bxor(value, rshift(value, 27)) * MIXING[2]
  return bxor(value, rshift(value, 31))
end
checksum.mix = mix

-- `values` are those that the stream has carried for a field, oldest first.
local function hash(values, acknowledged)
  for at = #values, 1, -1 do
    local value = values[at]
    if value.sequence <= acknowledged then
      local h, padded = word.of(#value.bytes), value.bytes .. ("\0"):rep(7)
      for first = 1, #value.bytes, 8 do
        h = mix(bxor(mix(h), word.from_bytes(padded, first)))
      end
      return word.band(mix(bxor(h, value.tick)), 0xFFFFFFFF)
    end
  end
  return 0
end

local function animation_lane(value)
  local low = (value.told and 256 or 0) + value[1]
  if not value.speed then return 512 * value.began + low end
  local pace = word.lshift(value.speed, 30) + word.lshift(value.phase, 41) + word.lshift(1, 63)
  return pace + 512 * (value.began % 2097152) + low
end

local function add_field(sum, field, value, note)
  if field.class == "bulk" then
    for at = 1, #value.bytes do
      sum = add(sum, value.bytes:byte(at))
    end
    return add(sum, #value.bytes)
  end
  if field.type == "animation" then return add(sum, animation_lane(value)) end
  for lane = 1, field.width do
    sum = add(sum, value[lane])
    if value.mode == "gliding" then
      sum = add(sum, value.velocities[lane])
      note("checksum of a glide")
    end
  end
  return sum
end

local function add_slot(sum, slot, key, decoder)
  for f in ipairs(slot.kind) do
    if key[f] and key[f].is_apart then
      sum = mix(bxor(sum, hash(slot.streamed[f] or {}, decoder.acknowledged)))
      decoder.note("checksum of a field apart")
    end
  end
  sum = add(add(add(sum, slot.id), key.owner), key.parent)
  for f, field in ipairs(slot.kind) do
    if key[f] and not key[f].is_apart then sum = add_field(sum, field, key[f], decoder.note) end
  end
  return sum
end

-- Reads a checksum, and raises unless the decoder's slots give the same.
function checksum.verify(decoder, reader)
  local first, count, stated = reader:number(5), reader:number(5), reader:u(32)
  reader:bit()
  local sum = word.of(0)
  for index = first, first + count - 1 do
    local slot = decoder.slots[index]
    local at = slot and records.baseline(slot, decoder.acknowledged)
    if at then sum = add_slot(sum, slot, slot[at], decoder) end
  end
  assert(word.value(rshift(sum, 32)) == stated, "another checksum")
  decoder.note("checksum")
end

return checksum
