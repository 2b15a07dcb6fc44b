local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local Raw = require("spec.support.net.raw")
local command = require("spec.support.command")
local layouts = require("spec.bindings.dialects.support.layouts")
local shell = require("spec.support.shell")
local socket = require("socket")
local tl = require("tidelock")

local WILDCARDS = Loopback.has_ipv6() and { "0.0.0.0", "[::]" } or { "0.0.0.0" }
local TRANSPORTS = { "udp", "tcp", "websocket" }
-- Longer than a spec's patience, so that a client which waited one out would fail it.
local TIMEOUT = 60

describe("a host's addresses", function()
  local net
  before_each(function() net = Loopback.new() end)
  after_each(function() net:close() end)

  local function port() return net.bound:match("%d+$") end

  -- One that takes what it is sent and never answers, or with `refuses` a TCP port that takes no connections.
  local function dead_address(transport, refuses)
    local dead = net:keep(assert(transport == "udp" and socket.udp4() or socket.tcp4()))
    assert((dead.bind or dead.setsockname)(dead, "127.0.0.1", 0))
    if transport ~= "udp" and not refuses then assert(dead:listen()) end
    return "127.0.0.1:" .. select(2, dead:getsockname())
  end

  for _, any in ipairs(WILDCARDS) do
    it(("on %s each answer what was written to them"):format(any), function()
      local hosts = { "127.0.0.1", "127.0.0.2", any == "[::]" and "[::1]" or "127.0.0.3" }
      local public = table.concat(hosts, ":0, ") .. ":0"
      local host, clients = net:serve({ threads = 2 }, { address = any .. ":0", public_address = public }), {}
      for index, name in ipairs(hosts) do
        clients[index] = net:join({ address = name .. ":" .. port() })
      end
      host:set(1, { name = "all" })
      for _, client in ipairs(clients) do
        net:await("the name", function() return (client:get(1) or {}).name == "all" end)
        assert.equal(0, client:stats().dropped)
      end
    end)

    it(("on %s answer a dialect likewise"):format(any), function()
      local host = net:serve({ admit = function() return true end })
      local mapping = { kinds = { player = { position = "position" } } }
      net.bound = assert(host:listen({ address = any .. ":0", dialect = "quantized", mapping = mapping }))
      local client, sender = net:keep(assert(socket.udp4())), nil
      client:settimeout(0)
      host:spawn("player")
      net:await("an answer", function()
        assert(client:sendto(layouts.sync({ 0, 0, 0 }, 0, 0), "127.0.0.2", tonumber(port())))
        local bytes, from = client:receivefrom()
        sender = bytes and from
        return sender
      end)
      assert.equal("127.0.0.2", sender)
    end)
  end

  for _, transport in ipairs(TRANSPORTS) do
    it("are tried in turn on " .. transport, function()
      net:serve(nil, { transport = transport })
      net:join({ address = { dead_address(transport, true), dead_address(transport), net.bound }, timeout = TIMEOUT })
      assert.same({ 1, 0 }, { #net.joined, net.host:stats().dropped })
    end)
  end

  for _, transport in ipairs(WILDCARDS[2] and TRANSPORTS or {}) do
    it("are of both families on one port of [::], by " .. transport, function()
      local listening = { address = "[::]:0", public_address = { "127.0.0.1:0", "[::1]:0" }, transport = transport }
      listening.tls_proxy = transport ~= "udp" or nil
      local host = net:serve(nil, listening)
      local stale = net:token({ address = "127.0.0.1:" .. port() })
      for _, name in ipairs({ "127.0.0.1", "[::1]", "[::ffff:127.0.0.1]" }) do
        net:join({ address = name .. ":" .. port() })
      end
      listening.address = "0.0.0.0:" .. port()
      assert.matches("%[::%] serves IPv4 too", select(2, host:listen(listening)))
      host:close()
      tl.run(0)
      listening.address = net.bound
      net:serve(nil, listening)
      net:ending(net:dial(stale))
      assert.truthy(net:find_log("from 127%.0%.0%.1:"))
    end)
  end

  it("that are dead do not hide a refusal", function()
    for _, transport in ipairs({ "udp", "tcp" }) do
      net:serve({ max_clients = 1 }, { transport = transport })
      net:join()
      local addresses = { net.bound, dead_address(transport) }
      assert.equal("SERVER_FULL", net:ending(net:dial({ address = addresses, timeout = TIMEOUT })))
    end
  end)

  it("that a name has are tried in turn", function()
    local ports = dead_address("tcp", true):match("%d+$") .. " " .. dead_address("tcp"):match("%d+$")
    assert.equal(
      "by name: connected\n",
      shell.output(shell.BUILD .. "/spec/odd_machine name " .. ports .. " 2>/dev/null")
    )
  end)

  it("are all in a guest's token, and in those of the commands", function()
    local folder, dead = Folder.new(), dead_address("udp")
    local key = "--key=" .. folder:write("key", net.key .. "\n")
    local any, public = "127.0.0.1:0", "--public-address="
    local arguments = { "serve", key, "--listen", any, public .. dead, public .. any, "--web", any, "--guests" }
    table.insert(arguments, "--crowd=1")
    local process = command.start(arguments)
    finally(function()
      process:finish("TERM")
      folder:remove()
    end)
    local address = process:read_line():match("127%.0%.0%.1:%d+")
    net.bound = process:read_line():match("127%.0%.0%.1:%d+")
    net:join((select(2, Raw.http(net, "GET /token"))))
    net:join(command.output({ "token", key, "--address", dead, "--address", address }))
    net:join(command.output({ "token", key, "--address", dead .. "," .. address }))
  end)

  it("must be from 1 to 32, and well formed", function()
    local function fault(address) return select(2, pcall(net.token, net, { address = address })) end
    local many = {}
    for index = 1, 32 do
      many[index] = "[::1]:" .. index
    end
    assert.truthy(net:token({ address = many }))
    many[33] = "[::1]:33"
    assert.matches("at most 32", fault(many))
    assert.matches('address "" is not', fault({}))
    assert.matches('address "nowhere" is not', fault({ "127.0.0.1:1", "nowhere" }))
    assert.matches("address: expected a list of strings", fault({ 1 }))
  end)
end)
