local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local Raw = require("spec.support.net.raw")
local Relay = require("spec.support.net.relay")
local Stranger = require("spec.abuse.support.stranger")
local command = require("spec.support.command")
local shell = require("spec.support.shell")
local socket = require("socket")
local tl = require("tidelock")

local REQUEST, DENIED, CHALLENGE, RESPONSE = 0, 1, 2, 3

local function type_of(datagram) return datagram:byte() % 16 end

describe("a token", function()
  local net
  before_each(function() net = Loopback.new() end)
  after_each(function() net:close() end)

  local function other_token(issued, lifetime, form)
    local line = "%s/spec/other_token %s %s %.6f %d %s"
    return shell.output(line:format(shell.BUILD, net.key, net.address, issued, lifetime, form))
  end

  local function restart(listening)
    net.host:close()
    tl.run(0)
    listening.address = net.bound
    net:serve(nil, listening)
  end

  local function leave(client)
    local count = #net.left
    client:close()
    net:await("the leave", function() return #net.left > count end)
  end

  local function await_log(pattern)
    net:await(pattern, function() return net:find_log(pattern) end)
  end

  for _, transport in ipairs({ "udp", "tcp" }) do
    describe("on " .. transport, function()
      it("is refused after a restart, spent or not, while a fresh one connects", function()
        net:serve(nil, { transport = transport })
        local spent, unused = net:token(), net:token()
        leave(net:join(spent))
        restart({ transport = transport })
        assert.equal("TOKEN_REFUSED", net:ending(net:dial(spent)))
        assert.equal("TOKEN_REFUSED", net:ending(net:dial(unused)))
        assert.truthy(net:find_log("issued [%d.]+ s before the host began to listen"))
        net:join()
        assert.equal(2, #net.joined)
      end)

      it("that is older than the host is replaced by `renew`, even on a first connection", function()
        net:serve(nil, { transport = transport })
        local old = net:token()
        restart({ transport = transport })
        local client = net:join(old, { renew = function() return net:token() end })
        assert.equal(0, client:stats().reconnections)
        assert.equal("TOKEN_REFUSED", net:ending(net:dial(old, { renew = function() return false end })))
      end)

      it("that is dated ahead is held until it is due, and so is not good in the next run either", function()
        net:serve(nil, { transport = transport, read_timeout = 60 })
        local far = net:dial(other_token(socket.gettime() + 3600, 30, "dated"))
        await_log("dated [%d.]+ s ahead: the clocks")
        local due = socket.gettime() + 0.2
        local token = other_token(due, 30, "dated")
        net:join(token)
        assert.is_true(socket.gettime() >= due)
        assert.same({ "connecting", 1 }, { far:stats().connection, #net.joined })
        restart({ transport = transport })
        assert.equal("TOKEN_REFUSED", net:ending(net:dial(token)))
      end)

      it("that lives longer than token_lifetime has the option named in the log", function()
        net:serve(nil, { transport = transport, read_timeout = 0.1 })
        local client = net:dial(other_token(socket.gettime(), 300, "undated"))
        await_log("token_lifetime is 30")
        if transport == "tcp" then assert.equal("TOKEN_REFUSED", net:ending(client)) end
        assert.same({}, net.joined)
      end)

      it("that a full host denied connects once there is room, and only once", function()
        net:serve({ max_clients = 1 }, { transport = transport })
        -- With a player who may come back, UDP denies at the response and not at the request.
        for _, route in ipairs({ {}, { renew = function() end } }) do
          local first, token = net:join(nil, route), net:token()
          assert.equal("SERVER_FULL", net:ending(net:dial(token)))
          leave(first)
          leave(net:join(token))
          local before = net.host:stats().replayed
          local again = net:dial(token)
          net:await("the refusal", function() return net.host:stats().replayed > before end)
          again:close()
        end
        assert.equal(4, #net.joined)
      end)

      it("that max_per_address turned away connects later", function()
        net:serve(nil, { transport = transport, max_per_address = 1 })
        local first, token = net:join(), net:token()
        net:ending(net:dial(token))
        leave(first)
        net:join(token)
      end)
    end)
  end

  it("of another service is dated by token_lifetime, in whole seconds", function()
    local began = math.floor(socket.gettime())
    local host = net:serve(nil, { token_lifetime = 120 })
    local tcp = { transport = "tcp", key = net.key, address = "127.0.0.1:0" }
    local stream = { transport = "tcp", address = assert(host:listen(tcp)) }
    local due = math.floor(socket.gettime()) + 1
    for _, route in ipairs({ {}, stream }) do
      assert.equal("TOKEN_REFUSED", net:ending(net:dial(other_token(began, 120, "undated"), route)))
      net:join(other_token(due, 120, "undated"), route)
    end
    assert.truthy(net:find_log("going by a token_lifetime of 120"))
    tcp.token_lifetime = 30
    assert.matches("must be the same at all", select(2, pcall(host.listen, host, tcp)))
  end)

  it("is refused after `serve` is killed, and a client with `renew` comes back", function()
    local folder = net:keep(Folder.new())
    folder.close = folder.remove
    local key_file, process = folder:write("key", net.key .. "\n"), nil
    local function serve(address)
      process = command.start({ "serve", "--key", key_file, "--listen", address, "--crowd", 1, "--seconds", 60 })
      return process:read_line():match("127%.0%.0%.1:%d+")
    end
    net.address = serve("127.0.0.1:0")
    finally(function() process:finish("TERM") end)
    local spent, asked = net:token({ timeout = 1 }), 0
    local function renew()
      asked = asked + 1
      return net:token({ timeout = 60, expires_in = 60 })
    end
    local client = net:join(spent, { renew = renew, attempts = 1 })
    process:finish("KILL")
    net:await("a token for the host that is down", function() return asked == 1 end)
    serve(net.address)
    net:await("the return", function() return client:stats().reconnections == 1 end)
    assert.equal(2, asked)
    assert.equal("TOKEN_REFUSED", net:ending(net:dial(spent)))
  end)

  it("stays spent or stale when the host's clock is set", function()
    local expected = {
      "fresh: connected",
      "spent, after the clock was ahead: TOKEN_REFUSED",
      "older than the host, whose clock was behind: TOKEN_REFUSED",
      "spent and expired, after the clock is set back: TOKEN_EXPIRED",
      "fresh, after it is set far back: connected",
    }
    assert.equal(
      table.concat(expected, "\n") .. "\n",
      shell.output(shell.BUILD .. "/spec/odd_machine clock 2>/dev/null")
    )
  end)

  it("is not spent by those who overhear its request, and they cannot fill the handshakes", function()
    net:serve(nil, { max_handshakes = 5 })
    local token, strangers = net:token(), {}
    for index = 1, 20 do
      strangers[index] = Stranger.open(net)
      strangers[index]:send(Raw.request(token))
    end
    net:await("the challenges", function() return strangers[20]:read() > 0 end)
    net:join()
    local client = net:dial(token)
    net:await("the connection", function()
      for _, stranger in ipairs(strangers) do
        stranger:send(Raw.request(token))
      end
      return client:stats().connection ~= "connecting"
    end)
    assert.same({ "connected", 2 }, { client:stats().connection, #net.joined })
  end)

  it("that max_handshakes turned away connects later", function()
    local relay = Relay.serve(net, nil, { max_handshakes = 1 })
    function relay:up(bytes)
      if type_of(bytes) == REQUEST then self:to_host(bytes) end
    end
    local token, stranger = net:token(), Stranger.open(net)
    local slow = net:dial()
    net:await("the first handshake", function() return relay.client_port end)
    stranger:send(Raw.request(token))
    net:await("the denial", function() return net.host:stats().denied > 0 end)
    relay.up = relay.to_host
    net:await("the first connection", function() return slow:stats().connection == "connected" end)
    leave(slow)
    net:join(token)
  end)

  it("gives one connection when several clients present it at once, at several listeners", function()
    local host = net:serve()
    local second = assert(host:listen({ address = "127.0.0.1:0", key = net.key }))
    local token = net:token()
    for index = 1, 6 do
      local address = index % 2 == 0 and second or net.bound
      net:dial(Raw.redirect(token, tonumber(address:match("%d+$"))))
    end
    net:await("the refusals", function() return host:stats().replayed >= 10 end)
    assert.equal(1, #net.joined)
  end)

  it("repeats no nonce through denials, a connection, a replayed handshake and a restart", function()
    local relay = Relay.serve(net, { max_clients = 1 })
    local seen, repeats, from_host, last_response = {}, 0, {}, nil
    local function note(direction, bytes)
      local nonce = direction .. bytes:sub(2, 1 + math.floor(bytes:byte() / 16))
      repeats = repeats + (seen[nonce] and type_of(bytes) ~= REQUEST and 1 or 0)
      seen[nonce] = true
    end
    local stream = { transport = "tcp", key = net.key, address = "127.0.0.1:0" }
    local occupant = { transport = "tcp", address = assert(net.host:listen(stream)), renew = function() end }
    local first, token = net:join(nil, occupant), net:token()
    function relay:up(bytes)
      note("up", bytes)
      if type_of(bytes) == RESPONSE then last_response = bytes end
      self:to_host(bytes)
    end
    function relay:down(bytes)
      note("down", bytes)
      if type_of(bytes) ~= DENIED then table.insert(from_host, bytes) end
      self:to_client(bytes)
    end
    assert.equal("SERVER_FULL", net:ending(net:dial(token)))
    leave(first)
    -- A late copy of the response that was denied must not spend the token.
    relay:to_host(last_response)
    net:pass_ticks(2)
    relay:pump()
    assert.equal(1, #net.joined)
    local client = net:join(token)
    net:pass_ticks(5)
    leave(client)

    local port = relay.client_port
    client = net:dial(token)
    net:await("the next request", function() return relay.client_port ~= port end)
    assert.equal(CHALLENGE, type_of(from_host[1]))
    for _, bytes in ipairs(from_host) do
      relay:to_client(bytes)
    end
    net:await("the replay to work", function() return client:stats().packets_sent > 0 end)
    client:close()
    restart({ public_address = net.address })
    assert.equal("TOKEN_REFUSED", net:ending(net:dial(token)))
    assert.equal(0, repeats)
  end)
end)
