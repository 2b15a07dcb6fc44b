-- The codings under "Notation" in docs/protocol.md.
local Reader = {}
Reader.__index = Reader

function Reader.new(bytes) return setmetatable({ bytes = bytes, at = 0 }, Reader) end

function Reader.unzigzag(value) return value >> 1 ~ -(value & 1) end

function Reader.length(value) return value == 0 and 0 or 1 + Reader.length(value >> 1) end

function Reader:u(width)
  local value = 0
  for i = 0, width - 1 do
    value = value | (self.bytes:byte(self.at // 8 + 1) >> self.at % 8 & 1) << i
    self.at = self.at + 1
  end
  return value
end

function Reader:bit() return self:u(1) == 1 end

function Reader:number(order)
  local zeroes = 0
  while not self:bit() do
    zeroes = zeroes + 1
  end
  if zeroes == 0 then return self:u(order) end
  return (1 << zeroes + order - 1) + self:u(zeroes + order - 1)
end

function Reader:signed(order) return Reader.unzigzag(self:number(order)) end

function Reader:changed(order, old) return self:bit() and self:number(order) or old end

function Reader:expand(width, near)
  local half = 1 << width - 1
  return near + (self:u(width) - near + half) % (2 * half) - half
end

function Reader:text(size)
  local bytes = {}
  for i = 1, size do
    bytes[i] = string.char(self:u(8))
  end
  return table.concat(bytes)
end

function Reader:double() return (string.unpack("<d", self:text(8))) end

function Reader:name() return self:text(self:u(6)) end

function Reader:varint()
  local low = self:u(7)
  return self:bit() and low | self:varint() << 7 or low
end

function Reader:difference(old)
  local size, cursor, made = self:number(4), 0, ""
  while #made < size do
    local is_copy = self:bit()
    local count = 1 + self:number(is_copy and 4 or 2)
    if is_copy then cursor = cursor + self:signed(2) end
    made = made .. (is_copy and old:sub(cursor + 1, cursor + count) or self:text(count))
    cursor = cursor + count
  end
  return made
end

function Reader:is_at_end()
  local left = 8 * #self.bytes - self.at
  return left == 0 or (left < 8 and self.bytes:byte(-1) >> 8 - left == 0)
end

return Reader
