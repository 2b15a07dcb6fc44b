-- "Predicted entities", "Type 12: prediction" and "Animation rules" in docs/protocol.md.
local Reader = require("spec.core.protocol.support.decoder.reader")
local checksum = require("spec.core.protocol.support.decoder.checksum")
local fields = require("spec.core.protocol.support.decoder.fields")
local word = require("spec.support.word")

local ROLES = { [0] = "thing", "avatar", "player" }
local MISSING_INPUTS = { [0] = "wait", "neutral", "repeat" }

local prediction = {}

function prediction.read_list(decoder, bytes)
  local reader, next_slot = Reader.new(bytes), 0
  local list = { lag = reader:number(0), undoable = reader:number(0) }
  while reader:bit() do
    local entry = { slot = next_slot + reader:number(0), keyframe = reader:number(0) }
    local code = reader:number(0)
    entry.role, entry.kept, next_slot = ROLES[code % 3], math.floor(code / 3), entry.slot + 1
    if entry.role == "player" then
      entry.lag = reader:number(0)
      local input = Reader.new(reader:text(reader:number(2)))
      if decoder.input_kinds then
        entry.input, entry.fields = fields.read_packed(input, decoder.input_kinds)
      end
    end
    list[#list + 1] = entry
  end
  assert(reader:is_at_end(), "a list of another layout")
  return list
end

-- The slot of an entry in the latest packet's list, if its newest keyframe is the exact state.
function prediction.exact_slot(decoder, entry)
  local slot = decoder.slots[entry.slot]
  if not slot or entry.keyframe == 2 then return nil end
  local is_exact = entry.keyframe == 1 or decoder.tick - slot[#slot].tick <= math.max(entry.keyframe - 2, 0)
  return is_exact and slot or nil
end

function prediction.read_settings(decoder, reader)
  if not reader:bit() then return nil end
  local steady = decoder.input_kinds[reader:number(0)]
  local settings = { steady = steady and steady.name, missing_input = MISSING_INPUTS[reader:number(0)], kinds = {} }
  settings.catch_up, decoder.secret = reader:number(6), reader:wide_u(64)
  for _, kind in ipairs(decoder.kinds) do
    settings.kinds[kind.name] = reader:bit() or nil
  end
  return settings
end

-- Of a spawn by the step for that input, after `count` others.
function prediction.id(decoder, sequence, count)
  local mix = checksum.mix
  local hash = mix(word.bxor(mix(mix(word.bxor(decoder.secret, sequence)) + count), decoder.secret))
  return word.value(word.lshift(1, 47) + word.rshift(word.lshift(hash, 17), 17))
end

local function read_rule(reader, kind)
  local rule = { state = reader:u(8), faster_than = reader:double() }
  while reader:bit() do
    local condition = { field = kind[reader:number(2) + 1].name, low = reader:signed(0), high = reader:signed(0) }
    condition.flags, condition.text = reader:number(0), reader:text(reader:number(0))
    rule[#rule + 1] = condition
  end
  return rule
end

-- Takes the names of all sets' states, and each layer's kind and field, in the message's order.
function prediction.read_animation_rules(decoder, reader, states, layers)
  decoder.states = {}
  for _, name in ipairs(states) do
    decoder.states[name] = { hold = reader:bit(), priority = reader:signed(0) }
  end
  for _, layer in ipairs(layers) do
    local rules = { overrides = reader:bit() }
    rules.hysteresis = reader:bit() and reader:double() or nil
    while rules.hysteresis and reader:bit() do
      rules[#rules + 1] = read_rule(reader, layer.kind)
    end
    layer.field.rules = rules
  end
end

return prediction
