-- Stands between stream clients and their host on loopback, so that a spec can cut, slow and reshape the bytes.
local socket = require("socket")

local Pipe = {}
Pipe.__index = Pipe

-- Clients reach the host of `net` through `address`. Each pump passes on at most `step` bytes each way, and reads at
-- most `intake` from the host; it holds bytes until it has `batch` of them or has held them for 20 pumps.
function Pipe.open(net)
  local server = assert(socket.bind("127.0.0.1", 0))
  server:settimeout(0)
  local self = setmetatable({ server = server, flows = {}, step = 1000000, intake = 1000000, batch = 0 }, Pipe)
  self.address, self.host_port = "127.0.0.1:" .. select(2, server:getsockname()), net.bound:match("%d+$")
  net.relay = net:keep(self)
  return self
end

function Pipe:accept()
  local front = self.server:accept()
  if not front then return end
  if self.is_cut then return front:close() end
  local back = assert(socket.connect("127.0.0.1", self.host_port))
  for _, tcp in ipairs({ front, back }) do
    tcp:settimeout(0)
    tcp:setoption("tcp-nodelay", true)
  end
  table.insert(self.flows, { from = front, to = back, held = "", waited = 0 })
  table.insert(self.flows, { from = back, to = front, held = "", waited = 0, is_down = true })
end

function Pipe:pump()
  self:accept()
  for _, flow in ipairs(self.flows) do
    local most = flow.is_down and self.intake or 1000000
    local whole, failure, part = "", nil, nil
    if most > 0 then
      whole, failure, part = flow.from:receive(most)
    end
    flow.held, flow.waited = flow.held .. (whole or part or ""), flow.waited + 1
    if #flow.held >= self.batch or flow.waited > 20 then
      local sent, _, partly = flow.to:send(flow.held:sub(1, self.step))
      flow.held, flow.waited = flow.held:sub(math.floor(sent or partly or 0) + 1), 0
    end
    if failure == "closed" and flow.held == "" then flow.to:close() end
  end
end

-- Ends every connection without a goodbye, and refuses new ones until `is_cut` is cleared.
function Pipe:cut()
  for _, flow in ipairs(self.flows) do
    flow.from:close()
  end
  self.flows, self.is_cut = {}, true
end

function Pipe:close()
  self:cut()
  self.server:close()
end

return Pipe
