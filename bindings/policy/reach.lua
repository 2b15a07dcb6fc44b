-- Warns of tiers and animation rules that can never match.
local at_most = require("policy.integers").at_most

local reach = {}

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

---@param earlier CompiledTier
---@param later CompiledTier
---@param kind integer
---@return boolean
local function shadows(earlier, later, kind)
  if earlier.is_faulty then return false end
  if not earlier.plans[kind].matches or (earlier.owned ~= nil and earlier.owned ~= later.owned) then return false end
  if (earlier.within or math.huge) < (later.within or math.huge) then return false end
  -- Out of view the earlier tier may not apply.
  if not earlier.always and (later.always or (later.keep and not earlier.keep)) then return false end
  for field, settings in pairs(earlier.plans[kind].fields) do
    local other = later.plans[kind].fields[field]
    if settings.when and not accepts_all(settings.when, other and other.when) then return false end
  end
  return true
end

---@param tiers CompiledTier[]
---@param index integer
---@param kind integer
---@param view CompiledView
---@return string? why it cannot match that kind
local function obstacle(tiers, index, kind, view)
  local tier = tiers[index]
  local beyond_view =
    { within = view.radius and view.radius + (view.margin or 0), owned = tier.owned, plans = tier.plans }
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
function reach.check_tiers(tiers, views)
  for index, tier in ipairs(tiers) do
    local reason, can_match = "no kind has all the fields that it tests", false
    for kind, plan in ipairs(tier.plans) do
      local found = plan.matches and obstacle(tiers, index, kind, views[kind])
      reason, can_match = found or reason, can_match or (plan.matches and not found)
    end
    if not can_match and not tier.is_faulty then tier.place:warn("it can never match: %s", reason) end
  end
end

---@param rules CompiledRule[]
---@param index integer
---@return CompiledRule? earlier one that matches whenever this would
local function find_shadow(rules, index)
  local rule = rules[index]
  for before = 1, index - 1 do
    local earlier = rules[before]
    local covers = not earlier.is_faulty and (earlier.faster_than or -1) <= (rule.faster_than or -1)
    for field, conditions in pairs(earlier.when) do
      covers = covers and accepts_all(conditions, rule.when[field])
    end
    if covers then return earlier end
  end
end

---Kinds may share a rule, and it is of use if it can match one of them.
---@param mappings table<integer, CompiledMapping>
---@param kind_count integer
function reach.check_animation(mappings, kind_count)
  local shadowed, can_match = {}, {}
  for kind = 1, kind_count do
    local rules = mappings[kind] and mappings[kind].rules or {}
    for index, rule in ipairs(rules) do
      local earlier, id = find_shadow(rules, index), table.concat(rule.place.path, "\0")
      can_match[id] = can_match[id] or not earlier or rule.is_faulty
      shadowed[#shadowed + 1] = earlier and { id = id, place = rule.place, by = earlier.place }
    end
  end
  for _, rule in ipairs(shadowed) do
    local path, earlier = rule.place.path, rule.by.path
    if not can_match[rule.id] then
      rule.place:warn("rule %d can never match: rule %d takes all that it would", path[#path], earlier[#earlier])
    end
    can_match[rule.id] = true
  end
end

return reach
