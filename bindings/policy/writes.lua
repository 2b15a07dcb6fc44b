-- Checks a policy's `writes`: what clients may do to each kind.
local writer = require("policy.arguments").writer

---@class CompiledWrite
---@field fields table<integer, { writable: boolean, low?: number[], high?: number[] }> by field
---@field check? function
---@field max_speed? number
---@field rate? number
---@field spawn_max? number
---@field shared? boolean
---@field request? boolean
---@field despawns? boolean

local KEYS = { "fields", "bounds", "max_speed", "rate", "check", "shared", "spawn", "request", "on_leave" }
local HAS_BOUNDS = { int = true, float = true, angle = true, vec2 = true, vec3 = true, position = true, unknown = true }
local SPAWN_MAX = 64

---One number stands for every component.
---@param place PolicyPlace
---@return number[]
local function read_bound(place)
  local numbers = {}
  for index, item in ipairs(place:items(true)) do
    numbers[index] = item:number(-math.huge, math.huge)
  end
  if type(place.value) == "number" then return { numbers[1], numbers[1], numbers[1] } end
  return numbers
end

---@param place PolicyPlace
---@param kind PolicyKind
---@return table<integer, table>
local function read_fields(place, kind)
  local fields, names, index_of, listed = {}, {}, {}, place:at("fields")
  for index, field in ipairs(kind) do
    -- Without a list, it takes a function to say what is allowed.
    local is_open = listed.value == nil and (type(place.value) == "function" or place:at("check").value ~= nil)
    fields[index], names[index], index_of[field.name] = { writable = is_open }, field.name, index
  end
  for _, item in ipairs(listed:items(true)) do
    if item:knows("field", item.value, names) then fields[index_of[item.value]].writable = true end
  end
  for _, member in ipairs(place:at("bounds"):members("field", names)) do
    local index = index_of[member.key]
    if not HAS_BOUNDS[kind[index].type] then
      member.place:fail('"%s" is not a number, so it has no bounds', member.key)
    end
    member.place:members("key", { "min", "max" })
    fields[index].low, fields[index].high = read_bound(member.place:at("min")), read_bound(member.place:at("max"))
  end
  return fields
end

---@param check any
---@param place PolicyPlace
---@param stopper fun(place: PolicyPlace): fun(text: string)
---@param shape Shape of an entity
---@return function?
local function wrap_check(check, place, stopper, shape)
  if type(check) ~= "function" then return check ~= nil and place:at("check"):expected("a function") or nil end
  local stop = stopper(place)
  return function(entity, changes, client)
    local answer = check(shape:guard(entity), shape:guard(changes), writer:guard(client))
    if type(answer) == "boolean" or type(answer) == "table" or answer == nil then return answer end
    stop("a write's function must return true, false or the fields to write, not " .. place.show(answer))
  end
end

---@param place PolicyPlace
---@param kind PolicyKind
---@param stopper fun(place: PolicyPlace): fun(text: string)
---@param shape Shape of an entity
---@return CompiledWrite
local function read_rule(place, kind, stopper, shape)
  local is_function = type(place.value) == "function"
  if not is_function then place:members("key", KEYS) end
  local spawn, on_leave, max_speed = place:at("spawn"), place:at("on_leave"), place:at("max_speed")
  if on_leave.value ~= nil then on_leave:knows("choice", on_leave.value, { "return", "despawn" }) end
  if max_speed.value ~= nil and not (kind[1] and kind[1].type == "position") then
    max_speed:fail("the kind has no position, so it has no speed")
  end
  return {
    fields = read_fields(place, kind),
    check = wrap_check(is_function and place.value or place:at("check").value, place, stopper, shape),
    max_speed = max_speed:positive(),
    rate = place:at("rate"):positive(),
    spawn_max = spawn.value == true and SPAWN_MAX or spawn.value and spawn:number(0, 100000) or 0,
    shared = place:at("shared"):boolean(),
    request = place:at("request"):boolean(),
    despawns = on_leave.value == "despawn",
  }
end

---@param place PolicyPlace
---@param schema PolicySchema
---@param stopper fun(place: PolicyPlace): fun(text: string)
---@return table<integer, CompiledWrite> by kind
return function(place, schema, stopper)
  local rules = {}
  for _, member in ipairs(place:members("kind", schema.kind_names)) do
    local index = schema.kind_index[member.key]
    member.place.label = "writes of " .. member.key
    rules[index] = read_rule(member.place, schema.kinds[index], stopper, schema.entity)
  end
  return rules
end
