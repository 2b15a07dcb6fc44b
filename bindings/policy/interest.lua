-- Checks a policy's `view` and `tiers`, which decide what is relevant to a client and how often it is sent.
local Conditions = require("policy.conditions")
local Node = require("policy.node")
local Source = require("policy.source")

local Interest = {}

---@class CompiledView
---@field radius? number|false
---@field box? number[]|false
---@field margin? number

---@class CompiledTierKind
---@field matches boolean
---@field fields table<integer, CompiledField>

---The checked values of a tier's keys, by name, with the members below added.
---@class CompiledTier
---@field name string
---@field kinds CompiledTierKind[]
---@field node PolicyNode
---@field is_faulty? boolean it has errors, so what it would match is not known
---@field [string] any

local TIERS_MAX, NAME_MAX, KEEP_LIVE = 30, 63, 2
local NUMERIC_CLASSES = Source.set_of("integer real angle rotation")

-- The types that can have a tolerance. Hints list the usual ones first, in this order.
local TYPES_WITH_DISTANCE = { "position", "angle", "quat", "vec2", "vec3", "float", "int" }
local HAS_DISTANCE = Source.set_of(table.concat(TYPES_WITH_DISTANCE, " "))
for _, row in ipairs(Node.types) do
  if NUMERIC_CLASSES[row.class] and not HAS_DISTANCE[row.name] then
    TYPES_WITH_DISTANCE[#TYPES_WITH_DISTANCE + 1], HAS_DISTANCE[row.name] = row.name, true
  end
end

---@param node PolicyNode
---@param common? CompiledView which a kind's own view inherits from
---@return CompiledView
local function read_view(node, common)
  local view, box = node:check_names("view", common and "kinds"):read("view"), node:at("box")
  if view.radius or box.value ~= nil then
    view.radius, view.box = view.radius or false, false
  end
  if box.value ~= nil then
    if view.radius then box:fail("give a radius or a box, not both") end
    local sides = box:items()
    if #sides == 2 or #sides == 3 then
      view.box = { sides[1]:number(1e-9), sides[2]:number(1e-9), sides[3] and sides[3]:number(1e-9) }
    else
      box:fail("box takes its width and depth, and perhaps its height, as in box = { 80, 45 }")
    end
  end
  return setmetatable(view, { __index = common })
end

---@param node PolicyNode
---@param schema PolicySchema
---@return CompiledView[] views by kind
function Interest.read_views(node, schema)
  local common, views = read_view(node), {}
  for index in ipairs(schema.kinds) do
    views[index] = common
  end
  for _, member in ipairs(node:at("kinds"):members("kind", schema.kind_names)) do
    views[schema.kind_index[member.key]] = read_view(member.node, common)
  end
  return views
end

---@param node PolicyNode
---@param schema PolicySchema
---@return CompiledTierKind[]
local function read_kinds(node, schema)
  local kinds = {}
  for index in ipairs(schema.kinds) do
    kinds[index] = { matches = node.value == nil, fields = {} }
  end
  for _, item in ipairs(node:items(true)) do
    if item:knows("kind", item.value, schema.kind_names) then kinds[schema.kind_index[item.value]].matches = true end
  end
  return kinds
end

---Calls `visit` for the field of that name in each kind, since `classify` may put any kind in the tier.
---@param tier CompiledTier
---@param schema PolicySchema
---@param name string
---@param visit fun(settings: CompiledField, field: PolicyField, tier_kind: CompiledTierKind)
local function each_field(tier, schema, name, visit)
  for _, holder in ipairs(schema.holders[name]) do
    local tier_kind = tier.kinds[holder.kind]
    tier_kind.fields[holder.index] = tier_kind.fields[holder.index] or {}
    visit(tier_kind.fields[holder.index], holder.field, tier_kind)
  end
end

---A kind that lacks a tested field does not match.
---@param node PolicyNode
---@param tier CompiledTier
---@param schema PolicySchema
local function read_when(node, tier, schema)
  for _, member in ipairs(node:members("field", schema.field_names)) do
    local has_field = {}
    each_field(tier, schema, member.key, function(settings, field, tier_kind)
      has_field[tier_kind] = true
      if tier_kind.matches then settings.when = Conditions.read(member.node, field) end
    end)
    for _, tier_kind in ipairs(tier.kinds) do
      tier_kind.matches = tier_kind.matches and has_field[tier_kind] == true
    end
  end
end

---A key is a field's name or a type's, and a field's own name wins.
---@param node PolicyNode
---@param tier CompiledTier
---@param schema PolicySchema
local function read_tolerance(node, tier, schema)
  local keys, given = table.move(schema.field_names, 1, #schema.field_names, 1, {}), {}
  for _, name in ipairs(TYPES_WITH_DISTANCE) do
    keys[#keys + 1] = not schema.holders[name] and name or nil
  end
  for _, member in ipairs(node:members("field", keys)) do
    given[member.key] = member.node:number(0)
  end
  for k, kind in ipairs(next(given) and schema.kinds or {}) do
    local tier_kind = tier.kinds[k]
    for f, field in ipairs(kind) do
      local tolerance = given[field.name] or HAS_DISTANCE[field.type] and given[field.type]
      if tolerance and (HAS_DISTANCE[field.type] or field.type == "unknown") then
        tier_kind.fields[f] = tier_kind.fields[f] or {}
        tier_kind.fields[f].tolerance = tolerance
      elseif tolerance and tier_kind.matches and not HAS_DISTANCE[field.name] then
        node:at(field.name):fail('"%s" is of type %s, which cannot have a tolerance', field.name, field.type)
      end
    end
  end
end

---@param node PolicyNode
---@return boolean|integer|nil
local function read_keep(node)
  if type(node.value) == "boolean" then return node.value end
  return node.value == "live" and KEEP_LIVE or node:expected('true, false or "live"')
end

---@param node PolicyNode
---@param index integer
---@param schema PolicySchema
---@return CompiledTier
local function read_tier(node, index, schema)
  local name = node:at("name").value
  local is_named = type(name) == "string" and #name > 0 and #name <= NAME_MAX and not name:find("%c")
  node.label = "tier " .. (is_named and node.show(name) or index)
  node:check_names("tier")
  if name ~= nil and not is_named then node:at("name"):expected(("text of 1 to %d letters"):format(NAME_MAX)) end
  local tier = node:read("tier", { "rate", "within", "weight", "always", "keep" }, { keep = read_keep })
  tier.name, tier.node, tier.kinds = is_named and name or "tier " .. index, node, read_kinds(node:at("kind"), schema)
  read_when(node:at("when"), tier, schema)
  read_tolerance(node:at("tolerance"), tier, schema)
  for _, item in ipairs(node:at("immediate"):items(true)) do
    if item:knows("field", item.value, schema.field_names) then
      each_field(tier, schema, item.value, function(settings) settings.immediate = true end)
    end
  end
  return tier
end

---@param node PolicyNode
---@param schema PolicySchema
---@return CompiledTier[]
function Interest.read_tiers(node, schema)
  local tiers, taken = {}, {}
  for index, item in ipairs(node:items()) do
    if index > TIERS_MAX then return item:fail("a policy has at most %d tiers", TIERS_MAX) or tiers end
    local errors_before = #node.log.errors
    local tier = read_tier(item, index, schema)
    tier.is_faulty = #node.log.errors > errors_before
    if taken[tier.name] then item:at("name"):fail("another tier has this name") end
    tiers[index], taken[tier.name] = tier, true
  end
  return tiers
end

---Whether `earlier` matches every entity of a kind that `later` would.
---@param earlier CompiledTier
---@param later CompiledTier
---@param kind integer
---@return boolean
local function shadows(earlier, later, kind)
  if earlier.is_faulty then return false end
  if not earlier.kinds[kind].matches or (earlier.owned ~= nil and earlier.owned ~= later.owned) then return false end
  if (earlier.within or math.huge) < (later.within or math.huge) then return false end
  -- Out of view the earlier tier may not apply.
  if not earlier.always and (later.always or (later.keep and not earlier.keep)) then return false end
  return Conditions.covers(earlier.kinds[kind].fields, later.kinds[kind].fields)
end

---@param tiers CompiledTier[]
---@param index integer
---@param kind integer
---@param view CompiledView
---@return string? why the tier cannot match that kind
local function why_unreachable(tiers, index, kind, view)
  local tier = tiers[index]
  local beyond_view =
    { within = view.radius and view.radius + (view.margin or 0), owned = tier.owned, kinds = tier.kinds }
  for before = 1, index - 1 do
    local earlier = tiers[before]
    if shadows(earlier, tier, kind) then return ('tier "%s" takes all that it would'):format(earlier.name) end
    if not tier.always and not tier.keep and shadows(earlier, beyond_view, kind) then
      return ('tier "%s" takes all that is in view'):format(earlier.name)
    end
  end
end

---@param tiers CompiledTier[]
---@param views CompiledView[]
function Interest.warn_of_unreachable(tiers, views)
  for index, tier in ipairs(tiers) do
    local reason, can_match = "no kind has all the fields that it tests", false
    for kind, tier_kind in ipairs(tier.kinds) do
      local found = tier_kind.matches and why_unreachable(tiers, index, kind, views[kind])
      reason, can_match = found or reason, can_match or (tier_kind.matches and not found)
    end
    if not can_match and not tier.is_faulty then tier.node:warn("it can never match: %s", reason) end
  end
end

return Interest
