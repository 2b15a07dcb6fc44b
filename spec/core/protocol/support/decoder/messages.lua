-- "Messages" in docs/protocol.md: those that a host sends to a client that writes nothing.
local Reader = require("spec.core.protocol.support.decoder.reader")
local arithmetic = require("spec.core.protocol.support.decoder.arithmetic")
local binary = require("spec.support.compat").binary
local fields = require("spec.core.protocol.support.decoder.fields")
local prediction = require("spec.core.protocol.support.decoder.prediction")

local TYPES = { [0] = "hello", "bulk", "event", "error", "animations", "play", [8] = "part", [9] = "marker" }
TYPES[11], TYPES[12] = "full play", "prediction"

local messages, read = {}, {}

local function read_message(decoder, bytes)
  local reader = Reader.new(bytes)
  local name = assert(TYPES[reader:u(8)], "a message of another type")
  read[name](decoder, reader)
  assert(reader:is_at_end(), "a message of another layout: " .. name)
  decoder.note(name .. " message")
end

function read.hello(decoder, reader)
  assert(reader:u(16) == 3, "another version")
  reader:number(0)
  assert(reader:number(0) == 0, "a feature is required")
  decoder.shift = arithmetic.length(arithmetic.quotient(math.floor(reader:double()), 4))
  decoder.id = reader:u(64)
  decoder.kinds = fields.read_kinds(reader)
  decoder.input_kinds = reader:bit() and fields.read_kinds(reader)
  decoder.event_kinds = reader:bit() and fields.read_kinds(reader)
  reader:options()
end

function read.bulk(decoder, reader)
  local slot, tick, mask = decoder.slots[reader:number(6)], reader:number(16), reader:number(4)
  local is_whole = reader:bit()
  if not slot then
    reader.at = 8 * #reader.bytes
    return
  end
  for f in ipairs(slot.kind) do
    if arithmetic.has_bit(mask, f - 1) then
      local values = slot.streamed[f] or {}
      local old = not is_whole and values[1] and values[#values].bytes or ""
      values[#values + 1] = { tick = tick, sequence = decoder.sequence, bytes = reader:difference(old) }
      slot.streamed[f] = values
    end
  end
end

function read.event(decoder, reader)
  local event = { tick = reader:u(48), about = reader:id() }
  reader:pad()
  event.name, event.fields = fields.read_packed(reader, decoder.event_kinds)
  table.insert(decoder.events, event)
end

-- Returns the names of a layer's states, by number + 1.
local function read_layer(decoder, reader, sets)
  local set = reader:u(6)
  if set ~= 63 then return sets[set] or fields.STOCK_ANIMATIONS end
  local by_id, names = sets[reader:u(6)] or fields.STOCK_ANIMATIONS, {}
  for id = 0, 255 do
    names[(reader:bit() and reader:u(8) or id) + 1] = by_id[id + 1]
  end
  decoder.note("renumbered states")
  return names
end

function read.animations(decoder, reader)
  local sets, states, all_layers = {}, {}, {}
  for set = 1, reader:u(6) do
    sets[set] = {}
    for number = 0, 255 do
      if reader:bit() then
        sets[set][number + 1] = reader:name()
        states[#states + 1] = sets[set][number + 1]
        reader:bit()
        for _ = 1, 4 do
          if reader:bit() then reader:double() end
        end
      end
    end
  end
  for _, kind in ipairs(decoder.kinds) do
    local layers = {}
    for _, field in ipairs(kind) do
      if field.type == "animation" then table.insert(layers, field.name == "animation" and 1 or #layers + 1, field) end
    end
    if #layers == 0 then assert(reader:u(6) == 0, "states for no layer") end
    for _, field in ipairs(layers) do
      field.names = read_layer(decoder, reader, sets)
      all_layers[#all_layers + 1] = { kind = kind, field = field }
    end
  end
  reader:pad()
  if reader:is_at_end() then return end
  prediction.read_animation_rules(decoder, reader, states, all_layers)
  decoder.note("animation rules")
end

function read.prediction(decoder, reader) decoder.prediction = prediction.read_settings(decoder, reader) end

function read.error(_, reader) reader:u(8) end

function read.play(decoder, reader)
  reader:id()
  assert(reader:number(16) <= decoder.tick, "a play from the future")
  reader:u(8)
  return reader:number(4) > 0 and reader:u(8)
end

read["full play"] = function(decoder, reader)
  local returns = read.play(decoder, reader)
  assert(reader:number(2) <= 64, "no such field")
  if reader:bit() then decoder.note("change of speed") end
  assert(reader:number(7) <= 2000 and reader:number(8) < 4096000, "no such speed or phase")
  if returns then reader:number(7) end
end

function read.part(decoder, reader)
  local is_last, substream = reader:bit(), reader:u(7)
  local joined = (decoder.substreams[substream] or "") .. reader:rest()
  decoder.substreams[substream] = not is_last and joined or nil
  if is_last then read_message(decoder, joined) end
end

function read.marker(_, reader)
  assert(reader:id() > 0, "an end marker with no id")
  reader:number(6)
end

-- Reads each whole message that follows its size, and returns what is left.
local function read_sized(decoder, bytes, width)
  while #bytes >= width and #bytes >= width + binary.unpack("<I" .. width, bytes) do
    local message, rest = binary.unpack("<s" .. width, bytes)
    bytes = bytes:sub(rest)
    read_message(decoder, message)
  end
  return bytes
end

function messages.read_chunk(decoder, reader)
  local number = reader:expand(16, decoder.next_chunk)
  decoder.chunks[number] = reader:rest()
  while decoder.chunks[decoder.next_chunk] do
    decoder.stream = read_sized(decoder, decoder.stream .. decoder.chunks[decoder.next_chunk], 4)
    decoder.next_chunk = decoder.next_chunk + 1
  end
end

function messages.read_run(decoder, reader)
  assert(read_sized(decoder, reader:rest(), 2) == "", "a run of another layout")
end

return messages
