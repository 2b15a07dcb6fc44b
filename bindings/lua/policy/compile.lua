-- Checks a policy's table against the schema, and gives it back in the plain form that policy.c reads.
local Place = require("policy.place")
local read_tiers = require("policy.tiers")
local read_view = require("policy.view")

---@class PolicyField
---@field name string
---@field type string
---@field values? string[]

---@class PolicyKind
---@field name string
---@field [integer] PolicyField

---@class PolicySchema
---@field kinds PolicyKind[]
---@field kind_names string[]
---@field kind_index table<string, integer>
---@field field_names string[]

local SECTIONS = { "view", "tiers" }

---@param kinds PolicyKind[]
---@return PolicySchema
local function index_schema(kinds)
  local schema, seen = { kinds = kinds, kind_names = {}, kind_index = {}, field_names = {} }, {}
  for index, kind in ipairs(kinds) do
    schema.kind_names[index], schema.kind_index[kind.name] = kind.name, index
    for _, field in ipairs(kind) do
      if not seen[field.name] then table.insert(schema.field_names, field.name) end
      seen[field.name] = true
    end
  end
  return schema
end

---@param problems PolicyProblem[]
---@param source string
---@param file string
---@return string[]
local function describe(problems, source, file)
  local paths, messages = {}, {}
  for index, problem in ipairs(problems) do
    paths[index] = problem.path
  end
  for index, line in ipairs(#paths > 0 and require("policy.locate")(source, paths) or {}) do
    messages[index] = ("%s:%d: %s"):format(file, line, problems[index].text)
  end
  return messages
end

---@param policy any
---@param source string
---@param file string
---@param kinds PolicyKind[]
---@return { views: CompiledView[], tiers: CompiledTier[] }
return function(policy, source, file, kinds)
  local root, schema = Place.root(policy), index_schema(kinds)
  if type(policy) == "table" then
    root:members("section", SECTIONS)
  else
    root:fail("a policy must return a table, not %s", Place.show(policy))
  end
  local compiled = { views = read_view(root:at("view", "view"), schema), tiers = read_tiers(root:at("tiers"), schema) }
  if #root.errors > 0 then error(table.concat(describe(root.errors, source[1].source, file), "\n\t"), 0) end
  return compiled
end
