-- Checks a policy's table against the schema, and returns it in the plain form that policy.c copies into tl_rules.
local Animation = require("policy.animation")
local Authority = require("policy.authority")
local Interest = require("policy.interest")
local Node = require("policy.node")
local Shapes = require("policy.shapes")
local Source = require("policy.source")
local lint = require("policy.lint.main")
local native = require("policy.native")

---@class PolicyField
---@field name string
---@field type string
---@field min? number
---@field max? number
---@field values? string[]
---@field ids? table<string, integer> of animation states
---@field layer? string with no schema, the animation layer that it stands in for

---@class PolicyKind
---@field name string
---@field main_layer? integer the index of that field
---@field [integer] PolicyField

---@class PolicySchema
---@field kinds PolicyKind[]
---@field kind_names string[]
---@field kind_index table<string, integer>
---@field field_names string[]
---@field holders table<string, { kind: integer, index: integer, field: PolicyField }[]> by field name
---@field entity Shape

---@alias PolicyFile { file: string, source: string, result: any } with no result if the file failed in a pcall
---@alias PolicySources PolicyFile[]

local NAME_MAX = 63
local THROTTLE_PLACE = 33 -- TL_PLACE_THROTTLE + 1

---@param kinds PolicyKind[]
---@return PolicySchema
local function index_schema(kinds)
  local schema = { kinds = kinds, kind_names = {}, kind_index = {}, field_names = {}, holders = {} }
  for k, kind in ipairs(kinds) do
    schema.kind_names[k], schema.kind_index[kind.name] = kind.name, k
    for f, field in ipairs(kind) do
      if not schema.holders[field.name] then table.insert(schema.field_names, field.name) end
      schema.holders[field.name] = schema.holders[field.name] or {}
      table.insert(schema.holders[field.name], { kind = k, index = f, field = field })
    end
  end
  return schema
end

---Puts the file and line before each problem.
---@param problems PolicyProblem[]
---@param sources PolicySources
---@param prefix string
---@return string[]
local function describe(problems, sources, prefix)
  local messages = Source.locate(sources, problems)
  for index, problem in ipairs(problems) do
    messages[index] = messages[index] .. ": " .. prefix .. problem.text
  end
  return messages
end

---Where each tier, the throttle and each kind's view are written, at the indexes that tl_policy_place looks up.
---@param root PolicyNode
---@param schema PolicySchema
---@param tiers CompiledTier[]
---@return table<integer, string>
local function find_places(root, schema, tiers)
  local parts, view = { [THROTTLE_PLACE] = root:has("throttle") and root:at("throttle") or nil }, root:at("view")
  for index, tier in ipairs(tiers) do
    parts[index] = tier.node
  end
  for index, name in ipairs(view.value and schema.kind_names or {}) do
    parts[THROTTLE_PLACE + index] = view:at("kinds"):has(name) and view:at("kinds"):at(name) or view
  end
  return Source.locate(root.log.sources, parts)
end

---@param node PolicyNode
---@param tiers CompiledTier[]
---@return (fun(entity, viewer, client): integer|false|nil)? which answers with a tier's number
local function wrap_classify(node, tiers)
  local classify, numbers, names = node.value, {}, {}
  if type(classify) ~= "function" then return classify ~= nil and node:expected("a function") or nil end
  for number, tier in ipairs(tiers) do
    numbers[tier.name], names[number] = number, tier.name
  end
  local stop = node:stopper()
  return function(entity, viewer, client)
    local answer = classify(entity, viewer, client)
    if not answer or numbers[answer] then return answer and numbers[answer] end
    if type(answer) == "string" then
      stop("classify: unknown tier " .. Node.show(answer) .. Node.hint(answer, names))
    end
    stop("classify must return a tier's name, false or nil, not " .. Node.show(answer))
  end
end

---Checks a policy's `throttle`, or what its function returned.
---@param node PolicyNode
---@return table
local function read_throttle(node)
  local throttle, rate = node:check_names("throttle"):read("throttle"), node:at("packet_rate")
  if type(rate.value) == "table" then
    throttle.packet_rate = rate:check_names("packet_rate"):read("packet_rate")
  elseif rate.value ~= nil then
    local both = rate:check(Node.sections.packet_rate.rows.down)
    throttle.packet_rate = { down = both, up = both }
  end
  if not node:has("delay") then return throttle end
  local delay = node:at("delay"):check_names("delay"):read("delay")
  if (delay.min or 0) > (delay.max or math.huge) then node:at("delay"):fail("the delay's min is above its max") end
  throttle.delay = delay
  return throttle
end

---@param node PolicyNode
---@return fun(link, client): table
local function wrap_throttle(node)
  local choose, stop = node.value, node:stopper()
  return function(link, client)
    local chosen = choose(Shapes.link:guard(link), Shapes.client:guard(client))
    local answer = Node.root({ throttle = chosen }, node.log.sources):at("throttle", "throttle")
    local throttle = read_throttle(answer)
    if answer.log.errors[1] then stop(answer.log.errors[1].text) end
    return throttle
  end
end

---@param node PolicyNode the policy's `prediction`
---@param schema PolicySchema
---@return table<integer, table> predicted by kind
---@return string? steady_input
local function read_predicted(node, schema)
  local predicted, input = {}, node:at("input")
  for _, member in ipairs(node:at("kinds"):members("kind", schema.kind_names)) do
    local rule = member.node
    if rule.value == true then
      predicted[schema.kind_index[member.key]] = {}
    elseif rule.value ~= false then
      predicted[schema.kind_index[member.key]] = rule:check_names("predicted"):read("predicted")
    end
  end
  local is_name = type(input.value) == "string" and #input.value > 0 and #input.value <= NAME_MAX
  return predicted, is_name and input.value or input.value ~= nil and input:expected("an input's name") or nil
end

---@param root PolicyNode
---@param schema PolicySchema
---@return table
local function read_sections(root, schema)
  local function section(name) return root:at(name, name) end
  local compiled = root:read("policy")
  compiled.mappings, compiled.clip_sets = Animation.read(section("animation"), schema)
  compiled.views = Interest.read_views(section("view"), schema)
  compiled.tiers = Interest.read_tiers(root:at("tiers"), schema)
  schema.entity = Shapes.entity(schema)
  compiled.shapes = { entity = schema.entity, animated = Shapes.entity(schema, "speed"), client = Shapes.client }
  compiled.classify = wrap_classify(root:at("classify"), compiled.tiers)
  if type(section("throttle").value) == "function" then
    compiled.choose_throttle = wrap_throttle(section("throttle"))
  else
    compiled.throttle = read_throttle(section("throttle"))
  end
  local prediction, rewind = section("prediction"):check_names("prediction"), section("rewind"):check_names("rewind")
  compiled.prediction, compiled.rewind = prediction:read("prediction"), rewind:read("rewind")
  compiled.predicted, compiled.steady_input = read_predicted(prediction, schema)
  compiled.writes = Authority.read_writes(section("writes"), schema, section("conflicts"))
  compiled.conflicts, compiled.priorities, compiled.strategies = Authority.read_conflicts(section("conflicts"), schema)
  compiled.refusals = section("refusals"):check_names("refusals"):read("refusals")
  return compiled
end

---@param policy any
---@param sources PolicySources
---@param kinds PolicyKind[]
---@param is_checking? boolean lists every error in `errors`, instead of raising the first few
---@param is_guess? boolean the kinds are only those that the policy's table names
---@return table
return function(policy, sources, kinds, is_checking, is_guess)
  local root, schema = Node.root(policy, sources, is_checking and math.huge or nil), index_schema(kinds)
  if type(policy) == "table" then
    root:check_names("policy")
  else
    root:fail("a policy must return a table, not %s", Node.show(policy))
  end
  local compiled = read_sections(root, schema)
  compiled.errors = describe(root.log.errors, sources, "")
  compiled.mistakes = native.is_recorded and {} or lint(policy, sources, is_guess and {} or compiled.shapes)
  for _, mistake in ipairs(compiled.mistakes) do
    if #compiled.errors >= root.log.limit then break end
    table.insert(compiled.errors, ("%s:%d: %s"):format(mistake.file, mistake.line, mistake.text))
  end
  if #compiled.errors > 0 and not is_checking then error(table.concat(compiled.errors, "\n\t"), 0) end
  -- `classify` can name any tier.
  if not compiled.classify then Interest.warn_of_unreachable(compiled.tiers, compiled.views) end
  Animation.warn_of_unreachable(compiled.mappings, kinds)
  compiled.warnings = describe(root.log.warnings, sources, "warning: ")
  compiled.places, compiled.sections = find_places(root, schema, compiled.tiers), {}
  for _, name in ipairs(Node.sections.policy.names) do
    if root:has(name) then table.insert(compiled.sections, name) end
  end
  return compiled
end
