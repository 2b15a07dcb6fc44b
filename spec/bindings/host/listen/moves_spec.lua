local Loopback = require("spec.support.net.loopback")
local shell = require("spec.support.shell")
local socket = require("socket")

local PATH_CHALLENGE = 7

-- Stands between a client and its host, and sends on by whichever of its outer sockets is `outer`.
local Nat = {}
Nat.__index = Nat

function Nat:open(address)
  local udp = assert(address:find(":") and socket.udp6() or socket.udp4())
  assert(udp:setsockname(address, 0))
  udp:settimeout(0)
  return self.net:keep(udp)
end

-- `target` is the host's address that the socket writes to.
function Nat:add_outer(address, target)
  local outer = { udp = self:open(address), target = target or address, received = {} }
  table.insert(self.outers, outer)
  return outer
end

function Nat.serve(net, options, listening)
  local self = setmetatable({ net = net, outers = {} }, Nat)
  self.inner = self:open("127.0.0.1")
  local public = "127.0.0.1:" .. select(2, self.inner:getsockname())
  listening.public_address = { public, "127.0.0.1:0" }
  net:serve(options, listening)
  net.address = public
  net.relay, self.port, self.outer = self, tonumber(net.bound:match("%d+$")), self:add_outer("127.0.0.1")
  return self
end

function Nat:send(outer, bytes) assert(outer.udp:sendto(bytes, outer.target, self.port)) end

-- As a NAT does, it takes replies only from the address that it wrote to.
function Nat:pump()
  for bytes, _, port in function() return self.inner:receivefrom() end do
    self.client_port = port
    if self.copier then self:send(self.copier, bytes) end
    self:send(self.outer, bytes)
  end
  for _, outer in ipairs(self.outers) do
    for bytes, address in function() return outer.udp:receivefrom() end do
      table.insert(outer.received, bytes)
      if outer == self.outer and address == outer.target then
        self.inner:sendto(bytes, "127.0.0.1", self.client_port)
      end
    end
  end
end

describe("a UDP client whose address changes", function()
  local net, nat, client
  before_each(function() net = Loopback.new() end)
  after_each(function() net:close() end)

  local function play(listening, options)
    nat = Nat.serve(net, options, listening or {})
    client = net:join()
  end

  local function expect_play(name)
    net.host:set(1, { name = name })
    net:await("the name " .. name, function() return (client:get(1) or {}).name == name end)
    assert.same({ "connected", 1, 0 }, { client:stats().connection, #net.joined, #net.left })
    assert.equal(0, net.host:stats().forged)
  end

  it("plays on from each new port, on the same connection", function()
    play(nil, { threads = 2 })
    for round = 1, 4 do
      nat.outer = nat:add_outer("127.0.0.1")
      expect_play("at port " .. round)
    end
  end)

  it("is answered from the host's address that it now writes to", function()
    play({ address = "0.0.0.0:0" })
    expect_play("before")
    nat.outer = nat:add_outer("127.0.0.2", "127.0.0.3")
    expect_play("after")
  end)

  it("moves between IPv4 and IPv6", function()
    if not Loopback.has_ipv6() then return pending("there is no IPv6") end
    play({ address = "[::]:0" })
    for round, address in ipairs({ "::1", "::1", "127.0.0.1" }) do
      nat.outer = nat:add_outer(address)
      expect_play(round .. " at " .. address)
    end
  end)

  it("leaves room at its old address for another client", function()
    play({ max_per_address = 1 })
    assert.equal("SERVER_FULL", net:ending(net:dial({ address = net.bound })))
    nat.outer = nat:add_outer("127.0.0.2", "127.0.0.1")
    expect_play("moved")
    net:join({ address = net.bound })
  end)

  it("is not taken for a third address that sends its datagrams first", function()
    play()
    local copier = nat:add_outer("127.0.0.2", "127.0.0.1")
    nat.copier = copier
    local round = 0
    repeat
      round = round + 1
      expect_play("round " .. round)
    until #copier.received >= 3 or round == 500
    assert.is_true(#copier.received >= 3)
    for _, bytes in ipairs(copier.received) do
      assert.equal(PATH_CHALLENGE, bytes:byte() % 16)
    end
  end)

  it("plays on when its own machine loses its address and gets another", function()
    local function isolated(code) return "unshare -rn sh -c " .. shell.quote(code) .. " 2>&1" end
    if not shell.succeeds(isolated("ip link add near type veth peer name far")) then
      return pending("linked network namespaces cannot be made")
    end
    -- `ip` inherits a sanitizer, and it leaks.
    local program =
      "ASAN_OPTIONS=detect_leaks=0 LUA_CPATH=%s timeout 60 %s spec/bindings/host/listen/support/roaming.lua"
    assert.equal(
      "a new IPv4 address: plays on\nonly IPv6: plays on\na new IPv6 address: plays on\n",
      shell.output(isolated(program:format(shell.quote(package.cpath), shell.LUA)))
    )
  end)
end)
