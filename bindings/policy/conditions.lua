-- Checks a `when`: what each field must be. A list means any of its values.
local integers = require("policy.integers")

---@class CompiledCondition
---@field low? number|string under LuaJIT, a large integer is a decimal string
---@field high? number|string
---@field bit? integer of flags, from 0
---@field text? string

---@alias ConditionReader fun(place: PolicyPlace, field: PolicyField): CompiledCondition?, CompiledCondition?

---@param place PolicyPlace
---@param field PolicyField
---@return integer? index from 0
local function find_value(place, field)
  for index, name in ipairs(field.values or {}) do
    if name == place.value then return field.ids and field.ids[name] or index - 1 end
  end
  place:knows(field.name, place.value, field.values or {})
end

---@param place PolicyPlace
---@param field PolicyField
---@return number|string|nil
local function read_bound(place, field)
  if integers.is_wide(place.value) then return place.value end
  local number = place:number(-math.huge, math.huge)
  if number and integers.is_rounded(number) and (field.type == "int" or field.type == "flags") then
    place:fail("%.0f may have lost digits as a number: give it as a decimal string", number)
  end
  return number
end

---@type ConditionReader
local function read_number(place, field)
  local value = place.value
  if type(value) == "number" and value == value or integers.is_wide(value) then
    return { low = read_bound(place, field), high = value }
  end
  if type(value) ~= "table" then return place:expected("a number, or a range such as { min = 1, max = 5 }") end
  place:members("key", { "min", "max" })
  local low, high = read_bound(place:at("min"), field), read_bound(place:at("max"), field)
  if low and high and not integers.at_most(low, high) then place:fail("min is above max") end
  return { low = low, high = high }
end

---@type ConditionReader
local function read_name(place, field)
  local index = find_value(place, field)
  return index and { low = index, high = index }
end

---@type table<string, ConditionReader>
local READERS = {
  int = read_number,
  float = read_number,
  angle = read_number,
  enum = read_name,
  animation = read_name,
  bool = function(place)
    local number = place:boolean() and 1 or 0
    return { low = number, high = number }
  end,
  ref = function(place)
    if place:boolean() then return { high = -1 }, { low = 1 } end
    return { low = 0, high = 0 }
  end,
  flags = function(place, field)
    if not field.values then return read_number(place, field) end
    local bit = find_value(place, field)
    return bit and { bit = bit }
  end,
  string = function(place)
    if type(place.value) == "string" then return { text = place.value } end
    return place:expected("text in quotes")
  end,
  unknown = function(place, field)
    local is_word = type(place.value) == "string" or type(place.value) == "boolean"
    return is_word and { text = tostring(place.value) } or read_number(place, field)
  end,
}

---@param place PolicyPlace
---@param field PolicyField
---@return CompiledCondition[]
return function(place, field)
  local read, conditions = READERS[field.type], {}
  if not read then
    place:fail('"%s" is of type %s, which `when` cannot test', field.name, field.type)
    return conditions
  end
  if type(place.value) == "table" and next(place.value) == nil then
    place:fail("%s needs a value, a list of values, or a range such as { min = 1, max = 5 }", field.name)
    return conditions
  end
  local is_list = type(place.value) == "table" and rawget(place.value, 1) ~= nil
  for _, item in ipairs(is_list and place:items() or { place }) do
    local first, second = read(item, field)
    conditions[#conditions + 1] = first
    conditions[#conditions + 1] = second
  end
  return conditions
end
