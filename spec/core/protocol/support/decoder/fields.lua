-- The schema in the hello, and what a field's lanes and bytes mean.
local Reader = require("spec.core.protocol.support.decoder.reader")
local arithmetic = require("spec.core.protocol.support.decoder.arithmetic")
local word = require("spec.support.word")

local function words(text)
  local list = {}
  for name in text:gmatch("%S+") do
    list[#list + 1] = name
  end
  return list
end

local TYPES = words("bool int float angle vec2 vec3 quat position enum flags string bytes ref list map animation")
local CLASSES = words("bool int enum flags ref animation real angle quat text collection")
local CLASS_OF = { float = "real", vec2 = "real", vec3 = "real", position = "real" }
CLASS_OF.string, CLASS_OF.bytes, CLASS_OF.list, CLASS_OF.map = "text", "text", "collection", "collection"
local ANIMATIONS = words("idle walk run attack cast hit death jump crouch use fall swim")
local SMOOTH_LANES = { float = 1, angle = 1, vec2 = 2, vec3 = 3, quat = 4, position = 3 }
local DEFAULT_STEPS = { angle = 0.1, quat = 0.0001, position = 0.01 }
local BULK = { string = true, bytes = true, list = true, map = true }

local fields = { STOCK_ANIMATIONS = ANIMATIONS }

local function round(value) return math.floor(value + 0.5) end

local function read_field(reader)
  local field = { name = reader:name(), type = TYPES[reader:number(3) + 1], of = TYPES[reader:number(0) + 1] }
  local class, lanes = CLASSES[reader:number(3) + 1], reader:number(1)
  assert(class == (CLASS_OF[field.type] or field.type), "another class")
  assert(lanes == (SMOOTH_LANES[field.type] or class == "collection" and 0 or 1), "another width")
  field.to = reader:number(0)
  local is_flat = reader:bit()
  field.is_team = reader:bit()
  for _, option in ipairs({ "min", "max", "step" }) do
    field[option] = reader:bit() and reader:double() or nil
  end
  field.names = field.type == "animation" and ANIMATIONS or {}
  for i = 1, reader:number(0) do
    field.names[i] = reader:name()
  end
  field.orients = reader:options()[1] == ""
  field.class = SMOOTH_LANES[field.type] and "smooth" or BULK[field.type] and "bulk" or "discrete"
  field.scalar = (field.type == "list" or field.type == "map") and field.of or field.type
  field.width = is_flat and 2 or SMOOTH_LANES[field.scalar] or 1
  local step = field.step or DEFAULT_STEPS[field.scalar] or 0.001
  field.circle = field.scalar == "angle" and round(360 / step) or 0
  field.divisor = math.abs(1 / step - round(1 / step)) < 1e-12 / step and round(1 / step) or 1 / step
  if field.circle > 0 then field.divisor = field.circle / 360 end
  return field
end

function fields.read_kinds(reader)
  local kinds = {}
  for k = 1, reader:number(2) do
    kinds[k] = { name = reader:name() }
    for f = 1, reader:number(2) do
      kinds[k][f] = read_field(reader)
    end
    reader:options()
  end
  return kinds
end

function fields.from_lanes(field, lanes)
  local value = {}
  if SMOOTH_LANES[field.scalar] then
    for i, lane in ipairs(lanes) do
      value[i] = (field.circle > 0 and lane % field.circle or lane) / field.divisor
    end
    return field.width == 1 and value[1] or value
  elseif field.scalar == "flags" and field.names[1] then
    for i, name in ipairs(field.names) do
      value[name] = arithmetic.has_bit(lanes[1], i - 1) or nil
    end
    return value
  elseif field.scalar == "bool" then
    return lanes[1] == 1
  end
  return field.names[lanes[1] + 1] or lanes[1]
end

function fields.from_bytes(field, bytes)
  if field.scalar == field.type then return bytes end
  local reader, items = Reader.new(bytes), {}
  while not reader:is_at_end() do
    local key, lanes = field.type == "map" and reader:text(tonumber(reader:varint())) or #items + 1, {}
    for i = 1, BULK[field.scalar] and 0 or field.width do
      lanes[i] = word.value(Reader.unzigzag(reader:varint()))
    end
    items[key] = BULK[field.scalar] and reader:text(tonumber(reader:varint())) or fields.from_lanes(field, lanes)
  end
  return items
end

-- "Packed fields". Returns the kind's name and the values.
function fields.read_packed(reader, kinds)
  local kind, values = kinds[reader:number(2) + 1], {}
  for _, field in ipairs(kind) do
    local lanes = {}
    for i = 1, field.class == "bulk" and 0 or field.width do
      lanes[i] = field.type == "ref" and reader:id() or reader:signed(4)
    end
    if field.class == "bulk" then
      values[field.name] = fields.from_bytes(field, reader:text(reader:number(4)))
    else
      values[field.name] = fields.from_lanes(field, lanes)
    end
  end
  return kind.name, values
end

return fields
