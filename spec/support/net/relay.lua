-- Stands between one client and its host on loopback, so that a spec can drop, damage and repeat their datagrams.
local socket = require("socket")

local Relay = {}
Relay.__index = Relay

local function open_socket()
  local udp = assert(socket.udp4())
  assert(udp:setsockname("127.0.0.1", 0))
  udp:settimeout(0)
  return udp
end

-- Starts the host of `net` behind a new relay. Replace `up` or `down` to meddle with what goes to the host or from it.
function Relay.serve(net, options, listening)
  local self = setmetatable({ front = open_socket(), back = open_socket() }, Relay)
  self.up, self.down = self.to_host, self.to_client
  net.relay = net:keep(self)
  listening = listening or {}
  listening.public_address = "127.0.0.1:" .. select(2, self.front:getsockname())
  net:serve(options, listening)
  self.host_port = tonumber(net.bound:match("%d+$"))
  return self
end

function Relay:to_host(bytes) assert(self.back:sendto(bytes, "127.0.0.1", self.host_port)) end

function Relay:to_client(bytes) assert(self.front:sendto(bytes, "127.0.0.1", self.client_port)) end

function Relay:pump()
  for bytes, _, port in function() return self.front:receivefrom() end do
    self.client_port = port
    self:up(bytes)
  end
  for bytes in function() return self.back:receivefrom() end do
    self:down(bytes)
  end
end

function Relay:close()
  self.front:close()
  self.back:close()
end

return Relay
