-- Checks a policy's `conflicts`.
local contender = require("policy.arguments").contender

---@alias CompiledStrategy integer|function the number of a built-in one, as in C

---@class CompiledConflicts
---@field window number
---@field priorities { name: string, priority: number }[]
---@field kinds table<integer, CompiledStrategy>[] by kind and field; field 0 is the whole kind
---@field named table<integer, boolean> the kinds that the policy lists
---@field named_fields boolean[][] by kind and field, those that have a strategy of their own

local NAMES = { "timestamp", "priority", "last_write" }
local NUMBERS = { timestamp = 0, priority = 1, last_write = 2 }
local KEPT, REPLACED, MERGED = 0, 1, 2

---@param place PolicyPlace
---@param inherited CompiledStrategy
---@param stopper fun(place: PolicyPlace): fun(text: string)
---@return CompiledStrategy
local function read_strategy(place, inherited, stopper)
  local choose = place.value
  if type(choose) ~= "function" then
    return choose ~= nil and place:knows("strategy", choose, NAMES) and NUMBERS[choose] or inherited
  end
  local stop = stopper(place)
  return function(held, incoming)
    local answer = choose(contender:guard(held), contender:guard(incoming))
    if rawequal(answer, held) then return KEPT end
    if rawequal(answer, incoming) then return REPLACED end
    if type(answer) == "table" and answer.value ~= nil then return MERGED, answer.value end
    stop("a conflict's function must return one of its arguments or { value = ... }, not " .. place.show(answer))
  end
end

---@param place PolicyPlace
---@param kind PolicyKind
---@param default CompiledStrategy
---@param stopper fun(place: PolicyPlace): fun(text: string)
---@return table<integer, CompiledStrategy>
local function read_kind(place, kind, default, stopper)
  local is_table, names = type(place.value) == "table", {}
  if is_table then place:members("key", { "default", "fields" }) end
  local strategies = { [0] = read_strategy(is_table and place:at("default") or place, default, stopper) }
  for index, field in ipairs(kind) do
    names[index] = field.name
    strategies[index] = read_strategy(place:at("fields"):at(field.name), strategies[0], stopper)
  end
  place:at("fields"):members("field", names)
  return strategies
end

---@param place PolicyPlace
---@return { name: string, priority: number }[]
local function read_priorities(place)
  local names, priorities = {}, {}
  for name in next, type(place.value) == "table" and place.value or {} do
    names[#names + 1] = type(name) == "string" and #name < 128 and name or nil
  end
  for index, member in ipairs(place:members("name", names)) do
    priorities[index] = { name = member.key, priority = member.place:number(-1e15, 1e15) }
  end
  return priorities
end

---@param place PolicyPlace
---@param schema PolicySchema
---@param stopper fun(place: PolicyPlace): fun(text: string)
---@return CompiledConflicts
return function(place, schema, stopper)
  place:members("key", { "default", "window", "priorities", "kinds" })
  local default, kinds = read_strategy(place:at("default"), NUMBERS.timestamp, stopper), place:at("kinds")
  local conflicts = { window = place:at("window"):number(0, 86400) or 5, kinds = {}, named = {}, named_fields = {} }
  conflicts.priorities = read_priorities(place:at("priorities"))
  kinds:members("kind", schema.kind_names)
  for index, kind in ipairs(schema.kinds) do
    conflicts.kinds[index] = read_kind(kinds:at(kind.name), kind, default, stopper)
    conflicts.named[index] = kinds:at(kind.name).value ~= nil
    local fields = kinds:at(kind.name):at("fields").value
    conflicts.named_fields[index] = {}
    for f, field in ipairs(kind) do
      conflicts.named_fields[index][f] = type(fields) == "table" and rawget(fields, field.name) ~= nil
    end
  end
  return conflicts
end
