-- "Keyframes" in docs/protocol.md. A keyframe holds its header by name and its visible fields by number.
local Reader = require("spec.core.protocol.support.decoder.reader")
local smooth = require("spec.core.protocol.support.decoder.smooth")
local word = require("spec.support.word")

local BLANK_FIELD = { 0, 0, 0, 0, mode = "resting", moving = 0, tolerance = 0, grain = 1, bytes = "" }
BLANK_FIELD.began, BLANK_FIELD.told = 0, false

local keyframe = {}

keyframe.blank = { tick = 0, tier = 0, period = 0, audience = 0, owner = 0, parent = 0, jumped = -math.huge }

local read = { smooth = smooth.read }

function read.discrete(reader, field, listed, b, context)
  if not listed then return b end
  context.note(field.type)
  if field.type == "bool" then return { 1 - b[1] } end
  if field.type == "ref" then return { reader:id() } end
  if field.type == "flags" then return { word.value(word.bxor(word.of(b[1]), reader:wide_number(2))) } end
  if field.type == "animation" then
    local head = b[1] + (b.speed and 256 or 0) + reader:signed(2)
    local value = { head % 256, began = context.tick - reader:number(1), told = reader:bit() }
    if head < 256 then return value end
    value.speed, value.phase = reader:number(7), reader:number(8)
    context.note("paced animation")
    return value
  end
  return { word.value(word.of(b[1]) + Reader.unzigzag(1 + reader:wide_number(field.type == "int" and 3 or 1))) }
end

function read.bulk(reader, _, listed, b, context)
  if not listed then return b end
  local is_apart = reader:bit()
  context.note(is_apart and "bulk apart" or "bulk inline")
  return { is_apart = is_apart, bytes = is_apart and "" or reader:difference(b.bytes) }
end

local function is_visible(key, field) return field.to < 3 and word.band(key.audience, field.to) == field.to end

local function read_belonging(reader, key, context)
  key.audience = reader:changed(2, key.audience)
  if reader:bit() then key.owner = reader:client_id() end
  if reader:bit() then key.parent = reader:id() end
  if reader:bit() then
    key.jumped, context.far = key.tick - reader:number(0), true
    context.note("jump")
  end
  for _, name in ipairs({ "audience", "owner", "parent" }) do
    if key[name] ~= context.base[name] then context.note(name) end
  end
end

-- Returns the tolerances that it states, by field.
local function read_header(reader, key, context)
  local tolerances, entering = {}, context.entering
  if not (entering or reader:bit()) then return tolerances end
  local belonging = reader:bit()
  if belonging then read_belonging(reader, key, context) end
  local has_tier = entering or not belonging or reader:bit()
  if not entering then
    context.note(not belonging and "tier header" or has_tier and "whole header" or "belonging header")
  end
  if not has_tier then return tolerances end
  key.tier, key.period = reader:number(0), 1 + reader:number(1)
  for f, field in ipairs(context.kind) do
    if field.class == "smooth" and is_visible(key, field) then
      tolerances[f] = reader:changed(3, (context.base[f] or BLANK_FIELD).tolerance)
    end
  end
  return tolerances
end

local function read_list(reader, key, kind)
  local listed = {}
  for first = 1, #kind, 8 do
    local group = {}
    for f = first, math.min(first + 7, #kind) do
      if is_visible(key, kind[f]) then group[#group + 1] = f end
    end
    if group[1] and (#kind <= 8 or reader:bit()) then
      for _, f in ipairs(group) do
        listed[f] = reader:bit()
      end
    end
  end
  return listed
end

-- `context` has kind, tick, shift, base, older, entering, follows and note.
function keyframe.read(reader, context, is_plain)
  local base, older, key = context.base, context.older or {}, {}
  for name in pairs(keyframe.blank) do
    key[name] = base[name]
  end
  key.tick, context.age, context.far = context.tick, context.tick - base.tick, context.entering
  local tolerances = is_plain and {} or read_header(reader, key, context)
  local listed = is_plain and {} or read_list(reader, key, context.kind)
  for _, class in ipairs({ "smooth", "discrete", "bulk" }) do
    for f, field in ipairs(context.kind) do
      if field.class == class and is_visible(key, field) then
        local b = base[f] or BLANK_FIELD
        key[f] = read[class](reader, field, listed[f], b, context, older[f], tolerances[f] or b.tolerance)
      end
    end
  end
  return key
end

return keyframe
