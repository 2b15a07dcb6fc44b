-- A node is one value in the policy's table, with its path. Its methods check the value, and report problems in words
-- that the policy's author can act on. `read` checks a whole section by the table of keys in core/policy/keys.c.
local Source = require("policy.source")
local native = require("policy.native")

---@class PolicyProblem
---@field path PolicyPath
---@field text string

---What all the nodes of one policy share.
---@class PolicyLog
---@field errors PolicyProblem[]
---@field warnings PolicyProblem[]
---@field limit number of problems in each list
---@field failures integer errors so far, even those that are not listed
---@field seen table<string, true>
---@field sources PolicySources

---@class Inheritance
---@field keys table<any, true> those that are inherited
---@field ask? fun(key: string): any if the chain of tables ends in a function

---@class PolicyNode
---@field value any a table has the keys that it inherits too
---@field given any the value as the policy has it
---@field inheritance? Inheritance
---@field path PolicyPath
---@field label string what a message calls the enclosing section
---@field log PolicyLog
---@field defaults? PolicyNode gives the keys that this node lacks
local Node = { hint = native.hint }
Node.__index = Node

local PROBLEMS_MAX, QUOTE_MAX = 20, 60
local KEY_NOUNS = { policy = "section", formats = "format" }

---The field types by name. With no schema, check.lua gives fields the type "unknown".
Node.types = native.field_types()
Node.types.unknown = { name = "unknown", class = "unknown", width = 1 }

---By section: the names of its keys in order, and each key's row.
---@type table<string, { names: string[], rows: table<string, PolicyKey> }>
Node.sections = {}
for _, key in ipairs(native.list_keys()) do
  local section = Node.sections[key.section] or { names = {}, rows = {} }
  Node.sections[key.section], section.rows[key.name] = section, key
  table.insert(section.names, key.name)
end

---Whether an inherited member is a metamethod or a method, and so not a setting.
---@param key any
---@param value any
---@return boolean
local function is_method(key, value)
  if type(key) == "string" and string.find(key, "^__") then return true end
  local parameters = type(value) == "function" and select(5, native.inspect(value))
  return parameters and parameters[1] == "self" or false
end

---Copies a table with the keys that it inherits through `__index`, so that a limit in a base table is not lost.
---@param value any
---@return any flat the value itself if it inherits nothing
---@return Inheritance?
local function flatten(value)
  local base = type(value) == "table" and native.index_of(value)
  if not base then return value end
  local flat, inheritance, seen, last = {}, { keys = {} }, {}, value
  for key, member in next, value do
    flat[key] = member
  end
  while type(base) == "table" and not seen[base] do
    for key, member in next, base do
      if flat[key] == nil and not is_method(key, member) then
        flat[key], inheritance.keys[key] = member, true
      end
    end
    seen[base], last, base = true, base, native.index_of(base)
  end
  if type(base) == "function" then
    function inheritance.ask(key)
      local has_answered, answer = pcall(base, last, key)
      if has_answered and not is_method(key, answer) then return answer end
    end
  end
  return flat, inheritance
end

---Visits the members of a policy's table that stand at a path such as "tiers.*.when", where "*" is any key.
---@param value any
---@param path string
---@param visit fun(value: any, key: any)
---@param key? any that of `value`
function Node.each_at(value, path, visit, key)
  value = flatten(value)
  if path == "" then return visit(value, key) end
  local step, rest = path:match("^([^.]+)%.?(.*)$")
  for name, member in next, type(value) == "table" and value or {} do
    if step == "*" or step == name then Node.each_at(member, rest, visit, name) end
  end
end

---@param policy any
---@param sources PolicySources
---@param limit? number of problems; by default, as many as suit a log
---@return PolicyNode
function Node.root(policy, sources, limit)
  local log = { errors = {}, warnings = {}, limit = limit or PROBLEMS_MAX, failures = 0, seen = {}, sources = sources }
  local root = { given = policy, path = {}, label = "", log = log }
  root.value, root.inheritance = flatten(policy)
  return setmetatable(root, Node)
end

---@param key string|integer
---@param label? string
---@return PolicyNode child
function Node:at(key, label)
  if self.defaults and not self:has(key) then return self.defaults:at(key, label) end
  local child = { path = table.move(self.path, 1, #self.path, 1, {}), label = label or self.label, log = self.log }
  child.path[#child.path + 1] = key
  if type(self.value) == "table" then child.given = rawget(self.value, key) end
  child.value, child.inheritance = flatten(child.given)
  return setmetatable(child, Node)
end

---@param key string|integer
---@return boolean
function Node:has(key) return type(self.value) == "table" and rawget(self.value, key) ~= nil end

---Quotes a value for a message.
---@param value any
---@return string
function Node.show(value)
  if type(value) == "string" then return '"' .. value:sub(1, QUOTE_MAX):gsub("%c", "?") .. '"' end
  if value == nil then return "nothing" end
  if type(value) == "table" or type(value) == "function" then return "a " .. type(value) end
  return value ~= value and "NaN" or tostring(value)
end

---@param node PolicyNode
---@param list PolicyProblem[]
---@param text string
local function add_problem(node, list, text)
  text = node.label == "" and text or node.label .. ": " .. text
  if #list >= node.log.limit then return end
  -- A field that several kinds have is checked once for each.
  local mark = text
  for _, key in ipairs(node.path) do
    mark = mark .. "\0" .. Node.show(key)
  end
  if not node.log.seen[mark] then list[#list + 1] = { path = node.path, text = text } end
  node.log.seen[mark] = true
end

---@param format string
---@return nil
function Node:fail(format, ...)
  self.log.failures = self.log.failures + 1
  add_problem(self, self.log.errors, format:format(...))
end

---@param format string
function Node:warn(format, ...) add_problem(self, self.log.warnings, format:format(...)) end

---Reports that the value is not what was wanted.
---@param wanted string
---@return nil
function Node:expected(wanted)
  local key, name = self.path[#self.path], self.path[#self.path - 1]
  local subject = type(key) == "string" and key or ("item %s of %s"):format(key, name)
  return self:fail("%s must be %s, not %s", subject, wanted, Node.show(self.value))
end

---Whether `word` is among `known`. Reports an error if it is not.
---@param what string
---@param word any
---@param known string[]
---@return boolean
function Node:knows(what, word, known)
  for _, name in ipairs(known) do
    if name == word then return true end
  end
  self:fail("unknown %s %s%s", what, Node.show(word), Node.hint(word, known))
  return false
end

---Refuses a setting that comes from an `__index` function, as the keys of a function cannot be listed. A function that
---answers for any key, such as one that makes tables on demand, is ignored.
---@param node PolicyNode
---@param known string[]
local function refuse_computed(node, known)
  local ask = node.inheritance and node.inheritance.ask
  if not ask or native.is_recorded or ask("no such key") ~= nil then return end
  for _, key in ipairs(known) do
    if node.value[key] == nil and ask(key) ~= nil then
      node:fail("%s comes from a function in __index, which must be a table to give settings", Node.show(key))
    end
  end
end

---Whether a key is an inherited function that is neither a setting nor spelt almost like one, such as a class's `new`.
---In a recording's policy, every inherited key that is not a setting counts.
---@param node PolicyNode
---@param key string
---@param known string[]
---@return boolean
local function is_class_member(node, key, known)
  if not (node.inheritance and node.inheritance.keys[key]) then return false end
  local name, edits = native.nearest(key, known)
  if native.is_recorded then return name ~= key end
  return type(node.value[key]) == "function" and (not name or edits > 1)
end

---The members of a table whose keys must be among `known`, in the order of their keys.
---@param what string
---@param known string[]
---@return { key: string, node: PolicyNode }[]
function Node:members(what, known)
  local keys, members = {}, {}
  if self.value ~= nil and type(self.value) ~= "table" then self:expected("a table") end
  for key in next, type(self.value) == "table" and self.value or {} do
    keys[#keys + 1] = type(key) == "string" and not is_class_member(self, key, known) and key or nil
    if type(key) ~= "string" then
      self:at(key):fail("%s needs a name, as in name = value", Node.show(rawget(self.value, key)))
    end
  end
  refuse_computed(self, known)
  table.sort(keys)
  for _, key in ipairs(keys) do
    local node = self:at(key)
    if node:knows(what, key, known) then members[#members + 1] = { key = key, node = node } end
  end
  return members
end

---The items of a list. With `or_one`, a lone value counts as a list of it.
---@param or_one? boolean
---@return PolicyNode[]
function Node:items(or_one)
  local items, count = {}, 0
  if self.value == nil then return items end
  if type(self.value) ~= "table" then return { or_one and self or self:expected("a list in braces") } end
  for key in next, self.value do
    count = count + (type(key) == "string" and is_class_member(self, key, {}) and 0 or 1)
  end
  for index = 1, count do
    if rawget(self.value, index) == nil then return { self:expected("a list with no names and no gaps") } end
    items[index] = self:at(index)
  end
  return items
end

---@param low number
---@param high? number
---@return number?
function Node:number(low, high)
  local value = self.value
  if value == nil or (type(value) == "number" and value >= low and value <= (high or 1e15)) then return value end
  if high == math.huge then return self:expected("a number") end
  if high then return self:expected(("a number from %g to %g"):format(low, high)) end
  return self:expected(low > 0 and "a number above 0" or "a number, 0 or more")
end

---@return boolean?
function Node:boolean()
  if self.value == nil or type(self.value) == "boolean" then return self.value end
  return self:expected("true or false")
end

---@param low number
---@param high number
---@return integer?
function Node:whole(low, high)
  local number = self:number(low, high)
  return number and (number % 1 == 0 and math.floor(number) or self:expected("a whole number"))
end

---Checks the value by a key's row.
---@param key PolicyKey
---@return any value nil if it is wrong; for a choice, its index from 0
function Node:check(key)
  if not key.choices then return self[key.type](self, key.low, key.high) end
  local choices = {}
  for choice in key.choices:gmatch("%S+") do
    if choice == self.value then return #choices end
    choices[#choices + 1] = choice
  end
  if self.value ~= nil then self:knows("choice", self.value, choices) end
end

---Reports each key that the section does not have.
---@param section string
---@param except? string a key of the section that is not allowed here
---@param also_except? string another
---@return PolicyNode self
function Node:check_names(section, except, also_except)
  local all = Node.sections[section].names
  local names = except and {} or all
  for _, name in ipairs(except and all or {}) do
    names[#names + 1] = name ~= except and name ~= also_except and name or nil
  end
  self:members(KEY_NOUNS[section] or "key", names)
  return self
end

---Checks the values of a section's keys, and returns them by name for C to copy. Custom keys are left to the caller,
---unless `readers` has a function for them.
---@param section string
---@param first? string[] keys whose errors are listed before the others'. The list is changed.
---@param readers? table<string, fun(node: PolicyNode): any>
---@return table
function Node:read(section, first, readers)
  local values, keys = {}, Node.sections[section]
  -- A key in `first` is checked twice, but its error is listed once.
  for _, name in ipairs(first and table.move(keys.names, 1, #keys.names, #first + 1, first) or keys.names) do
    local read = readers and readers[name] or keys.rows[name].type and Node.check
    local is_given = self:has(name) or self.defaults and self.defaults:has(name)
    if read and is_given then values[name] = read(self:at(name), keys.rows[name]) end
  end
  return values
end

---Returns a function that stops the running policy with an error at this node's line.
---@return fun(text: string)
function Node:stopper()
  local place = Source.locate(self.log.sources, { self })[1]
  return function(text) error(place .. ": " .. text, 0) end
end

return Node
