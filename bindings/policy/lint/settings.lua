-- Finds what the source sets and the policy's table lacks: a key that is given twice, or a value that is read from a
-- member that is not there. Either would leave a limit out in silence.
local Place = require("policy.place")

local DEPTH_MAX = 40

---Follows an expression back to the constructor or other expression that gave it its value.
---@param program Program
---@param node Expression?
---@param depth integer
---@return Node?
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
---@param node Node an index whose value turned out nil
---@param key any under which the policy was to have it
---@return string? complaint
local function blame(program, node, key)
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
    Place.show(node.key),
    Place.hint(node.key, names)
  )
end

---@param program Program
---@param policy any
---@param sources PolicySources
---@param report fun(at: table, text: string)
return function(program, policy, sources, report)
  -- A file mostly runs before those that require it go on.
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
    local complaint = node and node.tag == "index" and value == nil and blame(program, node, key)
    if node and complaint then report(node, complaint) end
    if not node or not node.members or type(value) ~= "table" or seen[node] or depth > DEPTH_MAX then return end
    seen[node] = true
    if node.repeated then
      report({ file = node.file, line = node.repeated.line }, Place.show(node.repeated.key) .. " is given twice")
    end
    for name, member in next, node.members do
      compare(member, rawget(value, name), name, depth + 1)
    end
  end
  local main = program.files[sources[1].file]
  if main and #main.returns == 1 and type(policy) == "table" then compare(main.returns[1], policy, "", 0) end
end
