-- Visitors from chosen loopback addresses. A client cannot choose its own, so its bytes are passed on from one.
local shell = require("spec.support.shell")
local socket = require("socket")

local Outsiders = {}
Outsiders.__index = Outsiders

function Outsiders.new() return setmetatable({ listeners = {}, flows = {} }, Outsiders) end

-- An address at which one client reaches `target` as if from `source`.
function Outsiders:route(source, target)
  local listener = assert(socket.bind("127.0.0.1", 0))
  listener:settimeout(0)
  self.listeners[listener] = { source = source, target = target }
  return "127.0.0.1:" .. select(2, listener:getsockname())
end

function Outsiders:add_flow(from, to)
  from:settimeout(0)
  from:setoption("tcp-nodelay", true)
  table.insert(self.flows, { from = from, to = to, waiting = "" })
end

function Outsiders:pump()
  for listener, route in pairs(self.listeners) do
    local near = listener:accept()
    if near then
      local name, port = route.target:match("(.*):(.*)")
      local far = assert(socket.connect(name, port, route.source, 0))
      self:add_flow(near, far)
      self:add_flow(far, near)
      self.listeners[listener] = nil
      listener:close()
    end
  end
  for _, flow in ipairs(self.flows) do
    local whole, _, part = flow.from:receive(65536)
    local bytes = flow.waiting .. (whole or part or "")
    local sent, _, partly = flow.to:send(bytes)
    flow.waiting = bytes:sub((sent or partly or 0) + 1)
  end
end

function Outsiders:close()
  for listener in pairs(self.listeners) do
    listener:close()
  end
  for _, flow in ipairs(self.flows) do
    flow.from:close()
  end
end

-- Both are formats for the shell's printf. The second is a WebSocket's goodbye.
local REQUEST, CLOSE_FRAME = [[GET %s HTTP/1.1\r\nHost: play.example\r\n%s\r\n\r\n]], [[\210\200\0\0\0\0]]
local UPGRADE = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
  .. "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"

local function request_line(source, target, format, path, headers)
  local line = "printf %s %s %s | timeout 30 openssl s_client -quiet -bind %s:0 -connect %s 2>/dev/null"
  return line:format(shell.quote(format), shell.quote(path), shell.quote(headers), source, target)
end

-- Returns the status and the body of a request by HTTPS.
function Outsiders.get(source, target, path, header)
  local headers = "Connection: close" .. (header and "\r\n" .. header or "")
  local status, body = shell.run(request_line(source, target, REQUEST, path, headers)):match("^%S+ (%d+).-\r\n\r\n(.*)")
  return tonumber(status), body
end

-- Returns the status of a WebSocket's request.
function Outsiders.upgrade(source, target, header)
  local answer = shell.run(request_line(source, target, REQUEST .. CLOSE_FRAME, "/", UPGRADE .. header))
  return tonumber(answer:match("^%S+ (%d+)"))
end

return Outsiders
