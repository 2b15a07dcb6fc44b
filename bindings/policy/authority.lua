-- Checks a policy's `writes`, which say what clients may do to each kind, and its `conflicts`.
local Node = require("policy.node")
local Shapes = require("policy.shapes")

local Authority = {}

---The checked values of a write rule's keys, by name, with the members below added.
---@class CompiledWrite
---@field fields table<integer, { writable: boolean, low?: number[], high?: number[] }> by field
---@field check? function
---@field [string] any

---@alias CompiledStrategy integer|function the tl_strategy of a built-in one

---One kind's strategies by field, where field 0 is the whole kind.
---@class CompiledStrategies
---@field named table<integer, true> the fields that have a strategy of their own
---@field [integer] CompiledStrategy

local writer, contender = Shapes.writer, Shapes.contender
local HAS_BOUNDS = { integer = true, real = true, angle = true, unknown = true } -- by class
local SPAWN_MAX = 64
local STRATEGY_NAMES = { "timestamp", "priority", "last_write" }
local STRATEGIES = { timestamp = 0, priority = 1, last_write = 2 }
local KEPT, REPLACED, MERGED = 0, 1, 2 -- as in tl_outcome

---One number stands for every component.
---@param node PolicyNode
---@return number[]
local function read_bound(node)
  local numbers = {}
  for index, item in ipairs(node:items(true)) do
    numbers[index] = item:number(-math.huge, math.huge)
  end
  if type(node.value) == "number" then return { numbers[1], numbers[1], numbers[1] } end
  return numbers
end

---@param node PolicyNode
---@param kind PolicyKind
---@return table<integer, table>
local function read_fields(node, kind)
  local fields, names, index_of, listed = {}, {}, {}, node:at("fields")
  for index, field in ipairs(kind) do
    -- With no list of fields, all are writable if a function checks the writes, and otherwise none.
    local is_open = listed.value == nil and (type(node.value) == "function" or node:at("check").value ~= nil)
    fields[index], names[index], index_of[field.name] = { writable = is_open }, field.name, index
  end
  for _, item in ipairs(listed:items(true)) do
    if item:knows("field", item.value, names) then fields[index_of[item.value]].writable = true end
  end
  for _, member in ipairs(node:at("bounds"):members("field", names)) do
    local index = index_of[member.key]
    if not HAS_BOUNDS[Node.types[kind[index].type].class] then
      member.node:fail('"%s" is not a number, so it has no bounds', member.key)
    end
    member.node:members("key", { "min", "max" })
    fields[index].low, fields[index].high = read_bound(member.node:at("min")), read_bound(member.node:at("max"))
  end
  return fields
end

---@param check any
---@param node PolicyNode
---@param shape Shape of an entity
---@return function?
local function wrap_check(check, node, shape)
  if type(check) ~= "function" then return check ~= nil and node:at("check"):expected("a function") or nil end
  local stop = node:stopper()
  return function(entity, changes, client)
    local answer = check(shape:guard(entity), shape:guard(changes), writer:guard(client))
    if type(answer) == "boolean" or type(answer) == "table" or answer == nil then return answer end
    stop("a write's function must return true, false or the fields to write, not " .. node.show(answer))
  end
end

---@param node PolicyNode
---@return number?
local function read_spawn(node) return node.value == true and SPAWN_MAX or node.value and node:number(0, 1e5) or nil end

---@param node PolicyNode
---@param kind PolicyKind
---@param shape Shape of an entity
---@return CompiledWrite
local function read_rule(node, kind, shape)
  local is_function = type(node.value) == "function"
  if not is_function then node:check_names("write") end
  node:at("on_leave"):check(Node.sections.write.rows.on_leave)
  if node:has("max_speed") and not (kind[1] and kind[1].type == "position") then
    node:at("max_speed"):fail("the kind has no position, so it has no speed")
  end
  local fields = read_fields(node, kind)
  local check = wrap_check(is_function and node.value or node:at("check").value, node, shape)
  local rule = node:read("write", { "max_speed", "rate", "spawn" }, { spawn = read_spawn })
  rule.fields, rule.check = fields, check
  return rule
end

---@param node PolicyNode
---@param schema PolicySchema
---@param conflicts PolicyNode
---@return table<integer, CompiledWrite> rules by kind
function Authority.read_writes(node, schema, conflicts)
  local rules = {}
  for _, member in ipairs(node:members("kind", schema.kind_names)) do
    local index = schema.kind_index[member.key]
    member.node.label = "writes of " .. member.key
    rules[index] = read_rule(member.node, schema.kinds[index], schema.entity)
    -- A kind that `conflicts` lists has several writers, unless its rule says otherwise.
    if rules[index].shared == nil then rules[index].shared = conflicts:at("kinds"):has(member.key) end
  end
  return rules
end

---@param node PolicyNode
---@param inherited CompiledStrategy
---@return CompiledStrategy
local function read_strategy(node, inherited)
  local choose = node.value
  if type(choose) ~= "function" then
    return choose ~= nil and node:knows("strategy", choose, STRATEGY_NAMES) and STRATEGIES[choose] or inherited
  end
  local stop = node:stopper()
  return function(held, incoming)
    local answer = choose(contender:guard(held), contender:guard(incoming))
    if rawequal(answer, held) then return KEPT end
    if rawequal(answer, incoming) then return REPLACED end
    if type(answer) == "table" and answer.value ~= nil then return MERGED, answer.value end
    stop("a conflict's function must return one of its arguments or { value = ... }, not " .. node.show(answer))
  end
end

---@param node PolicyNode
---@param kind PolicyKind
---@param default CompiledStrategy
---@return CompiledStrategies
local function read_kind(node, kind, default)
  local is_table, fields, names = type(node.value) == "table", node:at("fields"), {}
  if is_table then node:check_names("kind_conflicts") end
  local strategies = { [0] = read_strategy(is_table and node:at("default") or node, default), named = {} }
  for index, field in ipairs(kind) do
    names[index], strategies.named[index] = field.name, fields:has(field.name) or nil
    strategies[index] = read_strategy(fields:at(field.name), strategies[0])
  end
  fields:members("field", names)
  return strategies
end

---@param node PolicyNode
---@return { name: string, priority: number }[]
local function read_priorities(node)
  local names, priorities = {}, {}
  for name in next, type(node.value) == "table" and node.value or {} do
    names[#names + 1] = type(name) == "string" and #name < 128 and name or nil
  end
  for index, member in ipairs(node:members("name", names)) do
    priorities[index] = { name = member.key, priority = member.node:number(-1e15, 1e15) }
  end
  return priorities
end

---@param node PolicyNode
---@param schema PolicySchema
---@return table values of the section's plain keys
---@return { name: string, priority: number }[] priorities
---@return CompiledStrategies[] strategies by kind
function Authority.read_conflicts(node, schema)
  local default = read_strategy(node:check_names("conflicts"):at("default"), STRATEGIES.timestamp)
  local values, priorities, strategies = node:read("conflicts"), read_priorities(node:at("priorities")), {}
  node:at("kinds"):members("kind", schema.kind_names)
  for index, kind in ipairs(schema.kinds) do
    strategies[index] = read_kind(node:at("kinds"):at(kind.name), kind, default)
  end
  return values, priorities, strategies
end

return Authority
