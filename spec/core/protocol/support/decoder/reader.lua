-- The codings under "Notation" in docs/protocol.md.
local arithmetic = require("spec.core.protocol.support.decoder.arithmetic")
local binary = require("spec.support.compat").binary
local word = require("spec.support.word")

local Reader = {}
Reader.__index = Reader

function Reader.new(bytes) return setmetatable({ bytes = bytes, at = 0 }, Reader) end

function Reader.unzigzag(value) return word.bxor(word.rshift(value, 1), -word.band(value, 1)) end

function Reader:bit()
  local byte, place = self.bytes:byte(math.floor(self.at / 8) + 1), self.at % 8
  if not byte then error("a read past the end") end
  self.at = self.at + 1
  return byte / 2 ^ place % 2 >= 1
end

function Reader:wide_u(width)
  local value = word.of(0)
  for i = 0, width - 1 do
    if self:bit() then value = value + word.lshift(1, i) end
  end
  return value
end

function Reader:u(width) return word.value(self:wide_u(width)) end

function Reader:wide_number(order)
  local zeroes = 0
  while not self:bit() do
    zeroes = zeroes + 1
  end
  if zeroes == 0 then return self:wide_u(order) end
  return word.lshift(1, zeroes + order - 1) + self:wide_u(zeroes + order - 1)
end

function Reader:number(order) return word.value(self:wide_number(order)) end

function Reader:zigzagged(width) return word.value(Reader.unzigzag(self:wide_u(width))) end

function Reader:signed(order) return word.value(Reader.unzigzag(self:wide_number(order))) end

function Reader:near(order)
  if order == 0 then return self:signed(0) end
  local top = self:u(2)
  local rest = top < 3 and self:wide_u(order - 1) or self:wide_number(order - 1)
  return word.value(Reader.unzigzag(word.lshift(top, order - 1) + rest))
end

function Reader:gap(order)
  local zeroes = 0
  while zeroes < 8 and not self:bit() do
    zeroes = zeroes + 1
  end
  if zeroes == 8 then zeroes = 8 + self:number(0) end
  return zeroes * arithmetic.power(order) + self:u(order)
end

function Reader:changed(order, old) return self:bit() and self:number(order) or old end

function Reader:id() return self:bit() and 0x80000000 + self:u(31) or self:number(6) end

function Reader:client_id() return self:bit() and 0x8000000 + self:u(27) or self:number(0) end

function Reader:expand(width, last) return last + arithmetic.turn(self:u(width) - last, arithmetic.power(width)) end

function Reader:text(size)
  local bytes = {}
  for i = 1, size do
    bytes[i] = string.char(self:u(8))
  end
  return table.concat(bytes)
end

function Reader:double() return (binary.unpack("<d", self:text(8))) end

function Reader:name() return self:text(self:u(6)) end

-- Returns the bytes of each option, by its tag.
function Reader:options()
  local options, tag = {}, self:number(0)
  while tag ~= 0 do
    options[tag] = self:text(self:number(2))
    tag = self:number(0)
  end
  return options
end

function Reader:varint()
  local low = self:wide_u(7)
  return self:bit() and low + word.lshift(self:varint(), 7) or low
end

function Reader:difference(old)
  local size, cursor, made = self:number(4), 0, ""
  while #made < size do
    local is_copy = self:bit()
    local count = 1 + self:number(is_copy and 4 or 2)
    if is_copy then cursor = cursor + self:signed(2) end
    assert(not is_copy or (cursor >= 0 and cursor + count <= #old), "a copy from outside the old value")
    made = made .. (is_copy and old:sub(cursor + 1, cursor + count) or self:text(count))
    cursor = cursor + count
  end
  assert(#made == size, "a difference of another size")
  return made
end

function Reader:pad() assert(self:u(-self.at % 8) == 0, "padding that is not zero") end

function Reader:rest()
  self:pad()
  local rest = self.bytes:sub(math.floor(self.at / 8) + 1)
  self.at = 8 * #self.bytes
  return rest
end

function Reader:is_at_end()
  local left = 8 * #self.bytes - self.at
  return left == 0 or (left < 8 and self.bytes:byte(-1) < 2 ^ (8 - left))
end

return Reader
