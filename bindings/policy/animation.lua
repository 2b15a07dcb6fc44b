-- Checks a policy's `animation`. It also gives the schema's animation fields their names, for any `when` to use.
local Place = require("policy.place")
local read_conditions = require("policy.conditions")
local read_states = require("policy.states")

---@class CompiledRule
---@field state integer
---@field faster_than? number
---@field when table<integer, CompiledCondition[]> by field
---@field place PolicyPlace
---@field is_faulty boolean it has errors, so what it would match is not known

---@class CompiledMapping
---@field set? integer the states; the stock ones if there is none
---@field hysteresis? number
---@field yields? boolean to a state that the game sets
---@field rules? CompiledRule[]
---@field choose? fun(entity: table): integer

---@class CompiledAnimation
---@field sets CompiledState[][]
---@field kinds table<integer, CompiledMapping>

local SETS_MAX = 32

---@param kind PolicyKind
---@param key "name"|"type"
---@param value string
---@return PolicyField?, integer?
local function find_field(kind, key, value)
  for index, field in ipairs(kind) do
    if field[key] == value then return field, index end
  end
end

---@param field PolicyField
---@param states? CompiledState[]
local function name_states(field, states)
  local names, ids = {}, {}
  for index, state in ipairs(states or field.values or {}) do
    names[index] = states and state.name or state
    ids[names[index]] = states and state.id or index - 1
  end
  field.values, field.ids = names, ids
end

---@param place PolicyPlace
---@param kind PolicyKind
---@param field PolicyField
---@param schema PolicySchema
---@return CompiledRule? rule unless it asks for a field that the kind lacks
local function read_rule(place, kind, field, schema)
  local failures_before = place.noted.failures
  place:members("key", { "state", "when", "faster_than" })
  local state, applies = place:at("state"), true
  local rule = { state = field.ids[state.value], faster_than = place:at("faster_than"):number(0), when = {} }
  if state.value == nil then
    place:fail('a rule needs its state, as in state = "walk"')
  elseif not rule.state then
    state:knows("state", state.value, field.values or {})
  end
  for _, member in ipairs(place:at("when"):members("field", schema.field_names)) do
    local tested, index = find_field(kind, "name", member.key)
    if tested and index then rule.when[index] = read_conditions(member.place, tested) end
    applies = applies and tested ~= nil
  end
  rule.place, rule.is_faulty = place, place.noted.failures > failures_before
  return applies and rule or nil
end

---@param choose function
---@param field PolicyField
---@param stop fun(text: string)
---@return fun(entity: table): integer?
local function wrap_function(choose, field, stop)
  return function(entity)
    local answer = choose(entity)
    local id = answer == nil and 0 or field.ids[answer]
    if id then return id end
    if type(answer) == "string" then
      stop("animation: unknown state " .. Place.show(answer) .. Place.hint(answer, field.values or {}))
    end
    stop("animation: rules must return a state's name or nil, not " .. Place.show(answer))
  end
end

---@param place PolicyPlace
---@param schema PolicySchema
---@param stopper fun(place: PolicyPlace): fun(text: string)
---@return CompiledAnimation
return function(place, schema, stopper)
  local compiled, numbers, stops = { sets = {}, kinds = {} }, {}, {}
  place:members("key", { "states", "rules", "override", "hysteresis", "kinds" })
  for _, member in ipairs(place:at("kinds"):members("kind", schema.kind_names)) do
    member.place:members("key", { "states", "rules", "override", "hysteresis" })
    if not find_field(schema.kinds[schema.kind_index[member.key]], "type", "animation") then
      member.place:fail('kind "%s" has no field of type animation', member.key)
    end
  end
  for k, kind in ipairs(schema.kinds) do
    local field = find_field(kind, "type", "animation")
    if field and place.value ~= nil then
      local own = place:at("kinds"):at(kind.name)
      local function setting(key) return own:at(key).value ~= nil and own:at(key) or place:at(key) end
      local states, rules = setting("states"), setting("rules")
      if states.value ~= nil and type(states.value) ~= "table" then
        states:expected("a table")
      elseif states.value and not numbers[states.given] then
        if #compiled.sets == SETS_MAX then states:fail("at most %d different tables of states", SETS_MAX) end
        table.insert(compiled.sets, read_states(states, field.values or {}))
        numbers[states.given] = #compiled.sets
      end
      local mapping = { set = numbers[states.given], hysteresis = setting("hysteresis"):number(0, 0.9), rules = {} }
      mapping.yields = setting("override"):boolean() == false
      name_states(field, compiled.sets[mapping.set])
      if type(rules.value) == "function" then
        stops[rules.value] = stops[rules.value] or stopper(rules)
        mapping.choose = wrap_function(rules.value, field, stops[rules.value])
      end
      for _, item in ipairs(mapping.choose and {} or rules:items()) do
        mapping.rules[#mapping.rules + 1] = read_rule(item, kind, field, schema)
      end
      compiled.kinds[k] = mapping
    end
  end
  return compiled
end
