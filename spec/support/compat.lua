-- What specs need of Lua 5.4 that LuaJIT lacks. No global is changed, as that would hide the product's own faults.
local word = require("spec.support.word")

local compat = { IS_LUAJIT = package.loaded.jit ~= nil }

compat.unpack = table.unpack or unpack
function compat.pack(...) return { n = select("#", ...), ... } end

-- Has `pack`, `unpack` and `packsize`.
compat.binary = compat.IS_LUAJIT and require("spec.support.luajit_binary") or string
compat.utf8 = utf8 or require("compat53.utf8")
-- LuaJIT's math.atan ignores a second argument.
compat.atan2 = math.atan2 or math.atan

-- These take and give unsigned 32-bit integers.
for _, name in ipairs({ "band", "bor", "bxor" }) do
  compat[name] = function(a, b) return tonumber(word.band(word[name](a, b), 0xFFFFFFFF)) end
end

-- A signed 64-bit integer as the module gives it: under LuaJIT, one from 2^53 on stays a string of digits.
function compat.int64(digits) return word.value(word.of(digits)) end

compat.MAX_INT64, compat.MIN_INT64 = compat.int64("9223372036854775807"), compat.int64("-9223372036854775808")

-- LuaJIT's math.random(0) is always 1.
function compat.random_int64()
  if not compat.IS_LUAJIT then return math.random(0) end
  return word.value(word.lshift(math.random(0, 0xFFFFFFFF), 32) + math.random(0, 0xFFFFFFFF))
end

return compat
