-- Checks a policy's `animation`: each layer's states, which it also numbers, and the rules that choose among them. It
-- gives the schema's animation fields the names of their states, for any `when` to use.
local Conditions = require("policy.conditions")
local Node = require("policy.node")

local Animation = {}

---The checked values of a state's keys, by name, with the members below added.
---@class CompiledState
---@field name string
---@field id? integer
---@field [string] any

---@class CompiledRule
---@field state integer
---@field faster_than? number
---@field fields table<integer, CompiledField>
---@field node PolicyNode
---@field is_faulty boolean it has errors, so what it would match is not known

---The checked values of one layer's animation keys, by name, with the members below added.
---@class CompiledMapping
---@field set? integer the index of its clip set; nil for the stock states
---@field rules CompiledRule[]
---@field choose? fun(entity: table): integer?

---@alias CompiledLayers { layers: table<integer, CompiledMapping> } by the index of the field

local SETS_MAX, STATES_MAX, NAME_MAX = 32, 256, 63

---@param node PolicyNode
---@param name string
---@return CompiledState
local function read_state(node, name)
  local formats = node:check_names("state"):at("formats"):check_names("formats")
  if #name == 0 or #name > NAME_MAX or name:find("\0", 1, true) then
    node:fail("a state's name has 1 to %d bytes", NAME_MAX)
  end
  local state = node:read("state")
  state.name, state.formats = name, formats:read("formats")
  if state.loop and state.hold then node:fail("a state cannot both loop and hold") end
  if state.hold == nil then state.hold = name == "death" end
  return state
end

---Picks an id from a hash of the name. So it seldom changes with a reload, which clients hear of a little later.
---@param name string
---@param taken table<integer, string>
---@param first integer the lowest id that no stock state has
---@return integer
local function free_id(name, taken, first)
  local hash = 0
  for at = 1, math.min(#name, NAME_MAX) do
    hash = (hash * 31 + name:byte(at)) % 1000003
  end
  local id = first + hash % (STATES_MAX - first)
  while taken[id] do
    id = (id + 1) % STATES_MAX
  end
  return id
end

---@param node PolicyNode
---@return string[]
local function sorted_names(node)
  local names = {}
  for key, value in next, node.value do
    if type(key) == "string" then
      names[#names + 1] = key
    else
      node:at(key):fail("%s needs a name, as in walk = { loop = true }", node.show(value))
    end
  end
  if #names > STATES_MAX then return { node:fail("at most %d states, not %d", STATES_MAX, #names) } end
  table.sort(names)
  return names
end

---@param node PolicyNode
---@param stock string[] the names that have numbers of their own, from 0
---@return CompiledState[]
local function read_states(node, stock)
  local states, named, taken = {}, {}, {}
  for index, name in ipairs(sorted_names(node)) do
    local at = node:at(name, ('%s state "%s"'):format(node.label, name:sub(1, NAME_MAX)))
    local state = read_state(at, name)
    if taken[state.id] then at:at("id"):fail('id %d belongs to "%s" already', state.id, taken[state.id]) end
    if state.id then taken[state.id] = name end
    states[index], named[name] = state, state
  end
  -- An entity starts in state 0.
  if not named.idle and not taken[0] and #states < STATES_MAX then
    named.idle = { name = "idle", loop = true }
    states[#states + 1] = named.idle
  end
  for index, name in ipairs(stock) do
    local state = named[name]
    if state and not state.id and not taken[index - 1] then
      state.id, taken[index - 1] = index - 1, name
    end
  end
  for _, state in ipairs(states) do
    state.id = state.id or free_id(state.name, taken, #stock)
    taken[state.id] = state.name
  end
  return states
end

---@param kind PolicyKind
---@param name string
---@return PolicyField?, integer?
local function find_field(kind, name)
  for index, field in ipairs(kind) do
    if field.name == name then return field, index end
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

---@param node PolicyNode
---@param kind PolicyKind
---@param field PolicyField
---@param schema PolicySchema
---@return CompiledRule? rule unless it asks for a field that the kind lacks
local function read_rule(node, kind, field, schema)
  local failures_before, state, applies = node.log.failures, node:at("state"), true
  local rule = node:check_names("rule"):read("rule")
  rule.state, rule.fields = field.ids[state.value], {}
  if state.value == nil then
    node:fail('a rule needs its state, as in state = "walk"')
  elseif not rule.state then
    state:knows("state", state.value, field.values or {})
  end
  for _, member in ipairs(node:at("when"):members("field", schema.field_names)) do
    local tested, index = find_field(kind, member.key)
    if tested and index then rule.fields[index] = { when = Conditions.read(member.node, tested) } end
    applies = applies and tested ~= nil
  end
  rule.node, rule.is_faulty = node, node.log.failures > failures_before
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
      stop("animation: unknown state " .. Node.show(answer) .. Node.hint(answer, field.values or {}))
    end
    stop("animation: rules must return a state's name or nil, not " .. Node.show(answer))
  end
end

---@param field PolicyField
---@return string? name under `layers`, if the field is an animation
local function layer_name(field) return field.type == "animation" and (field.layer or field.name) or nil end

---@param node PolicyNode a `layers`
---@param kinds PolicyKind[] those that it is for
local function check_layers(node, kinds)
  local names, seen = {}, {}
  for _, kind in ipairs(node.value ~= nil and kinds or {}) do
    for _, field in ipairs(kind) do
      local name = layer_name(field)
      if name and not seen[name] then
        names[#names + 1], seen[name] = name, true
      end
    end
  end
  for _, member in ipairs(node:members("animation field", names)) do
    member.node:check_names("animation", "kinds", "layers")
  end
end

---@param node PolicyNode
---@param schema PolicySchema
local function check_names(node, schema)
  check_layers(node:check_names("animation"):at("layers"), schema.kinds)
  for _, member in ipairs(node:at("kinds"):members("kind", schema.kind_names)) do
    local kind = schema.kinds[schema.kind_index[member.key]]
    check_layers(member.node:check_names("animation", "kinds"):at("layers"), { kind })
    if not kind.main_layer then member.node:fail('kind "%s" has no field of type animation', member.key) end
  end
end

---A layer's entry under its kind, which takes the keys that it lacks from the layer's entry at the top.
---@param node PolicyNode
---@param kind PolicyKind
---@param field PolicyField
---@return PolicyNode
local function named_entry(node, kind, field)
  local name = layer_name(field) or ""
  local entry = node:at("kinds"):at(kind.name):at("layers"):at(name)
  entry.defaults = node:at("layers"):at(name)
  return entry
end

---The same, which then falls back on the kind's keys, and last on those at the top.
---@param node PolicyNode
---@param kind PolicyKind
---@param field PolicyField
---@return PolicyNode
local function full_entry(node, kind, field)
  local entry, own = named_entry(node, kind, field), node:at("kinds"):at(kind.name)
  entry.defaults.defaults, own.defaults = own, node
  return entry
end

---A policy that names every layer but one most likely takes that one for the main layer.
---@param node PolicyNode
---@param kind PolicyKind
local function warn_of_main_layer(node, kind)
  local main, named, left_out = kind[kind.main_layer], nil, {}
  for _, field in ipairs(kind) do
    local entry = layer_name(field) and named_entry(node, kind, field)
    local place = entry and (entry.value and entry or entry.defaults.value and entry.defaults)
    if field == main then named = place end
    left_out[#left_out + 1] = entry and not place and field.name or nil
  end
  if not named or #left_out ~= 1 or main.name == "animation" then return end
  local text = 'the main layer of kind "%s" is "%s", not "%s" (a field named "animation" would be)'
  named:warn(text, kind.name, main.name, left_out[1])
end

---The clip sets so far. Layers that are given the same table share one.
---@class ClipSets
---@field list { states: CompiledState[] }[]
---@field index table<table, integer>

---Reads all of a layer but its rules.
---@param entry PolicyNode
---@param field PolicyField
---@param sets ClipSets
---@return CompiledMapping
local function read_layer(entry, field, sets)
  local states = entry:at("states")
  if states.value ~= nil and type(states.value) ~= "table" then
    states:expected("a table")
  elseif states.value and not sets.index[states.given] then
    if #sets.list == SETS_MAX then states:fail("at most %d different tables of states", SETS_MAX) end
    table.insert(sets.list, { states = read_states(states, field.values or {}) })
    sets.index[states.given] = #sets.list
  end
  local mapping = { set = sets.index[states.given], rules = {} }
  for _, key in ipairs({ "hysteresis", "override" }) do
    mapping[key] = entry:at(key):check(Node.sections.animation.rows[key])
  end
  name_states(field, mapping.set and sets.list[mapping.set].states)
  return mapping
end

---@param node PolicyNode
---@param schema PolicySchema
---@return table<integer, CompiledLayers> mappings by kind
---@return { states: CompiledState[] }[] clip_sets
function Animation.read(node, schema)
  local mappings, sets, stops = {}, { list = {}, index = {} }, {}
  check_names(node, schema)
  for k, kind in ipairs(node.value ~= nil and schema.kinds or {}) do
    local layers = {}
    for f, field in ipairs(kind) do
      layers[f] = layer_name(field) and read_layer(full_entry(node, kind, field), field, sets)
    end
    -- Rules come second, as they may test any layer's state. Only the main layer takes those that name no layer.
    for f, field in ipairs(kind) do
      local find_entry = f == kind.main_layer and full_entry or named_entry
      local mapping, rules = layers[f], layers[f] and find_entry(node, kind, field):at("rules")
      if mapping and type(rules.value) == "function" then
        stops[rules.value] = stops[rules.value] or rules:stopper()
        mapping.choose = wrap_function(rules.value, field, stops[rules.value])
      end
      for _, item in ipairs(mapping and not mapping.choose and rules:items() or {}) do
        mapping.rules[#mapping.rules + 1] = read_rule(item, kind, field, schema)
      end
    end
    if kind.main_layer then warn_of_main_layer(node, kind) end
    mappings[k] = { layers = layers }
  end
  return mappings, sets.list
end

---@param rules CompiledRule[]
---@param index integer
---@return CompiledRule? earlier a rule that matches whenever the one at `index` would
local function find_shadow(rules, index)
  for before = 1, index - 1 do
    local earlier, rule = rules[before], rules[index]
    local is_slower = (earlier.faster_than or -1) <= (rule.faster_than or -1)
    if is_slower and not earlier.is_faulty and Conditions.covers(earlier.fields, rule.fields) then return earlier end
  end
end

---Warns of the rules that can never match. Kinds may share a rule, which then needs to match only one of them.
---@param mappings table<integer, CompiledLayers>
---@param kinds PolicyKind[]
function Animation.warn_of_unreachable(mappings, kinds)
  local shadowed, can_match = {}, {}
  for k, kind in ipairs(kinds) do
    for f = 1, mappings[k] and #kind or 0 do
      local rules = mappings[k].layers[f] and mappings[k].layers[f].rules or {}
      for index, rule in ipairs(rules) do
        local earlier, id = find_shadow(rules, index), table.concat(rule.node.path, "\0")
        can_match[id] = can_match[id] or not earlier or rule.is_faulty
        shadowed[#shadowed + 1] = earlier and { id = id, node = rule.node, by = earlier.node }
      end
    end
  end
  for _, rule in ipairs(shadowed) do
    local path, earlier = rule.node.path, rule.by.path
    if not can_match[rule.id] then
      rule.node:warn("rule %d can never match: rule %d takes all that it would", path[#path], earlier[#earlier])
    end
    can_match[rule.id] = true
  end
end

return Animation
