-- Checks a policy's `tiers`.
local read_conditions = require("policy.conditions")

---@class CompiledField
---@field tolerance? number
---@field immediate? boolean
---@field when? CompiledCondition[]

---@class CompiledPlan
---@field matches boolean
---@field fields table<integer, CompiledField>

---@class CompiledTier
---@field name string
---@field rate? number
---@field within? number
---@field weight? number
---@field always? boolean
---@field keep? boolean|"live"
---@field owned? boolean
---@field margin? number
---@field plans CompiledPlan[] by kind
---@field place PolicyPlace
---@field is_faulty? boolean it has errors, so what it would match is not known

local TIERS_MAX = 30
local NAME_MAX = 63
local KEYS =
  { "name", "kind", "when", "owned", "within", "margin", "rate", "tolerance", "immediate", "weight", "always", "keep" }
local TYPES_WITH_DISTANCE, HAS_DISTANCE = { "position", "angle", "quat", "vec2", "vec3", "float", "int" }, {}
for _, name in ipairs(TYPES_WITH_DISTANCE) do
  HAS_DISTANCE[name] = true
end

---@param place PolicyPlace
---@param schema PolicySchema
---@return CompiledPlan[]
local function read_kinds(place, schema)
  local plans = {}
  for index in ipairs(schema.kinds) do
    plans[index] = { matches = place.value == nil, fields = {} }
  end
  for _, item in ipairs(place:items(true)) do
    if item:knows("kind", item.value, schema.kind_names) then plans[schema.kind_index[item.value]].matches = true end
  end
  return plans
end

---Calls `visit` for the field of that name in each kind, since `classify` may put any kind in the tier.
---@param tier CompiledTier
---@param schema PolicySchema
---@param name string
---@param visit fun(settings: CompiledField, field: PolicyField, plan: CompiledPlan)
local function each_field(tier, schema, name, visit)
  for _, holder in ipairs(schema.holders[name]) do
    local plan = tier.plans[holder.kind]
    plan.fields[holder.index] = plan.fields[holder.index] or {}
    visit(plan.fields[holder.index], holder.field, plan)
  end
end

---A kind that lacks a tested field does not match.
---@param place PolicyPlace
---@param tier CompiledTier
---@param schema PolicySchema
local function read_when(place, tier, schema)
  for _, member in ipairs(place:members("field", schema.field_names)) do
    local has_field = {}
    each_field(tier, schema, member.key, function(settings, field, plan)
      has_field[plan] = true
      if plan.matches then settings.when = read_conditions(member.place, field) end
    end)
    for _, plan in ipairs(tier.plans) do
      plan.matches = plan.matches and has_field[plan] == true
    end
  end
end

---A key is a field's name or a type's, and the first wins.
---@param place PolicyPlace
---@param tier CompiledTier
---@param schema PolicySchema
local function read_tolerance(place, tier, schema)
  local keys, given = table.move(schema.field_names, 1, #schema.field_names, 1, {}), {}
  for _, name in ipairs(TYPES_WITH_DISTANCE) do
    keys[#keys + 1] = not schema.holders[name] and name or nil
  end
  for _, member in ipairs(place:members("field", keys)) do
    given[member.key] = member.place:number(0)
  end
  for k, kind in ipairs(next(given) and schema.kinds or {}) do
    local plan = tier.plans[k]
    for f, field in ipairs(kind) do
      local tolerance = given[field.name] or HAS_DISTANCE[field.type] and given[field.type]
      if tolerance and (HAS_DISTANCE[field.type] or field.type == "unknown") then
        plan.fields[f] = plan.fields[f] or {}
        plan.fields[f].tolerance = tolerance
      elseif tolerance and plan.matches and not HAS_DISTANCE[field.name] then
        place:at(field.name):fail('"%s" is of type %s, which cannot have a tolerance', field.name, field.type)
      end
    end
  end
end

---@param place PolicyPlace
---@param tier CompiledTier
---@param schema PolicySchema
local function read_fields(place, tier, schema)
  read_tolerance(place:at("tolerance"), tier, schema)
  for _, item in ipairs(place:at("immediate"):items(true)) do
    if item:knows("field", item.value, schema.field_names) then
      each_field(tier, schema, item.value, function(settings) settings.immediate = true end)
    end
  end
end

---@param place PolicyPlace
---@return boolean|"live"?
local function read_keep(place)
  local value = place.value
  if value == nil or value == "live" or type(value) == "boolean" then return value end
  place:expected('true, false or "live"')
end

---@param place PolicyPlace
---@param index integer
---@param schema PolicySchema
---@return CompiledTier
local function read_tier(place, index, schema)
  local name = place:at("name").value
  local is_named = type(name) == "string" and #name > 0 and #name <= NAME_MAX and not name:find("%c")
  place.label = "tier " .. (is_named and place.show(name) or index)
  if type(place.value) ~= "table" then
    place:expected("a table")
  else
    place:members("key", KEYS)
  end
  if name ~= nil and not is_named then place:at("name"):expected(("text of 1 to %d letters"):format(NAME_MAX)) end
  local tier = {
    name = is_named and name or "tier " .. index,
    rate = place:at("rate"):positive(),
    within = place:at("within"):number(0),
    weight = place:at("weight"):number(0.001, 1000000),
    always = place:at("always"):boolean(),
    keep = read_keep(place:at("keep")),
    owned = place:at("owned"):boolean(),
    margin = place:at("margin"):number(0),
    place = place,
    plans = read_kinds(place:at("kind"), schema),
  }
  read_when(place:at("when"), tier, schema)
  read_fields(place, tier, schema)
  return tier
end

---@param place PolicyPlace
---@param schema PolicySchema
---@return CompiledTier[]
return function(place, schema)
  local tiers, taken = {}, {}
  for index, item in ipairs(place:items()) do
    if index > TIERS_MAX then
      item:fail("a policy has at most %d tiers", TIERS_MAX)
      break
    end
    local errors_before = #place.errors
    local tier = read_tier(item, index, schema)
    tier.is_faulty = #place.errors > errors_before
    if taken[tier.name] then item:at("name"):fail("another tier has this name") end
    tiers[index], taken[tier.name] = tier, true
  end
  return tiers
end
