local Loopback = require("spec.support.net.loopback")
local Relay = require("spec.support.net.relay")
local socket = require("socket")
local tl = require("tidelock")

local DISCONNECT = 6

describe("a host on UDP", function()
  local net
  before_each(function() net = Loopback.new() end)
  after_each(function() net:close() end)

  it("tells the game who joins and leaves", function()
    local host = net:serve()
    local client = net:join({ identity = "ada", role = "moderator" })
    assert.same({ { id = client.id, identity = "ada", role = "moderator", avatar = 1 } }, net.joined)
    assert.equal(client.id, host:get(1).owner)
    client:close()
    net:await("the leave", function() return #net.left == 1 end)
    assert.equal(net.joined[1], net.left[1])
    assert.is_nil(host:get(1).owner)
    net:pass_ticks(2)
    local stats = host:stats()
    assert.same({ 0, 0, 0, 0 }, { stats.clients, stats.malformed, stats.forged, stats.replayed })
  end)

  it("reaches many clients of two listeners from several threads", function()
    local host = net:serve({ threads = 3 })
    local addresses = { net.address, assert(host:listen({ address = "127.0.0.1:0", key = net.key })) }
    local clients, beacon = {}, host:spawn("player", { name = "0" })
    for number = 1, 70 do
      clients[number] = net:dial({ address = addresses[number % 3 == 0 and 2 or 1] })
    end
    for round = 1, 5 do
      host:set(beacon, { name = tostring(round) })
      for _, client in ipairs(clients) do
        net:await("the name", function() return (client:get(beacon) or {}).name == tostring(round) end)
      end
    end
    for _, client in ipairs(clients) do
      assert.equal(0, client:stats().dropped)
    end
  end)

  for _, threads in ipairs({ 1, 3 }) do
    it(("tells apart the datagrams of a burst, with %d threads to decrypt it"):format(threads), function()
      local relay, held = Relay.serve(net, { threads = threads }), {}
      local client = net:join()
      function relay.up(_, bytes) table.insert(held, bytes) end
      net:await("three datagrams", function() return #held >= 3 end)
      client:close()
      net:await("the goodbye", function() return held[#held]:byte() % 16 == DISCONNECT end)
      for _, bytes in ipairs(held) do
        for _ = 1, 10 do
          relay:to_host(bytes)
          relay:to_host(bytes .. "x")
        end
      end
      net:await("the burst", function() return net.host:stats().forged >= 10 * #held end)
      local stats = net.host:stats()
      assert.same({ 10 * #held, 9 * #held, 0, 1 }, { stats.forged, stats.replayed, stats.malformed, #net.left })
    end)
  end

  it("reads all that has come in one turn of its loop, so that slow ticks lose no answers", function()
    local host, sender = net:serve(), net:keep(socket.udp())
    for _ = 1, 100 do
      assert(sender:sendto("?", "127.0.0.1", tonumber(net.bound:match("%d+$"))))
    end
    tl.run(0)
    assert.equal(100, host:stats().malformed)
  end)

  it("admits one identity twice, so that a reconnection waits for no timeout", function()
    local host = net:serve()
    assert.are_not.equal(net:join({ identity = "ada" }).id, net:join({ identity = "ada" }).id)
    assert.equal(2, host:stats().clients)
  end)

  it("keeps an idle connection past its timeout, and both ends time out once it is cut", function()
    local relay = Relay.serve(net)
    local client = net:join({ timeout = 1 })
    net:pass_ticks(75)
    assert.same({ "connected", 0 }, { client:stats().connection, #net.left })
    relay.up, relay.down = function() end, function() end
    assert.equal("TIMED_OUT", net:ending(client))
    net:await("the leave", function() return #net.left == 1 end)
    assert.equal(0, net.host:stats().clients)
  end)

  it("does not answer a token made with another key", function()
    local host = net:serve()
    assert.equal("NO_ANSWER", net:ending(net:dial({ key = tl.key(), timeout = 1 })))
    assert.is_true(host:stats().forged >= 1)
    assert.same({}, net.joined)
  end)

  it("does not answer a token made for another address", function()
    local host = net:serve(nil, { public_address = "127.0.0.2:0" })
    net:dial({ address = net.bound })
    net:await("the refusal", function() return host:stats().forged >= 1 end)
    assert.same({}, net.joined)
  end)

  it("takes a token once, during its connection and after", function()
    local host = net:serve()
    local token = net:token()
    local function expect_refusal()
      local before, again = host:stats().replayed, net:dial(token)
      net:await("the refusal", function() return host:stats().replayed >= before + 2 end)
      assert.equal("connecting", again:stats().connection)
      again:close()
    end
    local first = net:join(token)
    expect_refusal()
    assert.equal("connected", first:stats().connection)
    first:close()
    net:await("the leave", function() return #net.left == 1 end)
    expect_refusal()
    assert.equal(1, #net.joined)
  end)

  it("reports a port that is taken", function()
    local host = net:serve()
    local bound, message = host:listen({ address = net.bound, key = net.key })
    assert.is_nil(bound)
    assert.equal(("cannot bind %s: address already in use"):format(net.bound), message)
  end)
end)
