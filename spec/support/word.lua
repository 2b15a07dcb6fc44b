-- Signed 64-bit words: integers in Lua 5.4, and int64_t under LuaJIT. On both, + - * < and == work, and wrap.
local word = {}

local SHIFTS_AND_MASKS = { band = "&", bor = "|", bxor = "~", lshift = "<<", rshift = ">>" }

-- `widen` takes a whole number or a word. `word.value` gives what the module would: digits, if a double is too small.
local widen
if package.loaded.jit then
  widen = require("ffi").typeof("int64_t")
  for name in pairs(SHIFTS_AND_MASKS) do
    local operate = require("bit")[name]
    word[name] = function(a, b) return operate(widen(a), b) end
  end
  function word.value(wide) return wide > -2 ^ 53 and wide < 2 ^ 53 and tonumber(wide) or word.digits(wide) end
else
  widen = math.tointeger
  for name, operator in pairs(SHIFTS_AND_MASKS) do
    word[name] = assert(load(("return function(a, b) return a %s b end"):format(operator)))()
  end
  word.value = widen
end

-- Takes a whole number, or decimal digits, which wrap.
function word.of(value)
  if type(value) ~= "string" then return assert(widen(value), "not a whole number") end
  local wide = widen(0)
  for digit in assert(value:match("^%-?(%d+)$"), "not an integer"):gmatch(".") do
    wide = wide * 10 + tonumber(digit)
  end
  return value:find("^%-") and -wide or wide
end

function word.digits(wide) return (tostring(wide):gsub("LL$", "")) end

-- Eight bytes, the lowest first.
function word.from_bytes(bytes, at)
  local wide = widen(0)
  for index = (at or 1) + 7, at or 1, -1 do
    wide = wide * 256 + bytes:byte(index)
  end
  return wide
end

function word.to_bytes(wide)
  local bytes = {}
  for index = 1, 8 do
    bytes[index] = string.char(tonumber(word.band(word.rshift(wide, 8 * index - 8), 255)))
  end
  return table.concat(bytes)
end

return word
