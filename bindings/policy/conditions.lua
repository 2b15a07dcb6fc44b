-- Checks the `when` of a tier or an animation rule: the values that each field must have.
--
-- LuaJIT has no integers, so under it a policy writes one of 2^53 or more as a decimal string, which is called wide.
local Node = require("policy.node")

local Conditions = {}

---@class CompiledCondition
---@field low? number|string under LuaJIT, a large integer is a decimal string
---@field high? number|string
---@field bit? integer of flags, from 0
---@field text? string

---@alias ConditionReader fun(node: PolicyNode, field: PolicyField): CompiledCondition?, CompiledCondition?

---What a tier or an animation rule says of one field.
---@class CompiledField
---@field when? CompiledCondition[] one of them must hold
---@field tolerance? number
---@field immediate? boolean

local HAS_INTEGERS = _VERSION ~= "Lua 5.1"

---@param a number|string
---@param b number|string
---@return boolean
local function at_most(a, b)
  if type(a) ~= "string" or type(b) ~= "string" or tonumber(a) ~= tonumber(b) then return tonumber(a) <= tonumber(b) end
  if tonumber(a) < 0 then
    a, b = b, a
  end
  return #a < #b or #a == #b and a <= b
end

---@param value any
---@return boolean
local function is_wide(value)
  if HAS_INTEGERS or type(value) ~= "string" or not value:find("^%-?[1-9]%d*$") then return false end
  local fits = at_most("-9223372036854775808", value) and at_most(value, "9223372036854775807")
  return fits and math.abs(assert(tonumber(value))) >= 2 ^ 53
end

---Whether a number is so large that it may not be the integer that was written.
---@param n number
---@return boolean
local function is_rounded(n) return not HAS_INTEGERS and math.abs(n) >= 2 ^ 53 and math.abs(n) <= 2 ^ 63 end

---@param node PolicyNode
---@param field PolicyField
---@return integer? index from 0
local function find_value(node, field)
  for index, name in ipairs(field.values or {}) do
    if name == node.value then return field.ids and field.ids[name] or index - 1 end
  end
  node:knows(field.name, node.value, field.values or {})
end

---@param node PolicyNode
---@param field PolicyField
---@return number|string|nil
local function read_bound(node, field)
  if is_wide(node.value) then return node.value end
  local number, class = node:number(-math.huge, math.huge), Node.types[field.type].class
  if number and is_rounded(number) and (class == "integer" or class == "flags") then
    node:fail("%.0f may have lost digits as a number: give it as a decimal string", number)
  end
  return number
end

---@type ConditionReader
local function read_number(node, field)
  local value = node.value
  if type(value) == "number" and value == value or is_wide(value) then
    return { low = read_bound(node, field), high = value }
  end
  if type(value) ~= "table" then return node:expected("a number, or a range such as { min = 1, max = 5 }") end
  node:members("key", { "min", "max" })
  local low, high = read_bound(node:at("min"), field), read_bound(node:at("max"), field)
  if low and high and not at_most(low, high) then node:fail("min is above max") end
  return { low = low, high = high }
end

---@type ConditionReader
local function read_name(node, field)
  local index = find_value(node, field)
  return index and { low = index, high = index }
end

---By the class of the field's type.
---@type table<string, ConditionReader>
local READERS = {
  integer = read_number,
  real = read_number,
  angle = read_number,
  enum = read_name,
  animation = read_name,
  bool = function(node)
    local number = node:boolean() and 1 or 0
    return { low = number, high = number }
  end,
  ref = function(node)
    if node:boolean() then return { high = -1 }, { low = 1 } end
    return { low = 0, high = 0 }
  end,
  flags = function(node, field)
    if not field.values then return read_number(node, field) end
    local bit = find_value(node, field)
    return bit and { bit = bit }
  end,
  text = function(node)
    if type(node.value) == "string" then return { text = node.value } end
    return node:expected("text in quotes")
  end,
  unknown = function(node, field)
    local is_word = type(node.value) == "string" or type(node.value) == "boolean"
    return is_word and { text = tostring(node.value) } or read_number(node, field)
  end,
}

---@param node PolicyNode
---@param field PolicyField
---@return CompiledCondition[]
function Conditions.read(node, field)
  local row = Node.types[field.type]
  local read, conditions = row.width == 1 and not row.is_binary and READERS[row.class], {}
  if not read then return node:fail('"%s" is of type %s, which `when` cannot test', field.name, field.type) or {} end
  if type(node.value) == "table" and next(node.value) == nil then
    return node:fail("%s needs a value, a list of values, or a range such as { min = 1, max = 5 }", field.name) or {}
  end
  local is_list = type(node.value) == "table" and rawget(node.value, 1) ~= nil
  for _, item in ipairs(is_list and node:items() or { node }) do
    local first, second = read(item, field)
    conditions[#conditions + 1] = first
    conditions[#conditions + 1] = second
  end
  return conditions
end

---Whether every value that `later` accepts of a field, `earlier` accepts too.
---@param earlier CompiledCondition[]
---@param later? CompiledCondition[]
---@return boolean
local function accepts_all(earlier, later)
  for _, b in ipairs(later or { {} }) do
    local is_covered = false
    for _, a in ipairs(earlier) do
      local is_inside = at_most(a.low or -math.huge, b.low or -math.huge)
        and at_most(b.high or math.huge, a.high or math.huge)
      is_covered = is_covered or (is_inside and a.text == b.text and a.bit == b.bit)
    end
    if not is_covered then return false end
  end
  return true
end

---Whether the `when` of `earlier` holds for every entity that the `when` of `later` holds for.
---@param earlier table<integer, CompiledField>
---@param later table<integer, CompiledField>
---@return boolean
function Conditions.covers(earlier, later)
  for index, field in pairs(earlier) do
    if field.when and not accepts_all(field.when, later[index] and later[index].when) then return false end
  end
  return true
end

return Conditions
