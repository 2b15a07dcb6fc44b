-- Hosts and clients on real sockets of the loopback interface, closed together when a spec ends.
local socket = require("socket")
local tl = require("tidelock")

local PATIENCE_SECONDS = 20

local Loopback = {}
Loopback.__index = Loopback

Loopback.schema = {
  player = {
    position = { type = "position", step = 0.01 },
    name = "string",
    gold = { type = "int", to = "owner" },
  },
}

function Loopback.new()
  return setmetatable({ key = tl.key(), opened = {}, joined = {}, left = {}, logged = {} }, Loopback)
end

function Loopback.has_ipv6()
  local udp = socket.udp6()
  local is_bound = udp and udp:setsockname("::1", 0)
  if udp then udp:close() end
  return is_bound
end

function Loopback:keep(object)
  self.opened[#self.opened + 1] = object
  return object
end

-- Starts a host that notes its clients and gives each an avatar, whose ids count from 1. `options` overrides those of
-- tl.host.
function Loopback:serve(options, listening)
  local avatars = 0
  local settings = {
    schema = Loopback.schema,
    join = function(host, client)
      table.insert(self.joined, client)
      avatars = avatars + 1
      return host:spawn("player", { id = avatars, name = client.identity, gold = 7 })
    end,
    leave = function(_, client) table.insert(self.left, client) end,
    log = function(_, line) table.insert(self.logged, line) end,
  }
  for name, value in pairs(options or {}) do
    settings[name] = value
  end
  listening = listening or {}
  listening.address, listening.key = listening.address or "127.0.0.1:0", self.key
  self.host = self:keep(assert(tl.host(settings)))
  self.bound = assert(self.host:listen(listening))
  self.transport = listening.transport
  self.address = listening.public_address or self.bound
  return self.host
end

function Loopback:token(options)
  options = options or {}
  options.key, options.address = options.key or self.key, options.address or self.address
  return tl.token(options)
end

-- Starts connecting, with a token or with the options for one. `route` has the other options of tl.connect.
function Loopback:dial(token, route)
  local options = { token = type(token) == "string" and token or self:token(token), transport = self.transport }
  for name, value in pairs(route or {}) do
    options[name] = value
  end
  return self:keep(assert(tl.connect(options)))
end

-- The first line of the host's log that matches.
function Loopback:find_log(pattern)
  for _, line in ipairs(self.logged) do
    if line:find(pattern) then return line end
  end
end

function Loopback:await(what, condition)
  local deadline = socket.gettime() + PATIENCE_SECONDS
  while not condition() do
    if socket.gettime() > deadline then error("gave up waiting for " .. what, 2) end
    tl.run(self.pause or 0.002)
    if self.relay then self.relay:pump() end
  end
end

function Loopback:join(token, route)
  local client = self:dial(token, route)
  self:await("a connection", function() return client:stats().connection ~= "connecting" end)
  assert(client:stats().connection == "connected", client:stats().reason)
  return client
end

-- Returns why the client's connection ended.
function Loopback:ending(client)
  self:await("a disconnection", function() return client:stats().connection == "disconnected" end)
  return client:stats().reason
end

function Loopback:pass_ticks(count)
  local last = self.host:stats().ticks + count
  self:await("ticks", function() return self.host:stats().ticks >= last end)
end

function Loopback:close()
  for i = #self.opened, 1, -1 do
    self.opened[i]:close()
  end
  tl.run(0)
end

return Loopback
