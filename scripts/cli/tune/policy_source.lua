-- Holds a policy's source, and runs versions of it to find the rates and tolerances that they give.
local portable = require("cli.support.portable")
local read_text = require("cli.support.text")

---@class TierValues
---@field name? string
---@field rate? number
---@field tolerance table<string, number>

---@class PolicySource
---@field path string
---@field source string
---@field modules table<string, string> the sources that it requires, by name
---@field tiers TierValues[]
local PolicySource = {}
PolicySource.__index = PolicySource

local BASICS = "assert error ipairs next pcall rawequal rawget rawlen select setmetatable tonumber tostring type xpcall"
local INSTRUCTIONS_MAX = 100000000

---As in the sandbox, where keys come in order.
---@param of table
---@return fun(): any, any
local function sorted_pairs(of)
  local keys, at = {}, 0
  for key in pairs(of) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b)
    if type(a) ~= type(b) then return type(a) < type(b) end
    return type(a) == "boolean" and b and not a or type(a) ~= "boolean" and a < b
  end)
  return function()
    at = at + 1
    return keys[at], of[keys[at]]
  end
end

---@param name string
---@return string
function PolicySource:module_path(name) return (self.path:match("^.*/") or "") .. name:gsub("%.", "/") .. ".lua" end

---What the sandbox adds to LuaJIT's libraries.
---@param names table<string, any>
local function complete_libraries(names)
  function names.rawlen(value) return #value end
  function names.table.pack(...) return { n = select("#", ...), ... } end
  function names.math.atan(y, x) return names.math.atan2(y, x or 1) end
  names.table.unpack = portable.unpack
end

---@param source string
---@param name string
---@param environment table
---@return function
local function compile(source, name, environment)
  local chunk = assert(load(source, name, "t", environment))
  -- No hook would stop a compiled loop.
  if portable.IS_LUAJIT then package.loaded.jit.off(chunk, true) end
  return chunk
end

---@return table
function PolicySource:environment()
  ---@type table<string, any>, table<string, any>
  local names, loaded = { pairs = sorted_pairs, print = function() end }, {}
  for name in BASICS:gmatch("%S+") do
    names[name] = _G[name]
  end
  for name, library in pairs({ math = math, string = string, table = table, utf8 = utf8, bit = package.loaded.bit }) do
    names[name] = {}
    for key, value in pairs(library) do
      names[name][key] = value
    end
  end
  if portable.IS_LUAJIT then complete_libraries(names) end
  function names.getmetatable(value) return type(value) == "table" and getmetatable(value) or nil end
  function names.require(name)
    if loaded[name] == nil then
      assert(name:find("^[%w_.-]+$"))
      self.modules[name] = read_text(self:module_path(name))
      loaded[name] = compile(self.modules[name], name, names)(name) or true
    end
    return loaded[name]
  end
  return names
end

---The tiers that a version of the source gives. Only a policy that the sandbox has accepted comes here.
---@param source string
---@return TierValues[]? tiers nil if it does not run
function PolicySource:evaluate(source)
  local thread = coroutine.create(function()
    local tiers = {}
    for index, tier in ipairs(compile(source, "policy", self:environment())().tiers or {}) do
      tiers[index] = { name = tier.name, rate = tier.rate, tolerance = tier.tolerance or {} }
    end
    return tiers
  end)
  debug.sethook(thread, error, "", INSTRUCTIONS_MAX)
  local has_run, tiers = coroutine.resume(thread)
  debug.sethook(thread) -- LuaJIT's hook is on every thread.
  return has_run and tiers or nil
end

---A version of the source with what it requires inside it, so that it loads from any folder.
---@param source string
---@return string
function PolicySource:bundle(source)
  if not next(self.modules) then return source end
  local parts = {
    "local files, loaded = {}, {}",
    "local function require(name) loaded[name] = loaded[name] or files[name](name) or true return loaded[name] end",
  }
  for name, text in sorted_pairs(self.modules) do
    parts[#parts + 1] = ("files[%q] = function(...)\n%s\nend"):format(name, text)
  end
  return table.concat(parts, "\n") .. "\ndo\n" .. source .. "\nend"
end

---@param path string
---@return PolicySource
function PolicySource.open(path)
  local self = setmetatable({ path = path, source = read_text(path), modules = {} }, PolicySource)
  self.tiers = self:evaluate(self.source) or error(path .. ": its tiers cannot be read for tuning", 0)
  return self
end

PolicySource.sorted_pairs = sorted_pairs

return PolicySource
