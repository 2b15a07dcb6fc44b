local Loopback = require("spec.support.net.loopback")
local tl = require("tidelock")

local function refuses(message, action, ...)
  local ok, failure = pcall(action, ...)
  assert.is_false(ok)
  assert.matches(message, failure, 1, true)
end

describe("misuse from Lua", function()
  local net
  before_each(function() net = Loopback.new() end)
  after_each(function() net:close() end)

  it("names the bad argument", function()
    local host = net:serve()
    refuses("key: expected 32 bytes or 64 hex digits", net.token, net, { key = "short" })
    refuses('address "127.0.0.1" is not of the form', net.token, net, { address = "127.0.0.1" })
    refuses('address "127.0.0.1:65536" is not of the form', net.token, net, { address = "127.0.0.1:65536" })
    refuses("identity has 128 bytes", net.token, net, { identity = ("x"):rep(128) })
    refuses('unknown option "expires"', net.token, net, { expires = 5 })
    refuses("token: expected 2048 bytes", tl.connect, { token = "nonsense" })
    refuses("not a Tidelock connect token", tl.connect, { token = ("x"):rep(2048) })
    refuses('transport: "quic" is not known', host.listen, host, { key = net.key, transport = "quic" })
    refuses("seconds must not be negative", tl.run, -1)
    refuses("already listening", tl.sim, host)
    refuses("tick: expected a function", tl.host, { schema = Loopback.schema, tick = 1 })
  end)

  it("in a callback comes out of tl.run, and the host carries on", function()
    local failure = { "any value" }
    net:serve({
      tick = function()
        if failure then error(failure) end
      end,
    })
    assert.equal(failure, select(2, pcall(tl.run, 20)))
    failure = nil
    net:join()
  end)

  it("in tick is the last tick of that tl.run, even with several overdue", function()
    local ticks, fails = 0, true
    net:serve({
      tick = function()
        ticks = ticks + 1
        if fails then error("once") end
      end,
    })
    require("socket").sleep(0.06)
    refuses("once", tl.run, 20)
    assert.equal(1, ticks)
    fails = false
    net:await("the next tick", function() return ticks > 1 end)
  end)

  it("in join leaves the client connected with no avatar", function()
    local host = net:serve({ join = function() return "avatar" end })
    local client = net:dial()
    refuses("join must return an entity's id or nothing, not a string", tl.run, 20)
    net:await("the connection", function() return client.id end)
    assert.equal(1, host:stats().clients)
  end)

  it("in a simulated join leaves no client behind to hold the avatar", function()
    local host = tl.host({ schema = { player = {} }, join = function() error("no welcome") end })
    local sim, avatar = tl.sim(host), host:spawn("player")
    refuses("no welcome", sim.connect, sim, { avatar = avatar })
    assert.equal(0, host:stats().clients)
    assert.is_nil(host:get(avatar).owner)
  end)

  it("in leave still frees the client's place", function()
    local host = net:serve({ leave = function() error("no farewell") end })
    net:join():close()
    refuses("no farewell", tl.run, 20)
    assert.equal(0, host:stats().clients)
  end)

  it("cannot close the host, run the loop or yield from a callback", function()
    local action
    net:serve({ tick = function(host) action(host) end })
    action = function(host) host:close() end
    refuses("a host cannot be closed from a callback", tl.run, 20)
    action = function() tl.run(0) end
    refuses("this cannot be called from a callback", tl.run, 20)
    action = coroutine.yield
    refuses("attempt to yield", coroutine.wrap(tl.run), 20)
    action = function() end
  end)

  it("may close a client from a callback", function()
    local client
    net:serve({ join = function() client:close() end })
    client = net:dial()
    net:await("the leave", function() return #net.left == 1 end)
  end)

  it("by forgetting a host or client closes it", function()
    net:serve()
    local held = { tl.connect({ token = net:token() }) }
    net:await("the join", function() return held[1].id end)
    held[1] = nil
    collectgarbage()
    net:await("the leave", function() return #net.left == 1 end)

    held[1] = tl.host({ schema = Loopback.schema })
    local client = net:join({ address = held[1]:listen({ address = "127.0.0.1:0", key = net.key }) })
    held[1] = nil
    collectgarbage()
    assert.equal("HOST_CLOSED", net:ending(client))
  end)
end)
