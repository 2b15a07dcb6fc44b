-- A UDP socket that never completes a handshake, and counts the bytes that go each way.
local socket = require("socket")

local Stranger = {}
Stranger.__index = Stranger

function Stranger.open(net)
  local udp = assert(socket.udp4())
  assert(udp:setpeername("127.0.0.1", net.bound:match("%d+$")))
  udp:settimeout(0)
  return net:keep(setmetatable({ udp = udp, requests = 0, replies = 0, largest = 0 }, Stranger))
end

function Stranger:send(bytes)
  self.udp:send(bytes)
  self.requests = self.requests + 1
end

-- Returns how many replies have come in all.
function Stranger:read()
  for bytes in function() return self.udp:receive() end do
    self.replies, self.largest = self.replies + 1, math.max(self.largest, #bytes)
  end
  return self.replies
end

function Stranger:close() self.udp:close() end

return Stranger
