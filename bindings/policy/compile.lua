-- Checks a policy's table against the schema, and gives it back in the plain form that rules.c reads.
local Place = require("policy.place")
local arguments = require("policy.arguments")
local lint = require("policy.lint.main")
local locate = require("policy.locate")
local native = require("policy.native")
local reach = require("policy.reach")
local read_animation = require("policy.animation")
local read_conflicts = require("policy.conflicts")
local read_throttle = require("policy.throttle")
local read_tiers = require("policy.tiers")
local read_view = require("policy.view")
local read_writes = require("policy.writes")

---@class PolicyField
---@field name string
---@field type string
---@field min? number
---@field max? number
---@field values? string[]
---@field ids? table<string, integer> of animation states

---@class PolicyKind
---@field name string
---@field [integer] PolicyField

---@class PolicySchema
---@field kinds PolicyKind[]
---@field kind_names string[]
---@field kind_index table<string, integer>
---@field field_names string[]
---@field holders table<string, { kind: integer, index: integer, field: PolicyField }[]> by field name
---@field entity Shape

---@alias PolicySource { file: string, source: string, result: any } with no result if the file failed in a pcall
---@alias PolicySources PolicySource[]

local SECTIONS =
  { "view", "tiers", "classify", "throttle", "animation", "prediction", "rewind", "writes", "refusals", "conflicts" }

local THROTTLE_PLACE = 33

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

---Puts before each problem the file and line that fit it best.
---@param problems PolicyProblem[]
---@param sources PolicySources
---@param prefix string
---@return string[]
local function describe(problems, sources, prefix)
  local paths, messages, best = {}, {}, {}
  for index, problem in ipairs(problems) do
    paths[index] = problem.path
  end
  for _, file in ipairs(#paths > 0 and sources or {}) do
    local lines, scores = locate(file.source, paths)
    for index, problem in ipairs(problems) do
      if scores[index] > (best[index] or -1) then
        messages[index], best[index] =
          ("%s:%d: %s%s"):format(file.file, lines[index], prefix, problem.text), scores[index]
      end
    end
  end
  return messages
end

---Where each tier, the throttle and each kind's view stand, at the indexes that policy.h gives them.
---@param root PolicyPlace
---@param schema PolicySchema
---@param tiers CompiledTier[]
---@param sources PolicySources
---@return table<integer, string>
local function find_places(root, schema, tiers, sources)
  local parts, problems, indexes, places = { [THROTTLE_PLACE] = root:at("throttle") }, {}, {}, {}
  for index, tier in ipairs(tiers) do
    parts[index] = tier.place
  end
  for index, name in ipairs(schema.kind_names) do
    local own = root:at("view"):at("kinds"):at(name)
    parts[THROTTLE_PLACE + index] = own.value and own or root:at("view")
  end
  for index, part in pairs(parts) do
    if part.value then
      table.insert(problems, { path = part.path, text = "" })
      table.insert(indexes, index)
    end
  end
  for at, message in ipairs(describe(problems, sources, "")) do
    places[indexes[at]] = message:sub(1, -3)
  end
  return places
end

---Gives a function that stops a running policy, with the place of one of its sections.
---@param place PolicyPlace
---@param sources PolicySources
---@return fun(text: string)
local function stopper(place, sources)
  local where = describe({ { path = place.path, text = "" } }, sources, "")[1]
  return function(text) error(where .. text, 0) end
end

---@param place PolicyPlace
---@param tiers CompiledTier[]
---@param sources PolicySources
---@return (fun(entity, viewer, client): integer|false|nil)? which answers with a tier's number
local function wrap_classify(place, tiers, sources)
  local classify, numbers, names = place.value, {}, {}
  if type(classify) ~= "function" then return classify ~= nil and place:expected("a function") or nil end
  for number, tier in ipairs(tiers) do
    numbers[tier.name], names[number] = number, tier.name
  end
  local stop = stopper(place, sources)
  return function(entity, viewer, client)
    local answer = classify(entity, viewer, client)
    if not answer or numbers[answer] then return answer and numbers[answer] end
    if type(answer) == "string" then
      stop("classify: unknown tier " .. Place.show(answer) .. Place.hint(answer, names))
    end
    stop("classify must return a tier's name, false or nil, not " .. Place.show(answer))
  end
end

---@param place PolicyPlace
---@param sources PolicySources
---@return fun(link, client): CompiledThrottle
local function wrap_throttle(place, sources)
  local choose, stop = place.value, stopper(place, sources)
  return function(link, client)
    local chosen = choose(arguments.link:guard(link), arguments.client:guard(client))
    local answer = Place.root({ throttle = chosen }):at("throttle", "throttle")
    local throttle = read_throttle(answer)
    if answer.errors[1] then stop(answer.errors[1].text) end
    return throttle
  end
end

---A kind that `conflicts` lists has several writers, unless its rule says otherwise.
---@param root PolicyPlace
---@param schema PolicySchema
---@param sources PolicySources
---@param compiled table
local function read_authority(root, schema, sources, compiled)
  local function stopper_at(place) return stopper(place, sources) end
  compiled.writes = read_writes(root:at("writes", "writes"), schema, stopper_at)
  compiled.conflicts = read_conflicts(root:at("conflicts", "conflicts"), schema, stopper_at)
  for kind, rule in pairs(compiled.writes) do
    if rule.shared == nil then rule.shared = compiled.conflicts.named[kind] end
  end
  local refusals = root:at("refusals", "refusals")
  refusals:members("key", { "kick" })
  compiled.kick_after = refusals:at("kick"):number(1, 1e9)
end

---@param policy any
---@param sources PolicySources
---@param kinds PolicyKind[]
---@param is_checking? boolean lists every error in `errors`, instead of raising the first few
---@param is_guess? boolean the kinds are only those that the policy's table names
---@return table
return function(policy, sources, kinds, is_checking, is_guess)
  local root, schema = Place.root(policy, is_checking and math.huge or nil), index_schema(kinds)
  if type(policy) == "table" then
    root:members("section", SECTIONS)
  else
    root:fail("a policy must return a table, not %s", Place.show(policy))
  end
  local animation = read_animation(
    root:at("animation", "animation"),
    schema,
    function(at) return stopper(at, sources) end
  )
  local compiled = { views = read_view(root:at("view", "view"), schema), tiers = read_tiers(root:at("tiers"), schema) }
  compiled.animation = animation
  schema.entity = arguments.entity(schema)
  compiled.shapes = { entity = schema.entity, animated = arguments.entity(schema, "speed"), client = arguments.client }
  compiled.classify = wrap_classify(root:at("classify"), compiled.tiers, sources)
  local throttle = root:at("throttle", "throttle")
  if type(throttle.value) == "function" then
    compiled.choose_throttle = wrap_throttle(throttle, sources)
  else
    compiled.throttle = read_throttle(throttle)
  end
  local prediction, rewind = root:at("prediction", "prediction"), root:at("rewind", "rewind")
  prediction:members("key", { "snap", "fade" })
  rewind:members("key", { "max" })
  compiled.snap_distance, compiled.fade_time = prediction:at("snap"):number(0), prediction:at("fade"):number(0, 10)
  compiled.rewind_max = rewind:at("max"):number(0, 5)
  read_authority(root, schema, sources, compiled)
  compiled.errors = describe(root.errors, sources, "")
  compiled.mistakes = native.is_recorded and {} or lint(policy, sources, is_guess and {} or compiled.shapes)
  for _, mistake in ipairs(compiled.mistakes) do
    if #compiled.errors >= root.noted.room then break end
    table.insert(compiled.errors, ("%s:%d: %s"):format(mistake.file, mistake.line, mistake.text))
  end
  if #compiled.errors > 0 and not is_checking then error(table.concat(compiled.errors, "\n\t"), 0) end
  -- `classify` can name any tier.
  if not compiled.classify then reach.check_tiers(compiled.tiers, compiled.views) end
  reach.check_animation(animation.kinds, #kinds)
  compiled.warnings = describe(root.warnings, sources, "warning: ")
  compiled.places = find_places(root, schema, compiled.tiers, sources)
  compiled.sections = {}
  for _, section in ipairs(SECTIONS) do
    if root:at(section).value ~= nil then table.insert(compiled.sections, section) end
  end
  return compiled
end
