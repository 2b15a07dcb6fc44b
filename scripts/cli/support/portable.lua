-- Hides the differences between Lua 5.4 and LuaJIT, so that the command's output is the same on both.
local portable = { IS_LUAJIT = package.loaded.jit ~= nil }

local SAFE_DIGITS = "9007199254740991"

---@diagnostic disable-next-line: deprecated
portable.unpack = table.unpack or unpack

---As tonumber in 5.4, where "nan", "inf" and "0b1" are not numbers.
---@param text string
---@return number?
function portable.number(text)
  if text:find("[nN]") or text:find("^%s*[+-]?0[bB]") then return nil end
  return tonumber(text)
end

---@param a string
---@param b string
---@return boolean
local function has_greater_digits(a, b) return #a > #b or #a == #b and a > b end

---A 64-bit integer as the module takes and gives it: under LuaJIT, one from 2^53 on is a string of digits.
---@param text string
---@return integer?
function portable.integer(text)
  local sign, digits = text:match("^%s*([+-]?)0*(%d+)%s*$")
  if digits and has_greater_digits(digits, sign == "-" and "9223372036854775808" or "9223372036854775807") then
    return nil
  end
  local number = portable.number(text)
  if not portable.IS_LUAJIT then return number and math.tointeger(number) end
  if digits and has_greater_digits(digits, SAFE_DIGITS) then
    return sign:match("%-?") .. digits --[[@as integer]]
  end
  return number and number % 1 == 0 and math.abs(number) < 2 ^ 53 and number or nil
end

---@param integer integer as the module gives it
---@return string digits LuaJIT's tostring keeps only fourteen
function portable.digits(integer) return type(integer) == "string" and integer or ("%d"):format(integer) end

---As string.format in 5.4, which rounds a tie to even, where LuaJIT's rounds it up.
portable.format = string.format

---As io.lines in 5.4, where a line may hold a zero byte.
portable.input_lines = io.lines

if portable.IS_LUAJIT then
  local ffi = require("ffi")
  ffi.cdef("int snprintf(char *, size_t, const char *, ...);")
  local ROOM = 512
  local buffer = ffi.new("char[?]", ROOM)

  function portable.format(format, ...)
    local values, at = { ... }, 0
    local text = format:gsub("%%[^%a%%]*.", function(directive)
      if directive == "%%" then return "%" end
      at = at + 1
      if not directive:find("[efg]$") then return directive:format(values[at]) end
      ffi.C.snprintf(buffer, ROOM, directive, values[at] + 0)
      return ffi.string(buffer)
    end)
    return text
  end

  function portable.input_lines()
    return function()
      local bytes, byte = {}, io.read(1)
      while byte and byte ~= "\n" do
        bytes[#bytes + 1], byte = byte, io.read(1)
      end
      return (byte or bytes[1]) and table.concat(bytes)
    end
  end
end

return portable
