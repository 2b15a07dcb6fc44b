local Bystander = require("spec.abuse.support.bystander")
local Loopback = require("spec.support.net.loopback")
local Pipe = require("spec.support.net.pipe")
local Raw = require("spec.support.net.raw")
local Relay = require("spec.support.net.relay")
local socket = require("socket")

describe("a listener's limits", function()
  local net, walkers
  before_each(function()
    net, walkers = Loopback.new(), {}
  end)
  after_each(function() net:close() end)

  local function serve_crowd(listening)
    local game
    game, walkers = Bystander.crowd()
    listening.transport = listening.transport or "tcp"
    return net:serve(game, listening)
  end

  local function age(client) return net.host:stats().ticks - client:get(walkers[1]).position[3] end

  -- Runs `misbehave` until the host logs the cause, and checks that an honest client heard of nearly every tick.
  local function expect_drop(listening, cause, prepare)
    local host = serve_crowd(listening)
    local honest = net:join()
    local misbehave = prepare(Raw.dial(net))
    Bystander.endure(net, honest, function()
      if misbehave then misbehave() end
      return net:find_log(cause)
    end)
    assert.matches("^dropped .*127%.0%.0%.1:%d+: ", net:find_log(cause))
    assert.same({ 1, 1 }, { host:stats().dropped, host:stats().clients })
  end

  local function every(seconds, act)
    local due = 0
    return function()
      if socket.gettime() < due then return end
      due = socket.gettime() + seconds
      act()
    end
  end

  it("drop a client that never reads", function()
    expect_drop({ write_timeout = 1, ping_interval = 0.1 }, 'client %d+ %("deaf"%).*has not read', function(raw)
      raw:send(Raw.greeting(net:token({ identity = "deaf" })))
      return every(0.1, function() raw:send("\1") end)
    end)
  end)

  for _, transport in ipairs({ "tcp", "websocket" }) do
    it("drop a client that sends a byte a second on " .. transport, function()
      expect_drop({ read_timeout = 1.5, transport = transport }, "^dropped", function(raw)
        local bytes = transport == "tcp" and Raw.frame(Raw.greeting(net:token())) or "GET / HTTP/1.1\r\n"
        return every(1, function()
          raw:write(bytes:sub(1, 1))
          bytes = bytes:sub(2)
        end)
      end)
    end)
  end

  it("drop a frame that claims 4 GiB", function()
    expect_drop({}, "4294967295", function(raw) raw:write("\255\255\255\255") end)
  end)

  it("drop a flood", function()
    expect_drop({ max_rate = 200 }, "max_rate", function(raw)
      raw:send(Raw.greeting(net:token()))
      return function() raw:write(Raw.frame("\1"):rep(50)) end
    end)
    assert.is_true(net.host:stats().limited >= 790)
  end)

  it("give a slow reader the newest state, and not a queue", function()
    local host = serve_crowd({})
    local pipe = Pipe.open(net)
    local slow, honest = net:join(nil, { address = pipe.address }), net:join()
    net:pass_ticks(20)
    pipe.intake = 0
    local updates = slow:stats().updates
    net:pass_ticks(150)
    assert.is_true(age(honest) < 20 and age(slow) >= 145)
    pipe.intake = 1000000
    local resumed = host:stats().ticks
    net:await("the newest state", function() return age(slow) < 10 end)
    assert.is_true((slow:stats().updates - updates) / #walkers < 30 + host:stats().ticks - resumed)

    -- A fifth of what the crowd needs.
    pipe.intake, net.pause = 300, 0.015
    net:pass_ticks(300)
    assert.is_true(age(slow) < 120, age(slow))
    assert.is_true(age(honest) < 20)
    assert.equal("connected", slow:stats().connection)
  end)

  it("tell a client of another version so", function()
    net:serve(nil, { transport = "tcp" })
    local raw = Raw.dial(net)
    raw:send(Raw.greeting(net:token(), 999))
    assert.equal(Raw.frame("\4\2"), raw:await_end())
  end)

  it("are read by the client as a wrong version", function()
    local server = net:keep(assert(socket.bind("127.0.0.1", 0)))
    local client = net:dial({ address = "127.0.0.1:" .. select(2, server:getsockname()) }, { transport = "tcp" })
    server:settimeout(0)
    net:await("the dial", function()
      local tcp = server:accept()
      return tcp and net:keep(tcp):send(Raw.frame("\4\2"))
    end)
    assert.equal("WRONG_VERSION", net:ending(client))
  end)

  it("refuse the sealed part of a token without the key from its open part", function()
    net:serve(nil, { transport = "tcp" })
    local raw, token = Raw.dial(net), net:token()
    raw:send(Raw.greeting(token):sub(1, -33) .. ("\0"):rep(32))
    assert.equal(Raw.frame("\4\4"), raw:await_end())
    net:join(token)
  end)

  it("refuse every short or unknown first message", function()
    local host = net:serve(nil, { transport = "tcp" })
    local greeting = Raw.greeting(net:token())
    for _, message in ipairs({ "", "\0", "\1x", "\4", greeting:sub(1, 3), greeting:sub(1, -2), greeting .. "x" }) do
      local raw = Raw.dial(net)
      raw:send(message)
      assert.equal(Raw.frame("\4\8"), raw:await_end())
    end
    assert.same({ 7, 0 }, { host:stats().malformed, #net.joined })
  end)

  for _, transport in ipairs({ "udp", "tcp", "websocket" }) do
    it("bound the connections from one address on " .. transport, function()
      net:serve(nil, { transport = transport, max_per_address = 2 })
      local first = net:join()
      net:join()
      assert.equal(transport == "udp" and "SERVER_FULL" or "NO_ANSWER", net:ending(net:dial()))
      first:close()
      net:await("the leave", function() return #net.left == 1 end)
      net:pass_ticks(5)
      net:join()
    end)
  end

  it("bound handshakes without locking a player out", function()
    local host = net:serve(nil, { transport = "tcp", max_handshakes = 3 })
    for _ = 1, 10 do
      Raw.dial(net)
    end
    net:await("the drops", function() return host:stats().dropped == 7 end)
    net:join()
  end)

  it("ignore UDP packets over the rate", function()
    local host = net:serve(nil, { max_rate = 2 })
    net:join()
    net:await("the limit", function() return host:stats().limited > 0 end)
    assert.equal(1, host:stats().clients)
  end)

  it("warn once of a high latency", function()
    local relay, late = Relay.serve(net, { latency_warning = 0.1 }), {}
    relay.down = function(_, bytes) table.insert(late, { due = socket.gettime() + 0.15, bytes = bytes }) end
    net:dial({ identity = "far\n\27away" })
    local last
    net:await("two looks", function()
      while late[1] and late[1].due < socket.gettime() do
        relay:to_client(table.remove(late, 1).bytes)
      end
      last = last or net.logged[1] and net.host:stats().ticks + 61
      return last and net.host:stats().ticks > last
    end)
    assert.equal(1, #net.logged)
    assert.matches(
      '^warning: client %d+ %("far%?%?away"%) has a high latency: a round trip takes %d+ ms$',
      net.logged[1]
    )
  end)
end)
