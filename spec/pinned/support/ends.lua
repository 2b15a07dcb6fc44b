-- One end of a connection on loopback, which sends and takes whole messages and knows nothing of what is in them.
local binary = require("spec.support.compat").binary
local mime = require("mime")
local socket = require("socket")

local PORT_IN_TOKEN = 1098

local ends = {}

local Udp = {}
Udp.__index = Udp

function Udp:send(message) assert(self.socket:sendto(message, "127.0.0.1", self.other_port)) end

function Udp:receive()
  local message, _, port = self.socket:receivefrom()
  self.other_port = port or self.other_port
  return message
end

function Udp:close() self.socket:close() end

local Tcp = {}
Tcp.__index = Tcp

function Tcp:send(message)
  self.socket:settimeout(10)
  assert(self.socket:send(binary.pack("<s4", message)))
end

function Tcp:receive()
  self.socket = self.socket or self.server:accept()
  if not self.socket then return nil end
  self.socket:settimeout(0)
  local whole, _, part = self.socket:receive(65536)
  self.bytes = self.bytes .. (whole or part)
  if #self.bytes < 4 or #self.bytes < 4 + binary.unpack("<I4", self.bytes) then return nil end
  local message, rest = binary.unpack("<s4", self.bytes)
  self.bytes = self.bytes:sub(rest)
  return message
end

function Tcp:close()
  if self.socket then self.socket:close() end
  if self.server then self.server:close() end
end

-- It has a `port`, and can send once it has received.
function ends.listen(transport)
  local bound = transport == "udp" and assert(socket.udp4()) or assert(socket.bind("127.0.0.1", 0))
  if transport == "udp" then assert(bound:setsockname("127.0.0.1", 0)) end
  bound:settimeout(0)
  local port = tonumber((select(2, bound:getsockname())))
  if transport == "udp" then return setmetatable({ socket = bound, port = port }, Udp) end
  return setmetatable({ server = bound, port = port, bytes = "" }, Tcp)
end

function ends.dial(transport, address)
  local port = tonumber(address:match("%d+$"))
  if transport == "tcp" then
    local connection = assert(socket.connect("127.0.0.1", port))
    connection:setoption("tcp-nodelay", true)
    return setmetatable({ socket = connection, bytes = "" }, Tcp)
  end
  local self = ends.listen("udp")
  self.other_port = port
  return self
end

-- The token's bytes, with the port that a client dials changed. The part that a host reads stays as it is.
function ends.redirect(token, port)
  local bytes = mime.unb64(token)
  return bytes:sub(1, PORT_IN_TOKEN) .. binary.pack("<I2", port) .. bytes:sub(PORT_IN_TOKEN + 3)
end

return ends
