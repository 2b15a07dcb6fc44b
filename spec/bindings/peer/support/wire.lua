-- Peers on loopback, and bare sockets that stand in for other programs.
local Circle = require("spec.bindings.peer.support.circle")
local socket = require("socket")
local tl = require("tidelock")

local Wire = { LOOPBACK = "127.0.0.1:0" }
local opened = {}

local function keep(closable)
  opened[#opened + 1] = closable
  return closable
end

function Wire.close_all()
  for _, closable in ipairs(opened) do
    closable:close()
  end
  opened = {}
  tl.run(0)
end

function Wire.await(condition)
  local deadline = socket.gettime() + 30
  while true do
    local result = condition()
    if result then return result end
    assert(socket.gettime() < deadline, "timed out")
    tl.run(0.002)
  end
end

function Wire.await_state(peer, id, state)
  Wire.await(function() return (peer:get(id) or {}).state == state end)
end

-- Drains a peer's events until one has the code, and returns that one.
function Wire.await_code(peer, code)
  return Wire.await(function()
    for _, event in ipairs(peer:events()) do
      if event.code == code then return event end
    end
  end)
end

-- Only a change or a new link can make it send: the full exchange is ten minutes off.
function Wire.open(name, addresses, extra, names)
  local options = Circle.options(name, names or { "a", "b", "c" }, extra)
  options.listen, options.interval = options.listen or Wire.LOOPBACK, 600
  for other, address in pairs(addresses or {}) do
    options.peers[other].address = address
  end
  local peer = keep(assert(tl.peer(options)))
  return peer, peer:stats().address
end

-- One end of a connection. `heard` is all that has come.
local End = {}
End.__index = End

local function wrap(connection)
  connection:settimeout(0)
  connection:setoption("tcp-nodelay", true)
  return keep(setmetatable({ connection = connection, heard = "", taken = 0 }, End))
end

function End:close() self.connection:close() end

function End:say(line) self.connection:send(line .. "\n") end

-- Returns whether the other end has hung up.
function End:poll()
  local all, cause, part = self.connection:receive("*a")
  self.heard = self.heard .. (all or part or "")
  return cause ~= "timeout"
end

-- The next line, if it has come.
function End:line()
  self:poll()
  local line = self.heard:match("^([^\n]*)\n", self.taken + 1)
  if line then self.taken = self.taken + #line + 1 end
  return line
end

function End:await_line()
  return Wire.await(function() return self:line() end)
end

-- Waits to be hung up on, and returns all that came.
function End:await_end()
  Wire.await(function() return self:poll() end)
  return self.heard
end

function Wire.connect(address) return wrap(assert(socket.connect("127.0.0.1", tonumber(address:match("%d+$"))))) end

-- Returns an address, and a function that waits for the next connection to it.
function Wire.listen()
  local server = keep(assert(socket.bind("127.0.0.1", 0)))
  server:settimeout(0)
  return "127.0.0.1:" .. select(2, server:getsockname()),
    function()
      return wrap(Wire.await(function() return server:accept() end))
    end
end

-- Carries lines between two ends until `condition` holds. Returns those from the first, and those from the second.
function Wire.carry(one, other, condition)
  local ends, carried = { one, other }, { {}, {} }
  Wire.await(function()
    for side, from in ipairs(ends) do
      for line in from.line, from do
        table.insert(carried[side], line)
        ends[3 - side]:say(line)
      end
    end
    return condition()
  end)
  return carried[1], carried[2]
end

return Wire
