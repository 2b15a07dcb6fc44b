-- Data flow: follows values through a policy's functions without running them, so through every branch. It
-- knows literals, the shapes of a rule's arguments, and the tables and functions that loading has made. It reports
-- nothing of the rest.
local Node = require("policy.node")
local native = require("policy.native")

---A literal, a Shape, the SyntaxNode of a table or function, `{ tag = "real", value }`,
---or `{ tag = "any", strings, mark }`.
---@alias Known any

---@class Frame
---@field values table<SyntaxNode, Known> of parameters
---@field upvalues? table<string, any> if a real function is being followed
---@field depth? integer of that function
---@field is_rule? boolean a rule gets here by calls alone

---@class Flow
---@field program Program
---@field results table<SyntaxNode, table<any, string|false>> by name; false if it is right in some call
---@field followed table<string, true>
---@field marks table<any, string>
---@field mark_count integer
---@field steps_left integer
---@field spellings_left integer comparisons of a word with a name
local Flow = {}
Flow.__index = Flow

local STEPS_MAX, SPELLINGS_MAX, DEPTH_MAX = 200000, 100000, 40

---@param program Program
---@return Flow
function Flow.new(program)
  local self = { program = program, results = {}, followed = {}, marks = {}, mark_count = 0 }
  self.steps_left, self.spellings_left = STEPS_MAX, SPELLINGS_MAX
  return setmetatable(self, Flow)
end

---@param value any
---@return Known
local function real(value)
  if type(value) == "string" or type(value) == "number" and value == value then return value end
  return (type(value) == "table" or type(value) == "function") and { tag = "real", value = value } or nil
end

---@param known Known
---@return string? tag
local function tag_of(known) return type(known) == "table" and known.tag or nil end

---@param known Known
---@return table? members of a table; those of a SyntaxNode are expressions
local function members_of(known)
  local tag = tag_of(known)
  return tag == "table" and known.members or tag == "real" and type(known.value) == "table" and known.value or nil
end

---Tells values apart without `tostring`, which would run the script's metamethods.
---@param value table|function|string
---@return string
function Flow:mark(value)
  if not self.marks[value] then
    self.mark_count = self.mark_count + 1
    self.marks[value] = tostring(self.mark_count)
  end
  return self.marks[value]
end

---@param names string[]
---@return boolean whether there is budget left to compare a word with them
function Flow:charge_spelling(names)
  self.spellings_left = self.spellings_left - #names
  return self.spellings_left >= 0
end

---@param shape Shape
---@param name string|number
---@return string|false
function Flow:check_name(shape, name)
  return not shape.known[name] and shape:describe_unknown(name, not self:charge_spelling(shape.names))
end

---The name that a word is all but sure to be a misspelling of. "tier3" is none of "tier2".
---@param word string
---@param names string[]
---@return string?
function Flow:misspelt(word, names)
  if #word < 4 or not self:charge_spelling(names) then return nil end
  local name, edits = native.nearest(word, names)
  local is_close = name and edits <= (#word >= 7 and 2 or 1)
  return name and is_close and word:gsub("%d", "") ~= name:gsub("%d", "") and name or nil
end

---@param variable SyntaxNode
---@param frame Frame
---@param depth integer
---@return Known
function Flow:variable(variable, frame, depth)
  local is_upvalue = frame.upvalues and variable.depth < frame.depth
  if is_upvalue and frame.upvalues[variable.name] ~= nil then
    return not variable.changes_later and real(frame.upvalues[variable.name]) or nil
  end
  -- A <const> is no upvalue.
  if variable.is_reassigned or is_upvalue and type(variable.value) == "table" then return nil end
  return frame.values[variable] or self:evaluate(variable.value, frame, depth)
end

---@param node SyntaxNode
---@param frame Frame
---@param depth integer
---@return Known
function Flow:member(node, frame, depth)
  local base, key = self:evaluate(node.base, frame, depth), self:evaluate(node.key, frame, depth)
  local members, assigned = members_of(base), self.program.assigned[key]
  if key == nil or assigned == "in a function" then return nil end
  if tag_of(base) == "members" then return base.known[key] ~= true and base.known[key] or nil end
  if members and base.tag == "real" then return real(rawget(members, key)) end
  return members and not assigned and self:evaluate(members[key], frame, depth) or nil
end

---@param node Expression?
---@param frame Frame
---@param depth? integer
---@return Known
function Flow:evaluate(node, frame, depth)
  if type(node) ~= "table" then return real(node) end
  depth, self.steps_left = (depth or 0) + 1, self.steps_left - 1
  if depth > DEPTH_MAX or self.steps_left < 0 then return nil end
  local tag = node.tag
  if tag == "table" or tag == "function" then return node end
  if tag == "local" then return self:variable(node, frame, depth) end
  if tag == "global" then return real(rawget(native.globals, node.name)) end
  if tag == "index" then return self:member(node, frame, depth) end
  if tag == "and" then return self:evaluate(node.right, frame, depth) end
  if tag == "or" and tag_of(node.right) == "table" then
    -- A default with names of its own is another sort of table.
    return not self:strings_in(node.right.members, true)[1] and self:evaluate(node.left, frame, depth) or nil
  end
  if tag == "item" then
    local members = members_of(self:evaluate(node.of, frame, depth))
    local mark = members and self:mark(members) .. (node.is_key and " keys" or " items")
    return members and { tag = "any", strings = self:strings_in(members, node.is_key), mark = mark }
  end
  local file = self.program.required(node)
  return file and real(file.result)
end

---@param members table?
---@param of_keys boolean
---@return string[]
function Flow:strings_in(members, of_keys)
  local strings = {}
  for key, value in next, self.steps_left > 0 and members or {} do
    local item = of_keys and key or not of_keys and value
    strings[#strings + 1], self.steps_left = type(item) == "string" and item or nil, self.steps_left - 1
  end
  return strings
end

---A helper may serve several sorts of value, so a name is wrong only if it is right in none of a rule's calls.
---@param node SyntaxNode
---@param name string|number
---@param problem string|false|nil
---@param frame Frame
function Flow:record(node, name, problem, frame)
  if not problem and not frame.is_rule then return end
  local results = self.results[node] or {}
  self.results[node], results[name] = results, results[name] ~= false and problem or false
end

---A list of names may hold others too, so only those count that look like mistakes.
---@param node SyntaxNode
---@param strings string[]
---@param shape Shape
---@param frame Frame
function Flow:record_several(node, strings, shape, frame)
  local has = {}
  self.steps_left = self.steps_left - #strings
  if self.steps_left < 0 then return end
  for _, word in ipairs(strings) do
    has[word] = true
  end
  for _, word in ipairs(strings) do
    local meant = not shape.known[word] and not self.program.read[word] and self:misspelt(word, shape.names)
    self:record(node, word, meant and not has[meant] and self:check_name(shape, word), frame)
  end
end

---Whether a name that a vector or a set of flags lacks is asked for on purpose: as in `p.x or p[1]`, or of a metatable.
---@param node SyntaxNode
---@param key string
---@return boolean
function Flow:is_deliberate(node, key)
  local other, written = node.fallback, self.program.written
  return other == node.base
    or tag_of(other) == "index" and other.base == node.base and type(other.key) == "number"
    or written.__index and written[key]
    or false
end

---A member that is tested may be absent, so it is a mistake only if nothing reads the one that it is like.
---@param node SyntaxNode
---@param members table
---@param key string
---@return string?
function Flow:check_table_member(node, members, key)
  if rawget(members, key) ~= nil or self.program.written[key] or getmetatable(members) ~= nil then return nil end
  if node.fallback ~= nil or node.base.gains_keys then return nil end
  local meant = self:misspelt(key, self:strings_in(members, true))
  if not meant or node.is_tested and self.program.read[meant] then return nil end
  return ("the table has no %s (did you mean %s?)"):format(Node.show(key), Node.show(meant))
end

---@param node SyntaxNode
---@param frame Frame
function Flow:check_index(node, frame)
  local base, key = self:evaluate(node.base, frame), self:evaluate(node.key, frame)
  local members, problem = members_of(base), nil
  if tag_of(key) == "names" then return self:record_several(node, self:strings_in(members, true), key, frame) end
  if tag_of(key) == "any" and tag_of(base) == "members" then
    return self:record_several(node, key.strings, base, frame)
  end
  if type(key) ~= "string" or self.program.assigned[key] then return end
  if tag_of(base) == "members" then
    problem = not (base.is_value and self:is_deliberate(node, key)) and self:check_name(base, key)
  elseif members then
    problem = self:check_table_member(node, members, key)
  end
  self:record(node, key, problem, frame)
end

---@param node SyntaxNode
---@param subject Known
---@param other Known
---@param frame Frame
function Flow:check_comparison(node, subject, other, frame)
  local shape = tag_of(subject) == "names" and subject
  if shape and tag_of(other) == "any" then return self:record_several(node, other.strings, shape, frame) end
  -- An empty text stands for none, and an animation state with no name reads as its number.
  if type(other) == "string" and other ~= "" or type(other) == "number" and not (shape and shape.has_numbers) then
    self:record(node, other, shape and self:check_name(shape, other), frame)
  end
end

---@param action function
---@param name any what it is called where it is used, to tell it from others on its lines
---@return SyntaxNode?
---@return table<string, any>? upvalues
function Flow:find_source(action, name)
  local path, first_line, last_line, upvalues, parameters = native.inspect(action)
  local file, found, named = self.program.files[path], {}, {}
  for _, node in ipairs(file and file.functions[last_line] or {}) do
    local fits = node.lines[first_line] and #node.parameters == #parameters
    for index, parameter in ipairs(node.parameters) do
      fits = fits and parameter.name == parameters[index]
    end
    found[#found + 1] = fits and node or nil
    named[#named + 1] = fits and node.name == name and node or nil
  end
  return #found == 1 and found[1] or #named == 1 and named[1] or nil, upvalues
end

---@param known Known
---@return string
function Flow:identify(known)
  if type(known) ~= "table" then return "" end
  return known.mark or self:mark(known.tag == "real" and known.value or known)
end

---@param callee Known
---@param name any
---@param arguments Known[]
---@param caller Frame
---@param depth integer
function Flow:call(callee, name, arguments, caller, depth)
  local frame = { values = {}, upvalues = caller.upvalues, depth = caller.depth, is_rule = caller.is_rule }
  local node = tag_of(callee) == "function" and callee or nil
  if node then
    setmetatable(frame.values, { __index = caller.values })
  elseif tag_of(callee) == "real" and type(callee.value) == "function" then
    node, frame.upvalues = self:find_source(callee.value, name)
    frame.depth = node and node.depth
  end
  if not node or depth > DEPTH_MAX then return end
  local marks = { tostring(caller.is_rule), self:identify(callee) }
  for index, parameter in ipairs(node.parameters) do
    -- A helper may try its text against several fields, so it need not fit each.
    local known = arguments[index]
    if type(known) == "string" then known = { tag = "any", strings = { known }, mark = self:mark(known) } end
    known = type(known) == "table" and known or nil
    frame.values[parameter], marks[index + 2] = known or false, self:identify(known)
  end
  local signature = table.concat(marks, "\0")
  if self.followed[signature] then return end
  self.followed[signature] = true
  self:follow(node, frame, depth + 1)
end

---@param node SyntaxNode a function
---@param frame Frame
---@param depth integer
function Flow:follow(node, frame, depth)
  for _, fact in ipairs(self.steps_left > 0 and node.facts or {}) do
    self.steps_left = self.steps_left - 1
    if fact.tag == "index" then
      self:check_index(fact, frame)
    elseif fact.tag == "compare" then
      local left, right = self:evaluate(fact.left, frame), self:evaluate(fact.right, frame)
      self:check_comparison(fact, left, right, frame)
      self:check_comparison(fact, right, left, frame)
    elseif fact.tag == "call" then
      local callee, arguments = fact.callee, {}
      for index, argument in ipairs(fact.arguments) do
        arguments[index] = self:evaluate(argument, frame)
      end
      self:call(self:evaluate(callee, frame), tag_of(callee) and (callee.name or callee.key), arguments, frame, depth)
    else
      self:follow(fact, { values = frame.values, upvalues = frame.upvalues, depth = frame.depth }, depth)
    end
  end
end

---@param action function
---@param key any under which the policy has it
---@param shapes Shape[] of its arguments
function Flow:follow_rule(action, key, shapes)
  local start = { values = {}, is_rule = true }
  self:call(real(action), key, shapes, start, 0)
end

---@param file ParsedFile
function Flow:follow_file(file) self:follow(file.main, { values = {} }, 0) end

return Flow
