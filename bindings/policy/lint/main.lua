-- The lint: finds misspelt names in a policy that has loaded, even in branches that have not run. An error keeps a
-- version from going live, so whatever is in doubt passes here, and is left to fail when it runs.
local Flow = require("policy.lint.flow")
local Node = require("policy.node")
local Shapes = require("policy.shapes")
local native = require("policy.native")
local parse = require("policy.lint.parse")

---@alias Mistake { file: string, line: integer, text: string }

-- These bound the lint's time and memory. Only tables of data come near them.
local TOKENS_MAX, BYTES_MAX, DEPTH_MAX = 100000, 2 ^ 20, 40

-- A policy for both Lua 5.4 and LuaJIT may use these globals in a branch that only one of the two takes.
local IN_ONE_LUA_ONLY = { bit = true, unpack = true, utf8 = true }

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

---@param global SyntaxNode
---@return string
local function describe_global(global)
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
  local entity, contenders = shapes.entity, { Shapes.contender, Shapes.contender }
  local write = { entity, entity, Shapes.writer }
  for _, rule in ipairs({
    { "classify", { entity, entity, Shapes.client } },
    { "throttle", { Shapes.link, Shapes.client } },
    { "animation.rules", { shapes.animated } },
    { "animation.layers.*.rules", { shapes.animated } },
    { "animation.kinds.*.rules", { shapes.animated } },
    { "animation.kinds.*.layers.*.rules", { shapes.animated } },
    { "writes.*", write },
    { "writes.*.check", write },
    { "conflicts.default", contenders },
    { "conflicts.kinds.*", contenders },
    { "conflicts.kinds.*.default", contenders },
    { "conflicts.kinds.*.fields.*", contenders },
  }) do
    Node.each_at(policy, rule[1], function(action, key)
      if type(action) == "function" then flow:follow_rule(action, key, rule[2]) end
    end)
  end
end

---Follows an expression back to the constructor or other expression that gave it its value.
---@param program Program
---@param node Expression?
---@param depth integer
---@return SyntaxNode?
local function resolve(program, node, depth)
  if type(node) ~= "table" or depth > DEPTH_MAX then return nil end
  if node.tag == "local" then return not node.is_reassigned and resolve(program, node.value, depth + 1) or nil end
  local file = program.required(node)
  if file then return #file.returns == 1 and resolve(program, file.returns[1], depth + 1) or nil end
  local base = node.tag == "index" and resolve(program, node.base, depth + 1)
  if base and base.members and base.members[node.key] ~= nil then
    return resolve(program, base.members[node.key], depth + 1)
  end
  return node
end

---@param program Program
---@param node SyntaxNode an index whose value turned out nil
---@param key any under which the policy was to have it
---@return string? problem
local function describe_missing(program, node, key)
  local base, names = resolve(program, node.base, 0), {}
  local members = base and base.members
  if type(node.key) ~= "string" or (members and program.assigned or program.written)[node.key] then return nil end
  -- Of several presets, some may leave out what others give.
  for _, sibling in next, base and base.siblings or {} do
    if type(sibling) == "table" and sibling.members and sibling.members[node.key] ~= nil then return nil end
  end
  for name in next, members or {} do
    names[#names + 1] = type(name) == "string" and name or nil
  end
  table.sort(names)
  return ('%s is nil, as the table that it comes from has no %s%s; add "or nil" if that is meant'):format(
    type(key) == "string" and key or "item " .. tostring(key),
    Node.show(node.key),
    Node.hint(node.key, names)
  )
end

---Finds what the source sets and the policy's table lacks: a key that is given twice, or a value that is read from a
---member that is not there. Either would silently leave a limit out.
---@param program Program
---@param policy any
---@param sources PolicySources
---@param report fun(at: table, text: string)
local function check_settings(program, policy, sources, report)
  -- A required file mostly finishes before the file that requires it, so apply the assignments of later files first.
  for index = #sources, 1, -1 do
    local file = program.files[sources[index].file]
    for _, assignment in ipairs(file and file.assignments or {}) do
      local base = resolve(program, assignment.target.base, 0)
      if base and base.members then base.members[assignment.target.key] = assignment.value end
    end
  end
  local seen = {}
  local function compare(expression, value, key, depth)
    local node = resolve(program, expression, 0)
    local problem = node and node.tag == "index" and value == nil and describe_missing(program, node, key)
    if node and problem then report(node, problem) end
    if not node or not node.members or type(value) ~= "table" or seen[node] or depth > DEPTH_MAX then return end
    seen[node] = true
    if node.repeated then
      report({ file = node.file, line = node.repeated.line }, Node.show(node.repeated.key) .. " is given twice")
    end
    for name, member in next, node.members do
      compare(member, rawget(value, name), name, depth + 1)
    end
  end
  local main = program.files[sources[1].file]
  if main and #main.returns == 1 and type(policy) == "table" then compare(main.returns[1], policy, "", 0) end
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
      local is_allowed = program.assigned_globals[global.name] or IN_ONE_LUA_ONLY[global.name]
      if not is_allowed then report(global, describe_global(global)) end
    end
  end
  check_settings(program, policy, sources, report)
  for node, results in pairs(flow.results) do
    for _, problem in pairs(seen[node] and {} or results) do
      if problem then report(node, problem) end
    end
  end
  table.sort(mistakes, function(a, b)
    if a.file ~= b.file then return a.file < b.file end
    return a.line < b.line or a.line == b.line and a.text < b.text
  end)
  return mistakes
end
