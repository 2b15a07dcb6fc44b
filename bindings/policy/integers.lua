-- LuaJIT has no integers, so there a policy writes one of 2^53 or more as a decimal string, which is called wide.
local integers = {}

local HAS_INTEGERS = _VERSION ~= "Lua 5.1"

---@param a number|string
---@param b number|string
---@return boolean
function integers.at_most(a, b)
  if type(a) ~= "string" or type(b) ~= "string" or tonumber(a) ~= tonumber(b) then return tonumber(a) <= tonumber(b) end
  if tonumber(a) < 0 then
    a, b = b, a
  end
  return #a < #b or #a == #b and a <= b
end

---@param value any
---@return boolean
function integers.is_wide(value)
  if HAS_INTEGERS or type(value) ~= "string" or not value:find("^%-?[1-9]%d*$") then return false end
  local fits = integers.at_most("-9223372036854775808", value) and integers.at_most(value, "9223372036854775807")
  return fits and math.abs(assert(tonumber(value))) >= 2 ^ 53
end

---Whether a number is so large that it may not be the integer that was written.
---@param number number
---@return boolean
function integers.is_rounded(number)
  return not HAS_INTEGERS and math.abs(number) >= 2 ^ 53 and math.abs(number) <= 2 ^ 63
end

return integers
