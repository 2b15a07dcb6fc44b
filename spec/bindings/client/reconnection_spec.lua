local Loopback = require("spec.support.net.loopback")
local Pipe = require("spec.support.net.pipe")
local Relay = require("spec.support.net.relay")
local socket = require("socket")
local tl = require("tidelock")

describe("a client that reconnects", function()
  local net, asked_at
  before_each(function()
    net, asked_at = Loopback.new(), {}
  end)
  after_each(function() net:close() end)

  local function token() return net:token({ identity = "ada", timeout = 1 }) end

  local function renew()
    table.insert(asked_at, socket.gettime())
    return token()
  end

  local function await_connection(client, wanted)
    net:await(wanted, function() return client:stats().connection == wanted end)
  end

  -- Returns a client behind a link, and functions that cut that link and mend it.
  local function join(transport, host_options, route)
    route = route or {}
    route.renew = route.renew or renew
    if transport == "udp" then
      local relay = Relay.serve(net, host_options)
      local function set(up, down)
        relay.up, relay.down = up, down
      end
      local function lose() end
      return net:join(token(), route),
        function() set(lose, lose) end,
        function() set(relay.to_host, relay.to_client) end
    end
    net:serve(host_options, { transport = transport })
    local pipe = Pipe.open(net)
    route.address = pipe.address
    return net:join(token(), route), function() pipe:cut() end, function() pipe.is_cut = false end
  end

  for _, transport in ipairs({ "udp", "tcp", "websocket" }) do
    it("is the same player on " .. transport .. ", owns the same entities, and ends equal to the host", function()
      local client, cut, mend = join(transport, { max_clients = 1, events = { note = { text = "string" } } })
      local host, id, drawn, notes = net.host, client.id, {}, {}
      local pet, doomed = host:spawn("player", { owner = id, gold = 3 }), host:spawn("player")
      local function follow_events()
        for _, event in ipairs(client:events()) do
          if event.type == "spawn" or event.type == "despawn" then
            assert.equal(event.type == "despawn", drawn[event.id] == true)
            assert.equal("player", event.kind)
            drawn[event.id] = event.type == "spawn" or nil
          end
          if event.name then table.insert(notes, event.fields.text) end
        end
      end
      net:await("the world", function() return client:sample(doomed) end)
      cut()
      await_connection(client, "reconnecting")
      assert.equal(transport == "udp" and "TIMED_OUT" or "CONNECTION_LOST", client:stats().reason)
      assert.truthy(client:sample(doomed))
      assert.is_nil(client:send("note", { text = "unheard" }))
      net:pass_ticks(10)
      host:despawn(doomed)
      host:set(pet, { gold = 4, position = { 1, 2, 3 } })
      local newcomer = host:spawn("player", { name = "new" })
      assert(host:send("note", { text = "while away" }, { to = id }))
      mend()
      net:await("the world again", function() return client:sample(newcomer) and client:sample(pet) end)
      follow_events()
      assert.same({ [1] = true, [pet] = true, [newcomer] = true }, drawn)
      assert.same({ "while away" }, notes)
      assert.same({ id, id, id }, { client.id, host:get(1).owner, host:get(pet).owner })
      assert.same({ host:get(1), host:get(pet) }, { client:get(1), client:get(pet) })
      assert.same({ 1, 0, 1, 1 }, { #net.joined, #net.left, host:stats().reconnections, client:stats().reconnections })
      client:close()
      net:await("the leave", function() return #net.left == 1 end)
    end)
  end

  it("takes its place back from a connection that the host still thinks alive", function()
    net:serve(nil, { transport = "tcp" })
    local pipe = Pipe.open(net)
    local client = net:join({ identity = "ada", timeout = 60 }, { address = pipe.address, renew = renew })
    local id, flow = client.id, net:keep(pipe.flows[1].to)
    pipe.flows[1].from:close()
    pipe.flows = {}
    net:await("the return", function() return client:stats().reconnections == 1 and client:get(1) end)
    assert.same({ id, 1, 1 }, { client.id, #net.joined, net.host:stats().clients })
    assert.equal("\2\0\0\0\4\9", select(3, flow:receive(1000000)):sub(-6))
  end)

  it("is a new player after the grace period", function()
    local client, cut, mend = join("tcp", { grace = 0.1 })
    local id = client.id
    cut()
    net:await("the leave", function() return #net.left == 1 end)
    mend()
    net:await("the return", function() return client:stats().reconnections == 1 end)
    assert.same({ 2, 0 }, { #net.joined, net.host:stats().reconnections })
    assert.are_not.equal(id, client.id)
  end)

  it("is a new player if its token names another identity or role", function()
    local others = { { identity = "bob" }, { identity = "bob", role = "moderator" } }
    local client, cut, mend = join("tcp", nil, { renew = function() return net:token(table.remove(others, 1)) end })
    for count = 1, 2 do
      cut()
      mend()
      net:await("the return", function() return client:stats().reconnections == count end)
      assert.same({ count + 1, count }, { #net.joined, #net.left })
    end
  end)

  it("keeps its place on a full host from a newcomer of the same identity", function()
    local client, cut = join("tcp", { max_clients = 1 })
    cut()
    await_connection(client, "reconnecting")
    assert.equal("SERVER_FULL", net:ending(net:dial(token(), { renew = renew })))
    assert.same({}, net.left)
  end)

  it("waits longer before each attempt, and then gives up", function()
    local client, cut = join("tcp", nil, { attempts = 3 })
    cut()
    assert.equal("NO_ANSWER", net:ending(client))
    assert.equal(3, #asked_at)
    assert.is_true(asked_at[2] - asked_at[1] >= 0.37 and asked_at[3] - asked_at[2] >= 0.74)
  end)

  it("may get its token later, or none", function()
    local asked = 0
    local client, cut, mend = join("tcp", nil, {
      renew = function()
        asked = asked + 1
        if asked == 1 then return false end
      end,
    })
    assert.same({ nil, "the client is not waiting for a token" }, { client:renew(token()) })
    cut()
    mend()
    net:await("the second request", function() return asked == 2 end)
    assert.equal("NO_TOKEN", client:stats().reason)
    assert.is_true(client:renew(token()))
    await_connection(client, "connected")
    assert.is_nil(client:stats().reason)
  end)

  it("may close itself when asked for a token", function()
    local is_closed = false
    local _, cut = join("tcp", nil, {
      renew = function(client)
        client:close()
        is_closed = true
        return token()
      end,
    })
    cut()
    net:await("the request", function() return is_closed end)
    tl.run(0.05)
    assert.equal(0, net.host:stats().reconnections)
  end)

  it("has no place kept without a way to renew", function()
    net:serve(nil, { transport = "tcp" })
    local pipe = Pipe.open(net)
    local client = net:join(nil, { address = pipe.address })
    pipe:cut()
    assert.equal("CONNECTION_LOST", net:ending(client))
    net:await("the leave", function() return #net.left == 1 end)
  end)
end)
