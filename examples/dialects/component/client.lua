-- A client of the component protocol that knows nothing of Tidelock. It walks four steps, and prints where each led.
local socket = require("socket")

-- LuaJIT has no string.pack of its own; this one is from the package lua-compat53.
local binary = package.loaded.jit and require("compat53.string") or string

local tcp = assert(socket.connect(arg[1], arg[2]))
tcp:settimeout(10)

---@return table<string, string> components by name
local function receive_update()
  local bytes = assert(tcp:receive((binary.unpack("<I4", assert(tcp:receive(4))))))
  local components, count, at = {}, binary.unpack("<I2", bytes, 22)
  for _ = 1, count do
    local name, data
    name, data, at = binary.unpack("<s2s4", bytes, at)
    components[name] = data
  end
  return components
end

for sequence = 0, 3 do
  local command = binary.pack("<I8I8I4s2s4", 0, os.time() * 1000000000, sequence, "move", binary.pack("<bb", 127, -127))
  assert(tcp:send(binary.pack("<s4", command)))
  local update
  repeat
    update = receive_update()
  until update.input_sequence == binary.pack("<I4", sequence)
  print(("input %d led to %g, %g"):format(sequence, binary.unpack("<dd", update.position)))
end
