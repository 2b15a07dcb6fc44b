-- Finds misspelt names in a policy that has loaded, also in the branches that have not run. An error keeps a version
-- from going live, so whatever is in doubt passes here, and is left to fail when it runs.
local Flow = require("policy.lint.flow")
local arguments = require("policy.arguments")
local check_settings = require("policy.lint.settings")
local each_at = require("policy.each_at")
local native = require("policy.native")
local parse = require("policy.lint.parse")

---@alias Mistake { file: string, line: integer, text: string }

-- These bound the time and memory that it takes. Only tables of data come near them.
local TOKENS_MAX, BYTES_MAX = 100000, 2 ^ 20

-- A policy for both Luas mentions these in a branch that the other never takes.
local OF_ONE_LUA = { bit = true, unpack = true, utf8 = true }

---@param sources PolicySources
---@return Program
local function read_program(sources)
  local program =
    { files = {}, written = {}, read = {}, assigned = {}, assigned_globals = {}, tokens_left = TOKENS_MAX }
  local folder, by_size = sources[1].file:match("^.*/") or "", table.move(sources, 1, #sources, 1, {})
  function program.required(node)
    local callee, name = node.callee, node.arguments and node.arguments[1]
    local is_require = type(callee) == "table" and callee.name == "require" and type(name) == "string"
    return is_require and program.files[folder .. name:gsub("%.", "/") .. ".lua"] or nil
  end
  table.sort(by_size, function(a, b) return #a.source < #b.source or #a.source == #b.source and a.file < b.file end)
  local bytes = 0
  for _, source in ipairs(by_size) do
    bytes = bytes + #source.source
    if bytes > BYTES_MAX or program.tokens_left <= 0 then break end
    if source.result ~= nil then parse(program, source, native.globals) end
  end
  return program
end

---@param global Node
---@return string
local function blame_global(global)
  local names = {}
  for name in next, native.globals do
    names[#names + 1] = type(name) == "string" and name or nil
  end
  for _, variable in ipairs(global.locals) do
    names[#names + 1] = variable.name
  end
  return native.refusal(global.name, (native.nearest(global.name, names)))
end

---@param flow Flow
---@param policy any
---@param shapes { entity?: Shape, animated?: Shape }
local function follow_rules(flow, policy, shapes)
  local entity, contenders = shapes.entity, { arguments.contender, arguments.contender }
  local write = { entity, entity, arguments.writer }
  for _, rule in ipairs({
    { "classify", { entity, entity, arguments.client } },
    { "throttle", { arguments.link, arguments.client } },
    { "animation.rules", { shapes.animated } },
    { "animation.kinds.*.rules", { shapes.animated } },
    { "writes.*", write },
    { "writes.*.check", write },
    { "conflicts.default", contenders },
    { "conflicts.kinds.*", contenders },
    { "conflicts.kinds.*.default", contenders },
    { "conflicts.kinds.*.fields.*", contenders },
  }) do
    each_at(policy, rule[1], function(action, key)
      if type(action) == "function" then flow:follow_rule(action, key, rule[2]) end
    end)
  end
end

---@param policy any
---@param sources PolicySources
---@param shapes { entity?: Shape, animated?: Shape } empty if the schema is not known
---@return Mistake[] in the order of their lines
return function(policy, sources, shapes)
  local program, mistakes, seen = read_program(sources), {}, {}
  local function report(at, text)
    local mark = ("%s:%d: %s"):format(at.file, at.line, text)
    mistakes[#mistakes + 1] = not seen[mark] and { file = at.file, line = at.line, text = text } or nil
    seen[at], seen[mark] = true, true
  end
  local flow = Flow.new(program)
  follow_rules(flow, policy, shapes)
  for _, source in ipairs(sources) do
    local file = program.files[source.file]
    if file then flow:follow_file(file) end
    for _, global in ipairs(file and file.globals or {}) do
      local is_excused = program.assigned_globals[global.name] or OF_ONE_LUA[global.name]
      if not is_excused then report(global, blame_global(global)) end
    end
  end
  check_settings(program, policy, sources, report)
  for node, verdicts in pairs(flow.verdicts) do
    for _, complaint in pairs(seen[node] and {} or verdicts) do
      if complaint then report(node, complaint) end
    end
  end
  table.sort(mistakes, function(a, b)
    if a.file ~= b.file then return a.file < b.file end
    return a.line < b.line or a.line == b.line and a.text < b.text
  end)
  return mistakes
end
