-- A value in the policy's table, which knows where it stands and how to complain in a designer's words.
local flatten = require("policy.flatten")
local native = require("policy.native")

---@class PolicyProblem
---@field path PolicyPath
---@field text string

---@class PolicyPlace
---@field value any a table has the keys that it inherits too
---@field given any the value as the policy has it
---@field heritage? Heritage
---@field path PolicyPath
---@field label string what a message calls the enclosing section
---@field errors PolicyProblem[]
---@field warnings PolicyProblem[]
---@field noted { room: number, failures: integer, [string]: true } the problems so far, and how many a list may have
local Place = {}
Place.__index = Place

local PROBLEMS_MAX = 20
local QUOTE_MAX = 60

---@param policy any
---@param room? number for problems; by default, as many as suit a log
---@return PolicyPlace
function Place.root(policy, room)
  local noted = { room = room or PROBLEMS_MAX, failures = 0 }
  local root = { given = policy, path = {}, label = "", errors = {}, warnings = {}, noted = noted }
  root.value, root.heritage = flatten(policy)
  return setmetatable(root, Place)
end

---@param key string|integer
---@param label? string
---@return PolicyPlace
function Place:at(key, label)
  local path = table.move(self.path, 1, #self.path, 1, {})
  path[#path + 1] = key
  local child =
    { path = path, label = label or self.label, errors = self.errors, warnings = self.warnings, noted = self.noted }
  if type(self.value) == "table" then child.given = rawget(self.value, key) end
  child.value, child.heritage = flatten(child.given)
  return setmetatable(child, Place)
end

---@param value any
---@return string
function Place.show(value)
  if type(value) == "string" then return '"' .. value:sub(1, QUOTE_MAX):gsub("%c", "?") .. '"' end
  if value == nil then return "nothing" end
  if type(value) == "table" or type(value) == "function" then return "a " .. type(value) end
  return value ~= value and "NaN" or tostring(value)
end

---@param place PolicyPlace
---@param list PolicyProblem[]
---@param text string
local function add(place, list, text)
  text = place.label == "" and text or place.label .. ": " .. text
  if #list >= place.noted.room then return end
  -- A field that several kinds have is checked once for each.
  local mark = text
  for _, key in ipairs(place.path) do
    mark = mark .. "\0" .. Place.show(key)
  end
  if not place.noted[mark] then list[#list + 1] = { path = place.path, text = text } end
  place.noted[mark] = true
end

---@param format string
---@return nil
function Place:fail(format, ...)
  self.noted.failures = self.noted.failures + 1
  add(self, self.errors, format:format(...))
end

---@param format string
function Place:warn(format, ...) add(self, self.warnings, format:format(...)) end

---Complains that the value is not what was wanted.
---@param wanted string
---@return nil
function Place:expected(wanted)
  local key, name = self.path[#self.path], self.path[#self.path - 1]
  local subject = type(key) == "string" and key or ("item %s of %s"):format(key, name)
  return self:fail("%s must be %s, not %s", subject, wanted, Place.show(self.value))
end

Place.hint = native.hint

---Whether `word` is among `known`; complains if not.
---@param what string
---@param word any
---@param known string[]
---@return boolean
function Place:knows(what, word, known)
  for _, name in ipairs(known) do
    if name == word then return true end
  end
  self:fail("unknown %s %s%s", what, Place.show(word), Place.hint(word, known))
  return false
end

---The keys of an `__index` function cannot be listed, so it may give no setting. One that answers for any key, as to
---make tables on demand, gives none.
---@param place PolicyPlace
---@param known string[]
local function refuse_computed(place, known)
  local ask = place.heritage and place.heritage.ask
  if not ask or native.is_recorded or ask("no such key") ~= nil then return end
  for _, key in ipairs(known) do
    if place.value[key] == nil and ask(key) ~= nil then
      place:fail("%s comes from a function in __index, which must be a table to give settings", Place.show(key))
    end
  end
end

---Whether a key is an inherited function that is neither a setting nor spelt almost like one, as a class's `new`.
---A recording's policy plays whatever else it inherits.
---@param place PolicyPlace
---@param key string
---@param known string[]
---@return boolean
local function is_of_class(place, key, known)
  if not (place.heritage and place.heritage.keys[key]) then return false end
  local name, edits = native.nearest(key, known)
  if native.is_recorded then return name ~= key end
  return type(place.value[key]) == "function" and (not name or edits > 1)
end

---The members of a table whose keys must be among `known`, in the order of their keys.
---@param what string
---@param known string[]
---@return { key: string, place: PolicyPlace }[]
function Place:members(what, known)
  local keys, members = {}, {}
  if self.value ~= nil and type(self.value) ~= "table" then self:expected("a table") end
  for key in next, type(self.value) == "table" and self.value or {} do
    keys[#keys + 1] = type(key) == "string" and not is_of_class(self, key, known) and key or nil
    if type(key) ~= "string" then
      self:at(key):fail("%s needs a name, as in name = value", Place.show(rawget(self.value, key)))
    end
  end
  refuse_computed(self, known)
  table.sort(keys)
  for _, key in ipairs(keys) do
    local place = self:at(key)
    if place:knows(what, key, known) then members[#members + 1] = { key = key, place = place } end
  end
  return members
end

---The items of a list. With `or_one`, a lone value counts as a list of it.
---@param or_one? boolean
---@return PolicyPlace[]
function Place:items(or_one)
  local items, count = {}, 0
  if self.value == nil then return items end
  if type(self.value) ~= "table" then return { or_one and self or self:expected("a list in braces") } end
  for key in next, self.value do
    count = count + (type(key) == "string" and is_of_class(self, key, {}) and 0 or 1)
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
function Place:number(low, high)
  local value = self.value
  if value == nil or (type(value) == "number" and value >= low and value <= (high or 1e15)) then return value end
  if high == math.huge then return self:expected("a number") end
  if high then return self:expected(("a number from %g to %g"):format(low, high)) end
  return self:expected(low > 0 and "a number above 0" or "a number, 0 or more")
end

---@return number?
function Place:positive() return self:number(1e-9) end

---@return boolean?
function Place:boolean()
  if self.value == nil or type(self.value) == "boolean" then return self.value end
  return self:expected("true or false")
end

return Place
