-- Stands in for a schema: every kind that the policy names has every field that it names, of a type that is unknown.
local each_at = require("policy.each_at")

-- Where names stand, as keys or as the items of a list; "*" is any member.
local KINDS = { keys = { "view.kinds", "animation.kinds", "writes", "conflicts.kinds" }, items = { "tiers.*.kind" } }
local FIELDS = {
  keys = {
    "tiers.*.when",
    "tiers.*.tolerance",
    "animation.rules.*.when",
    "animation.kinds.*.rules.*.when",
    "writes.*.bounds",
    "conflicts.kinds.*.fields",
  },
  items = { "tiers.*.immediate", "writes.*.fields" },
}

---@param policy any
---@param places { keys: string[], items: string[] }
---@return string[]
local function find_names(policy, places)
  local names, seen = {}, {}
  local function add(name)
    if type(name) ~= "string" or seen[name] then return end
    names[#names + 1], seen[name] = name, true
  end
  for _, path in ipairs(places.keys) do
    each_at(policy, path, function(value)
      for key in next, type(value) == "table" and value or {} do
        add(key)
      end
    end)
  end
  for _, path in ipairs(places.items) do
    each_at(policy, path, add)
    each_at(policy, path .. ".*", add)
  end
  table.sort(names)
  return names
end

---@param policy any
---@param model PolicyKind a position and an animation, which any kind may have under any name
---@return PolicyKind[]
return function(policy, model)
  local kinds, kind_names, field_names = {}, find_names(policy, KINDS), find_names(policy, FIELDS)
  table.insert(kind_names, "any other")
  for k, kind_name in ipairs(kind_names) do
    kinds[k] = { name = kind_name }
    for f, field in ipairs(model) do
      kinds[k][f] = { name = "any " .. field.type, type = field.type, values = field.values }
    end
    for _, name in ipairs(field_names) do
      table.insert(kinds[k], { name = name, type = "unknown" })
    end
  end
  return kinds
end
