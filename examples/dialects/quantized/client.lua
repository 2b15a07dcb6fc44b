-- A client of quantized packets that knows nothing of Tidelock. It walks two metres, and then claims to have gone 900.
local socket = require("socket")

-- LuaJIT has no string.pack of its own; this one is from the package lua-compat53.
local binary = package.loaded.jit and require("compat53.string") or string

local CHANNEL, SYNC, WALKING = 4, 1, 1

local udp = assert(socket.udp())
assert(udp:setpeername(arg[1], arg[2]))
udp:settimeout(10)

---@param metres integer along x
---@return integer metres where the host then says it is
local function claim(metres)
  assert(udp:send(binary.pack("<BI2i2i2i2i2i2fi2i2i2I2B", CHANNEL, SYNC, metres, 0, 0, 0, 0, 0, 0, 0, 0, WALKING, 0)))
  socket.sleep(0.2)
  local update = assert(udp:receive())
  udp:settimeout(0)
  for later in function() return udp:receive() end do
    update = later
  end
  udp:settimeout(10)
  return (binary.unpack("<i2", update, 8))
end

for _, metres in ipairs({ 0, 1, 2, 900 }) do
  print(("claimed %d, and is at %d"):format(metres, claim(metres)))
end
