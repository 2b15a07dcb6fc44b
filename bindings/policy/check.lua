-- Lists all of a policy's problems for `tidelock check`: those of its table, then those that its functions show when
-- they are called with made-up arguments, called samples.
--
-- Each value of a sample is chosen when it is read, often from those that the source mentions, so that most branches
-- are taken. A trial is one call. It notes whether it read a value that the game might never have.
local Node = require("policy.node")
local Shapes = require("policy.shapes")
local compile = require("policy.compile")

---@class PolicyTrial
---@field has_invented? boolean it read a value that the game might never have
---@field is_unlikely? boolean it read an unknown member, or a field that its viewer lacks, which may be no avatar
---@field texts table<string, true> the strings that it was given
---@field lacks { line: string, name: string, kind: string }[] the fields that it read and its entity lacks

---@class PolicySamples
---@field trial PolicyTrial
---@field mentions table<string, true> the strings in the source
---@field sources PolicySources
---@field refused table<string, true> by line and name, as thousands of trials may read one
---@field shapes { entity: Shape, animated: Shape }
---@field texts string[]
---@field numbers number[]
---@field kinds PolicyKind[]
---@field is_guess boolean
---@field seed integer
---@field where fun(): string?
---@field fail fun(line: string, text: string)
local Samples = {}
Samples.__index = Samples

local ANY_TYPE = { "bool", "bool", "int", "float", "string", "position" }
local LINK = { rtt = { 0.01, 0.08, 0.3, 1, 3 }, jitter = { 0.001, 0.02, 0.2 }, loss = { 0, 0.02, 0.1, 0.3 } }

---@param sources PolicySources
---@param samples table the fields `kinds`, `shapes`, `is_guess`, `where` and `fail`
---@return PolicySamples
function Samples.new(sources, samples)
  samples.seed, samples.mentions, samples.texts, samples.numbers = 1, {}, { "sample" }, { 0, 1 }
  samples.sources, samples.refused = sources, {}
  for _, file in ipairs(sources) do
    for _, quote in ipairs({ '"', "'" }) do
      for text in file.source:gmatch(("%s([^%s\n]*)%s"):format(quote, quote, quote)) do
        if not samples.mentions[text] then table.insert(samples.texts, text) end
        samples.mentions[text] = true
      end
    end
    for digits in file.source:gmatch("[<>=~][<>=]?%s*(%-?%d+%.?%d*)") do
      table.insert(samples.numbers, tonumber(digits))
    end
  end
  return setmetatable(samples, Samples)
end

---@generic T
---@param choices T[]
---@return T
function Samples:pick(choices)
  self.seed = self.seed * 48271 % 2147483647
  return choices[self.seed % #choices + 1]
end

---@param field { type: string, min?: number, max?: number, values?: string[] }
---@return any
function Samples:value(field)
  local row = Node.types[field.type == "unknown" and self:pick(ANY_TYPE) or field.type]
  local class = row.class
  if field.type == "unknown" or class ~= "bool" and class ~= "enum" then self.trial.has_invented = true end
  if class == "bool" then return self:pick({ true, false }) end
  if class == "ref" then return self:pick({ 1, 2, false }) or nil end
  if class == "collection" then return {} end
  if class == "flags" and field.values then return { [self:pick(field.values)] = true } end
  if field.values or class == "text" then
    local text = self:pick(field.values or self.texts)
    self.trial.texts[text] = true
    return text
  end
  local number = self:pick(self.numbers) + self:pick({ -1, 0, 0, 1 })
  number = math.max(field.min or -math.huge, math.min(field.max or math.huge, number))
  if class == "integer" or class == "flags" then return math.floor(number) end
  if row.width == 1 then return number + 0.0 end
  return class == "rotation" and { 0.0, 0.0, 0.0, 1.0 } or { number + 0.0, self:pick(self.numbers) + 0.0, 0.0 }
end

---@param read fun(name: string): any is asked once for each name
---@return table
local function lazily(read)
  local values = {}
  return setmetatable({}, {
    __index = function(_, name)
      if type(name) ~= "string" then return nil end
      values[name] = values[name] or { read(name) }
      return values[name][1]
    end,
  })
end

---Reports an unknown member, if its name is written in the source and not made from a sample.
---@param shape Shape
---@param name string
---@return nil
function Samples:refuse(shape, name)
  self.trial.is_unlikely = true
  local line = self.where() or ""
  if self.trial.texts[name] or self.refused[line .. name] then return end
  self.refused[line .. name] = true
  for _, file in ipairs(self.sources) do
    if file.source:find(name, 1, true) then return self.fail(line, shape:describe_unknown(name)) end
  end
end

---@param shape Shape
---@param members table<string, string|any[]|nil> each one's type, or the values that it really can have
---@return table
function Samples:record(shape, members)
  return lazily(function(name)
    local member = members[name]
    if type(member) == "table" then return self:pick(member) end
    if member then return self:value({ type = member }) end
    return self:refuse(shape, name)
  end)
end

---@param avatar? "ref" for a function that is given the client's avatar
---@return table
function Samples:client(avatar)
  local members = { id = "int", role = "string", identity = "string", avatar = avatar }
  return self:record(avatar and Shapes.writer or Shapes.client, members)
end

---@return table
function Samples:link()
  return self:record(Shapes.link, { rtt = LINK.rtt, jitter = LINK.jitter, loss = LINK.loss, role = "string" })
end

---@return table
function Samples:contender()
  return self:record(Shapes.contender, { value = "unknown", time = "float", priority = "float", writer = "string" })
end

---@param kind PolicyKind
---@param role? "viewer"|"animated"
---@return table
function Samples:entity(kind, role)
  return lazily(function(name)
    for _, field in ipairs(kind) do
      if field.name == name then return self:value(field) end
    end
    if name == "kind" and not self.is_guess then return kind.name end
    if name == "kind" then return self:value({ type = "string" }) end
    if name == "id" then return self:value({ type = "int", min = 1, max = 2 }) end
    if name == "layer" then return self:value({ type = "int", min = 0 }) end
    if name == "owner" or name == "parent" then return self:value({ type = "ref" }) end
    if name == "speed" and role == "animated" then return self:value({ type = "float", min = 0 }) end
    if self.is_guess then return self:value({ type = "unknown" }) end
    local shape = role == "animated" and self.shapes.animated or self.shapes.entity
    if not shape.known[name] then return self:refuse(shape, name) end
    if role == "viewer" then self.trial.is_unlikely = true end
    table.insert(self.trial.lacks, { line = self.where(), name = name, kind = kind.name })
  end)
end

-- Where a policy names kinds and fields, as keys or as the items of a list; "*" is any member.
local KINDS = { keys = { "view.kinds", "animation.kinds", "writes", "conflicts.kinds" }, items = { "tiers.*.kind" } }
local LAYERS = { keys = { "animation.layers", "animation.kinds.*.layers" }, items = {} }
local FIELDS = {
  keys = {
    "tiers.*.when",
    "tiers.*.tolerance",
    "animation.rules.*.when",
    "animation.layers.*.rules.*.when",
    "animation.kinds.*.rules.*.when",
    "animation.kinds.*.layers.*.rules.*.when",
    "writes.*.bounds",
    "conflicts.kinds.*.fields",
  },
  items = { "tiers.*.immediate", "writes.*.fields" },
}

---@param policy any
---@param paths { keys: string[], items: string[] }
---@return string[]
local function find_names(policy, paths)
  local names, seen = {}, {}
  local function add(name)
    if type(name) ~= "string" or seen[name] then return end
    names[#names + 1], seen[name] = name, true
  end
  for _, path in ipairs(paths.keys) do
    Node.each_at(policy, path, function(value)
      for key in next, type(value) == "table" and value or {} do
        add(key)
      end
    end)
  end
  for _, path in ipairs(paths.items) do
    Node.each_at(policy, path, add)
    Node.each_at(policy, path .. ".*", add)
  end
  table.sort(names)
  return names
end

---Stands in for a schema: every kind that the policy names has every field that it names, of type "unknown".
---@param policy any
---@param model PolicyKind a position and an animation, which any kind may have under any name
---@return PolicyKind[]
local function guess_kinds(policy, model)
  local kinds, kind_names, field_names = {}, find_names(policy, KINDS), find_names(policy, FIELDS)
  local layer_names = find_names(policy, LAYERS)
  table.insert(kind_names, "any other")
  for k, kind_name in ipairs(kind_names) do
    kinds[k] = { name = kind_name, main_layer = model.main_layer }
    for f, field in ipairs(model) do
      kinds[k][f] = { name = "any " .. field.type, type = field.type, values = field.values }
    end
    for _, name in ipairs(layer_names) do
      local stock = model[model.main_layer].values
      table.insert(kinds[k], { name = "any layer " .. name, layer = name, type = "animation", values = stock })
    end
    for _, name in ipairs(field_names) do
      table.insert(kinds[k], { name = name, type = "unknown" })
    end
  end
  return kinds
end

-- TRIALS is for classify and throttle, and TRIALS_FOR_KIND for each function that serves one kind.
local TRIALS, TRIALS_FOR_KIND = 4000, 200
-- A function is given up after running too long this often, as each such trial burns a tick's fuel.
local RUNAWAYS_MAX = 3

---@param compiled table
---@param samples PolicySamples
---@return { left: integer, runaways: integer, call: fun() }[]
local function list_functions(compiled, samples)
  local list, kinds = {}, samples.kinds
  local function add(action, count, arguments)
    if type(action) ~= "function" then return end
    list[#list + 1] = { left = count, runaways = 0, call = function() action(arguments()) end }
  end
  local function entity(role) return samples:entity(samples:pick(kinds), role) end
  local function contenders() return samples:contender(), samples:contender() end
  add(kinds[1] and compiled.classify, TRIALS, function() return entity(), entity("viewer"), samples:client() end)
  add(compiled.choose_throttle, TRIALS, function() return samples:link(), samples:client() end)
  for k, kind in ipairs(kinds) do
    local layers, rule, tried = compiled.mappings[k] and compiled.mappings[k].layers or {}, compiled.writes[k], {}
    for f = 1, #kind do
      add(layers[f] and layers[f].choose, TRIALS_FOR_KIND, function() return samples:entity(kind, "animated") end)
    end
    local function write() return samples:entity(kind), samples:entity(kind), samples:client("ref") end
    add(rule and rule.check, TRIALS_FOR_KIND, write)
    for f = 0, #kind do
      local strategy = compiled.strategies[k][f]
      add(not tried[strategy] and strategy, TRIALS_FOR_KIND, contenders)
      tried[strategy] = true
    end
  end
  return list
end

---@param sources PolicySources
---@param line string as "file:number"
---@return string
local function text_at(sources, line)
  local file, number = line:match("^(.*):(%d+)$")
  for _, source in ipairs(sources) do
    local count = 0
    for text in (source.file == file and source.source:gsub("\r\n?", "\n") or ""):gmatch("([^\n]*)\n?") do
      count = count + 1
      if count == tonumber(number) then return text end
    end
  end
  return ""
end

---Whether a refused answer was written in the source, rather than made from a sample.
---@param cause string
---@param samples PolicySamples
---@param line_text string
---@return boolean
local function is_written(cause, samples, line_text)
  local name = cause:match('unknown %a+ "(.-)"') or cause:match(', not "(.*)"$')
  if name then return samples.mentions[name] and not samples.trial.texts[name] end
  local value = cause:match(", not ([%w.-]+)$")
  return value ~= nil and line_text:find("%f[%w.-]" .. value:gsub("%p", "%%%0") .. "%f[^%w.]") ~= nil
end

---@param line string
---@param cause string
---@param trial PolicyTrial
---@return string? message if the failure comes from a field that the entity lacks
local function describe_missing_field(line, cause, trial)
  for index = #trial.lacks, 1, -1 do
    local lack = trial.lacks[index]
    local named = cause:match("%(%a+ '(.-)'%)")
    if cause:find("%f[%a]nil%f[%A]") and (named == lack.name or (not named and lack.line == line)) then
      return ('%s: kind "%s" has no "%s"'):format(cause, lack.kind, lack.name)
    end
  end
end

---@param policy any
---@param sources PolicySources
---@param kinds PolicyKind[]
---@param is_guess boolean
---@param where fun(): string?
---@return table checker for check.c
return function(policy, sources, kinds, is_guess, where)
  if is_guess then kinds = guess_kinds(policy, kinds[1]) end
  local compiled, seen = compile(policy, sources, kinds, true, is_guess), {}
  local findings = table.move(compiled.warnings, 1, #compiled.warnings, #compiled.errors + 1, compiled.errors)
  local is_mistaken = {}
  for _, mistake in ipairs(compiled.mistakes) do
    is_mistaken[mistake.file .. ":" .. mistake.line] = true
  end
  ---Lists a finding once for each `mark`. Many trials meet one mistake, and its message may differ with the sample.
  local function note(mark, line, text)
    if not seen[mark] and not is_mistaken[line] then table.insert(findings, line .. ": " .. text) end
    seen[mark] = true
  end
  local function fail(line, text) note(line .. text, line, text) end
  local samples =
    Samples.new(sources, { kinds = kinds, shapes = compiled.shapes, is_guess = is_guess, where = where, fail = fail })
  local functions, checker = list_functions(compiled, samples), { findings = findings }

  ---@return boolean? tried
  function checker.try_next()
    while functions[1] and (functions[1].left == 0 or functions[1].runaways == RUNAWAYS_MAX) do
      table.remove(functions, 1)
    end
    if not functions[1] then return end
    functions[1].left, samples.trial = functions[1].left - 1, { texts = {}, lacks = {} }
    functions[1].call()
    return true
  end

  ---Notes a trial's failure, unless it may be the sample's fault.
  ---@param failure string with a traceback, if the function did not return
  ---@param last_line string
  function checker.note_failure(failure, last_line)
    local trial, first_line = samples.trial, failure:match("[^\n]*")
    local line, cause = last_line, first_line
    for _, source in ipairs(sources) do
      local number, rest = first_line:match("^" .. source.file:gsub("%p", "%%%0") .. ":(%d+): (.*)$")
      if number then
        line, cause = source.file .. ":" .. number, rest
      end
    end
    local is_runaway = cause:find("the policy runs ", 1, true)
    if is_runaway then functions[1].runaways = functions[1].runaways + 1 end
    if trial.is_unlikely then return end
    if is_runaway then
      if not trial.has_invented then note(functions[1], line, cause) end
    elseif first_line == failure then
      if trial.has_invented and not is_written(cause, samples, text_at(sources, last_line)) then return end
      note(last_line .. cause:gsub(", not [%d.e+-]+$", ""), last_line, cause)
    else
      local lack = describe_missing_field(line, cause, trial)
      if lack or not trial.has_invented or cause:find("global") then note(line, line, lack or cause) end
    end
  end
  return checker
end
