-- The shapes of the arguments that a policy's functions are given: which members each has. Reading any other member
-- is a mistake, which nil would hide.
local Node = require("policy.node")
local native = require("policy.native")

---A value whose members, or whose possible names, are all known.
---@class Shape
---@field tag "members"|"names"
---@field names string[]
---@field known table<string, Shape|true> with the shape of each member that has one
---@field words string the format of the message for an unknown name
---@field has_numbers? boolean it may be a number instead of a name
---@field is_value? boolean it is a field's value, which is an ordinary table
---@field metatable? table
local Shape = {}
Shape.__index = Shape

---@param tag "members"|"names"
---@param words string
---@param names string[]
---@return Shape
local function new_shape(tag, words, names)
  local shape = setmetatable({ tag = tag, words = words, names = {}, known = {} }, Shape)
  for _, name in ipairs(names) do
    shape:add(name)
  end
  return shape
end

---@param name string
---@param inner? Shape
function Shape:add(name, inner)
  if not self.known[name] then table.insert(self.names, name) end
  self.known[name] = inner or true
end

---@param name any
---@param is_bare? boolean with no hint
---@return string
function Shape:describe_unknown(name, is_bare)
  return self.words:format(Node.show(name)) .. (is_bare and "" or Node.hint(name, self.names))
end

---Stops a running policy that reads an unknown member. calls.c calls it too.
---@param name any
function Shape:check(name)
  if not self.known[name] and type(name) == "string" and not native.is_recorded then
    error(self:describe_unknown(name), 0)
  end
end

---Makes a table raise when an unknown member is read. A sample from check.lua has a metatable, and checks itself.
---@generic T
---@param record T
---@return T
function Shape:guard(record)
  if record == nil or getmetatable(record) ~= nil then return record end
  -- Slot 1 lets the script set a metatable of its own; see sandbox/tables.c.
  self.metatable = self.metatable or { true, __metatable = false, __index = function(_, name) self:check(name) end }
  return setmetatable(record, self.metatable)
end

---@param field PolicyField
---@return "names"|"flags"|"vector"|nil
local function sort_of(field)
  local row = Node.types[field.type]
  if row.class == "enum" or row.class == "animation" then return "names" end
  return row.class == "flags" and field.values and "flags" or row.width > 1 and "vector" or nil
end

---What is known of a field in every kind that has one of its name.
---@param name string
---@param holders { field: PolicyField }[]
---@return Shape?
local function shape_of_field(name, holders)
  local sort, names, has_numbers, label = sort_of(holders[1].field), {}, false, name:gsub("%%", "%%%%")
  for _, holder in ipairs(holders) do
    if not sort or sort_of(holder.field) ~= sort then return nil end
    has_numbers = has_numbers or holder.field.type == "animation"
    local values = holder.field.values or {}
    table.move(values, 1, #values, #names + 1, names)
  end
  local shape = sort == "flags" and new_shape("members", label .. " has no flag %s", names)
    or sort == "vector" and new_shape("members", label .. " has no %s: its parts are numbered, from [1]", {})
    or new_shape("names", "unknown " .. label .. " %s", names)
  shape.is_value, shape.has_numbers = true, has_numbers
  return shape
end

local Shapes = {
  client = new_shape("members", "a client has no %s", { "id", "identity", "role" }),
  writer = new_shape("members", "a client has no %s", { "avatar", "id", "identity", "role" }),
  link = new_shape("members", "a link has no %s", { "jitter", "loss", "role", "rtt" }),
  contender = new_shape("members", "a contender has no %s", { "priority", "time", "value", "writer" }),
}

---An entity of any kind, since a field that another kind has reads as nil.
---@param schema PolicySchema whose animation fields have their states' names
---@param extra? string a member that only some functions get
---@return Shape
function Shapes.entity(schema, extra)
  local shape = new_shape("members", "it reads %s, which no kind has", { "id", "layer", "owner", "parent", extra })
  shape:add("kind", new_shape("names", "unknown kind %s", schema.kind_names))
  for _, name in ipairs(schema.field_names) do
    shape:add(name, name ~= extra and shape_of_field(name, schema.holders[name]) or nil)
  end
  return shape
end

return Shapes
