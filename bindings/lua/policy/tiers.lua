-- Checks a policy's `tiers`.

---@class CompiledField
---@field tolerance? number
---@field immediate? boolean

---@class CompiledTier
---@field name string
---@field rate? number
---@field within? number
---@field weight? number
---@field always? boolean
---@field plans table<integer, table<integer, CompiledField>> by kind and field; a kind that cannot match has none

local TIERS_MAX = 31
local NAME_MAX = 63
local KEYS = { "name", "kind", "within", "rate", "tolerance", "weight", "always", "immediate" }
local HAS_DISTANCE = { int = true, float = true, angle = true, vec2 = true, vec3 = true, quat = true, position = true }

---@param place PolicyPlace
---@param schema PolicySchema
---@return table<integer, table>
local function read_kinds(place, schema)
  local plans = {}
  for index in ipairs(place.value == nil and schema.kinds or {}) do
    plans[index] = {}
  end
  for _, item in ipairs(place:items(true)) do
    if item:knows("kind", item.value, schema.kind_names) then plans[schema.kind_index[item.value]] = {} end
  end
  return plans
end

---Calls `visit` for the field of that name in each kind that the tier can match.
---@param tier CompiledTier
---@param schema PolicySchema
---@param name string
---@param visit fun(settings: CompiledField, field: PolicyField)
local function each_field(tier, schema, name, visit)
  for k, kind in ipairs(schema.kinds) do
    for f, field in ipairs(tier.plans[k] and kind or {}) do
      if field.name == name then
        tier.plans[k][f] = tier.plans[k][f] or {}
        visit(tier.plans[k][f], field)
      end
    end
  end
end

---@param place PolicyPlace
---@param tier CompiledTier
---@param schema PolicySchema
local function read_fields(place, tier, schema)
  for _, member in ipairs(place:at("tolerance"):members("field", schema.field_names)) do
    local tolerance, unfit = member.place:number(0), nil
    each_field(tier, schema, member.key, function(settings, field)
      settings.tolerance = tolerance
      if not HAS_DISTANCE[field.type] then unfit = field.type end
    end)
    if unfit then member.place:fail('"%s" is of type %s, which cannot have a tolerance', member.key, unfit) end
  end
  for _, item in ipairs(place:at("immediate"):items(true)) do
    if item:knows("field", item.value, schema.field_names) then
      each_field(tier, schema, item.value, function(settings) settings.immediate = true end)
    end
  end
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
    plans = read_kinds(place:at("kind"), schema),
  }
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
    local tier = read_tier(item, index, schema)
    if taken[tier.name] then item:at("name"):fail("another tier has this name") end
    tiers[index], taken[tier.name] = tier, true
  end
  return tiers
end
