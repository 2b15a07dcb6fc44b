local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local Pipe = require("spec.support.net.pipe")
local binary = require("spec.support.compat").binary
local make_certificate = require("spec.support.net.certificate")
local tl = require("tidelock")

local ROUTES = {
  { transport = "udp" },
  { transport = "tcp" },
  { transport = "websocket" },
  { transport = "tcp", tls = true },
  { transport = "websocket", tls = true },
}

describe("a host", function()
  local net, folder, certificate, private_key
  setup(function()
    folder = Folder.new()
    certificate, private_key = make_certificate(folder, "host", "DNS:localhost,IP:127.0.0.1,IP:::1")
  end)
  teardown(function() folder:remove() end)
  before_each(function() net = Loopback.new() end)
  after_each(function() net:close() end)

  local function listening(route, address)
    return {
      key = net.key,
      address = address or "127.0.0.1:0",
      transport = route.transport,
      certificate = route.tls and certificate,
      private_key = route.tls and private_key,
    }
  end

  local function dialling(route, address)
    return { transport = route.transport, tls = route.tls, trusted = route.tls and certificate, address = address }
  end

  local function expect_conversation(client)
    local text, heard = ("long "):rep(600), {}
    assert(client:send("chat", { text = text }))
    net:await("the echo", function()
      for _, event in ipairs(client:events()) do
        if event.name then table.insert(heard, event.fields.text) end
      end
      return heard[1] and client:get(1)
    end)
    assert.same({ text }, heard)
    assert.same(net.host:get(1), client:get(1))
    assert.same({ 0, 0 }, { net.host:stats().malformed, client:stats().dropped })
  end

  local ECHO = {
    tick_rate = 10,
    events = { chat = { text = "string" } },
    event = function(host, _, name, fields) host:send(name, fields) end,
  }

  it("serves every transport at once, to tokens for one address", function()
    local host, clients = net:serve(), {}
    for index, route in ipairs(ROUTES) do
      clients[index] = net:join(nil, dialling(route, index > 1 and assert(host:listen(listening(route))) or nil))
    end
    for _, client in ipairs(clients) do
      net:await("all the avatars", function() return #client:entities() == #ROUTES end)
    end
  end)

  it("takes a token once, whichever transport brings it", function()
    local host = net:serve()
    local tcp, token = dialling(ROUTES[2], assert(host:listen(listening(ROUTES[2])))), net:token()
    net:join(token)
    assert.equal("TOKEN_REFUSED", net:ending(net:dial(token, tcp)))
    assert.truthy(net:find_log("its token has been used"))
    token = net:token()
    net:join(token, tcp)
    net:dial(token)
    net:await("the refusal", function() return host:stats().replayed >= 2 end)
    assert.equal(2, #net.joined)
  end)

  it("tells of an expired token on every transport", function()
    local host, token, issued = net:serve(), net:token({ expires_in = 1 }), require("socket").gettime()
    -- os.time is coarse, and can be a second behind the clock that dates a token.
    net:await("the expiry", function() return os.time() > math.floor(issued) end)
    -- A client also gives up by itself after its token's whole lifetime, so this one must think that long.
    local bytes = require("mime").unb64(token)
    token = bytes:sub(1, 21) .. binary.pack("<I8", 0) .. bytes:sub(30)
    for index, route in ipairs(ROUTES) do
      local address = index > 1 and assert(host:listen(listening(route))) or nil
      assert.equal("TOKEN_EXPIRED", net:ending(net:dial(token, dialling(route, address))))
    end
    assert.same({}, net.joined)
  end)

  for _, route in ipairs(ROUTES) do
    describe(("on %s%s"):format(route.transport, route.tls and " under TLS" or ""), function()
      it("replicates to each client what it may see", function()
        local host = net:serve(nil, listening(route))
        local ada = net:join({ identity = "ada" }, dialling(route))
        local bob = net:join({ identity = "bob", role = "moderator" }, dialling(route))
        assert.same({ "player", "moderator" }, { net.joined[1].role, net.joined[2].role })
        local name = ("long "):rep(4000)
        host:set(1, { position = { 1.25, -2, 3 }, name = name })
        for _, client in ipairs({ ada, bob }) do
          net:await("the drawn change", function()
            local drawn = client:sample(1)
            return drawn and drawn.name == name and drawn.position[1] == 1.25 and drawn.velocity[1] == 0
          end)
        end
        assert.same(host:get(1), ada:get(1))
        assert.same({ id = 1, kind = "player", owner = ada.id, position = { 1.25, -2, 3 }, name = name }, bob:get(1))
        host:despawn(1)
        net:await("the despawn", function() return not bob:sample(1) end)
        assert.same({ 2 }, bob:entities())
      end)

      it("refuses a player past its limit, and admits one once there is room", function()
        local host = net:serve({ max_clients = 1 }, listening(route))
        local first = net:join(nil, dialling(route))
        assert.equal("SERVER_FULL", net:ending(net:dial(nil, dialling(route))))
        assert.is_true(host:stats().denied >= 1)
        first:close()
        net:await("the leave", function() return #net.left == 1 end)
        net:join(nil, dialling(route))
      end)

      it("tells its clients when it closes, and then gives no answer", function()
        local host = net:serve(nil, listening(route))
        local options = dialling(route)
        options.renew = function() error("it tried to reconnect") end
        local client = net:join(nil, options)
        host:close()
        assert.equal("HOST_CLOSED", net:ending(client))
        assert.same({ type = "error", code = "HOST_CLOSED" }, table.remove(client:events()))
        assert.equal("NO_ANSWER", net:ending(net:dial({ timeout = 1 }, dialling(route))))
      end)

      it("serves IPv6", function()
        if not Loopback.has_ipv6() then return pending("this machine has no IPv6 loopback") end
        net:serve(ECHO, listening(route, "[::1]:0"))
        assert.matches("^%[::1%]:%d+$", net.bound)
        expect_conversation(net:join(nil, dialling(route)))
      end)

      if route.transport ~= "udp" then
        it("reads messages that are split at every byte", function()
          local options = listening(route)
          options.read_timeout, options.write_timeout = 60, 60
          net:serve(ECHO, options)
          local pipe = Pipe.open(net)
          pipe.step, net.pause = 1, 0
          expect_conversation(net:join({ timeout = 60 }, dialling(route, pipe.address)))
        end)

        it("reads messages that run together", function()
          net:serve({ events = ECHO.events, event = ECHO.event, tick_rate = 500 }, listening(route))
          local pipe = Pipe.open(net)
          pipe.batch = 65536
          expect_conversation(net:join(nil, dialling(route, pipe.address)))
        end)

        it("refuses a token of another key or for another address", function()
          net:serve(nil, listening(route))
          assert.equal("TOKEN_REFUSED", net:ending(net:dial({ key = tl.key() }, dialling(route))))
          assert.equal("TOKEN_REFUSED", net:ending(net:dial({ address = "127.0.0.2:9" }, dialling(route, net.bound))))
          assert.truthy(net:find_log("not made with this key") and net:find_log("for another address"))
        end)
      end

      if route.tls then
        it("is reached by the name on its certificate", function()
          net:serve(ECHO, listening(route))
          expect_conversation(net:join(nil, dialling(route, "localhost:" .. net.bound:match("%d+$"))))
        end)

        it("is refused by a client that does not trust its certificate", function()
          net:serve(nil, listening(route))
          local options = dialling(route)
          options.trusted = make_certificate(folder, "other", "IP:127.0.0.1")
          assert.equal("TLS_FAILED", net:ending(net:dial(nil, options)))
          options.trusted = nil
          assert.equal("TLS_FAILED", net:ending(net:dial(nil, options)))
          assert.same({}, net.joined)
        end)

        it("is refused if its certificate is for another name", function()
          local served, options = listening(route), dialling(route)
          served.certificate, served.private_key = make_certificate(folder, "other", "DNS:other.invalid")
          options.trusted = served.certificate
          net:serve(nil, served)
          assert.equal("TLS_FAILED", net:ending(net:dial(nil, options)))
          options.address = "localhost:" .. net.bound:match("%d+$")
          assert.equal("TLS_FAILED", net:ending(net:dial(nil, options)))
        end)
      end
    end)
  end
end)
