-- The functions under "Notation" in docs/protocol.md. LuaJIT has no integers, so these are exact only below 2^53.
local word = require("spec.support.word")

local arithmetic = {}

function arithmetic.power(exponent) return math.floor(2 ^ exponent) end

-- The page's `//`.
function arithmetic.quotient(value, divisor) return math.floor(value / divisor) end

local quotient = arithmetic.quotient

function arithmetic.length(value) return value == 0 and 0 or 1 + arithmetic.length(quotient(value, 2)) end

function arithmetic.zigzag(value) return value >= 0 and 2 * value or -2 * value - 1 end

function arithmetic.clamp(value, low, high) return math.min(math.max(value, low), high) end

function arithmetic.divide(value, divisor) return quotient(value + quotient(divisor, 2), divisor) end

function arithmetic.turn(value, circle)
  if circle == 0 then return value end
  return (value + quotient(circle, 2)) % circle - quotient(circle, 2)
end

function arithmetic.bor(a, b) return word.value(word.bor(a, b)) end

function arithmetic.has_bit(mask, place) return word.band(word.rshift(word.of(mask), place), 1) == 1 end

return arithmetic
