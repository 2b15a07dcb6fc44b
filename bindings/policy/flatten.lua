-- Gives a table of the policy's the keys that it inherits through `__index`, so that a limit in a base is not lost.
local native = require("policy.native")

---@class Heritage
---@field keys table<any, true> those that are inherited
---@field ask? fun(key: string): any if the chain of tables ends in a function

---@param key any
---@param value any
---@return boolean
local function is_machinery(key, value)
  if type(key) == "string" and string.find(key, "^__") then return true end
  local parameters = type(value) == "function" and select(5, native.inspect(value))
  return parameters and parameters[1] == "self" or false
end

---@param value any
---@return any flat the value itself if it inherits nothing
---@return Heritage?
return function(value)
  local base = type(value) == "table" and native.index_of(value)
  if not base then return value end
  local flat, heritage, seen, last = {}, { keys = {} }, {}, value
  for key, member in next, value do
    flat[key] = member
  end
  while type(base) == "table" and not seen[base] do
    for key, member in next, base do
      if flat[key] == nil and not is_machinery(key, member) then
        flat[key], heritage.keys[key] = member, true
      end
    end
    seen[base], last, base = true, base, native.index_of(base)
  end
  if type(base) == "function" then
    function heritage.ask(key)
      local has_answered, answer = pcall(base, last, key)
      if has_answered and not is_machinery(key, answer) then return answer end
    end
  end
  return flat, heritage
end
