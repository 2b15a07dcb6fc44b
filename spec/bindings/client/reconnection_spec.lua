local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local Pipe = require("spec.support.net.pipe")
local Relay = require("spec.support.net.relay")
local socket = require("socket")
local tl = require("tidelock")

local POLICY = [[return {
  tiers = { { name = "all", rate = 60 } },
  writes = { player = { fields = { "name" }, spawn = 100 } },
}]]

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
    route.renew = route.renew ~= false and (route.renew or renew) or nil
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

  local EVENTS = { note = { n = "int", text = "string" } }

  local function count_to(last)
    local numbers = {}
    for n = 1, last do
      numbers[n] = n
    end
    return numbers
  end

  -- Gives a function that sorts all the client's events so far into lists.
  local function follow(client)
    local told = { notes = {}, errors = {}, spawn = {}, despawn = {}, created = {} }
    return function()
      for _, event in ipairs(client:events()) do
        if event.name then table.insert(told.notes, event.fields.n) end
        if event.code then table.insert(told.errors, event.code) end
        if told[event.type] then table.insert(told[event.type], event.id) end
      end
      return told
    end
  end

  for _, transport in ipairs({ "udp", "tcp", "websocket" }) do
    it("resumes on " .. transport .. ", with every event and write once, and no despawn of what stayed", function()
      local heard, sent, folder = {}, 0, Folder.new()
      finally(function() folder:remove() end)
      local client, cut, mend = join(transport, {
        max_clients = 1,
        events = EVENTS,
        event = function(_, _, _, fields) table.insert(heard, fields.n) end,
        policy = folder:write("policy.lua", POLICY),
      })
      local host, id, told = net.host, client.id, follow(client)
      local pet, doomed = host:spawn("player", { owner = id, gold = 3 }), host:spawn("player")
      local function exchange()
        sent = sent + 1
        local note = { n = sent, text = ("x"):rep(sent % 3 * 900) }
        assert(host:send("note", note, { to = id, about = sent % 2 == 0 and pet or nil }))
        assert(client:send("note", note))
        assert.equal(sent, client:spawn("player", { name = tostring(sent) }))
      end
      net:await("the world", function() return client:sample(doomed) end)
      exchange()
      net:pass_ticks(1)
      exchange()
      cut()
      exchange()
      await_connection(client, "reconnecting")
      assert.equal(transport == "udp" and "TIMED_OUT" or "CONNECTION_LOST", client:stats().reason)
      assert.truthy(client:sample(doomed))
      assert.is_nil(client:send("note", {}, { unreliable = true }))
      net:pass_ticks(10)
      exchange()
      host:despawn(doomed)
      host:set(pet, { gold = 4, position = { 1, 2, 3 } })
      mend()
      await_connection(client, "connected")
      exchange()
      net:await("everything", function() return #told().notes == sent and #told().spawn == 3 + sent end)
      net:await("the answers", function() return #told().created == sent and #told().despawn == 1 end)
      assert.same(
        { count_to(sent), count_to(sent), { doomed }, {} },
        { heard, told().notes, told().despawn, told().errors }
      )
      assert.equal(2 + sent, host:stats().entities)
      assert.same({ id, id, id }, { client.id, host:get(1).owner, host:get(pet).owner })
      assert.same({ host:get(1), host:get(pet) }, { client:get(1), client:get(pet) })
      local stats = client:stats()
      assert.same({ 1, 0, 1 }, { #net.joined, #net.left, host:stats().reconnections })
      assert.same({ 1, 1, 0 }, { stats.reconnections, stats.resumptions, stats.desyncs })
      client:close()
      net:await("the leave", function() return #net.left == 1 end)
    end)

    it("is relaunched on " .. transport .. " with its ticket, and needs no renew for that", function()
      local first, cut, mend = join(transport, { events = EVENTS }, { renew = false })
      local host, id, ticket = net.host, first.id, first:ticket()
      local pet = host:spawn("player", { owner = id })
      assert(host:send("note", { n = 1 }))
      local told = follow(first)
      net:await("the note", function() return #told().notes == 1 end)
      net:pass_ticks(10)
      cut()
      net:ending(first)
      net:pass_ticks(30)
      assert(host:send("note", { n = 2 }) and host:send("note", { n = 3 }, { about = pet }))
      mend()
      local second = net:join(token(), { ticket = ticket })
      told = follow(second)
      net:await("the notes", function() return #told().notes == 2 end)
      assert.same({ { 2, 3 }, { 1, pet }, {} }, { told().notes, told().spawn, told().errors })
      assert.same({ id, id, ticket }, { second.id, second:get(pet).owner, second:ticket() })
      assert.same({ 1, 0 }, { #net.joined, #net.left })
    end)

    it("takes over the place of its identity on " .. transport .. ", if the host allows that", function()
      local first, cut, mend = join(transport, { takeover = true, max_clients = 1 }, { renew = false })
      local id = first.id
      cut()
      net:ending(first)
      net:pass_ticks(30)
      mend()
      assert.equal("SERVER_FULL", net:ending(net:dial({ identity = "bob" })))
      assert.equal("SERVER_FULL", net:ending(net:dial({ identity = "ada", role = "moderator" })))
      assert.equal(id, net:join(token()).id)
      assert.same({ 1, 0 }, { #net.joined, #net.left })
    end)
  end

  it("is relaunched on another transport, before its old connection has timed out", function()
    local relay = Relay.serve(net, { events = EVENTS })
    local tcp = assert(net.host:listen({ address = "127.0.0.1:0", key = net.key, transport = "tcp" }))
    local first = net:join({ identity = "ada", timeout = 60 }, { renew = renew })
    local strays = {}
    relay.up, relay.down = function(_, bytes) table.insert(strays, bytes) end, function() end
    assert(first:send("note", { n = 9 }) and net.host:send("note", { n = 1 }))
    net:pass_ticks(5)
    local second = net:join(token(), { transport = "tcp", address = tcp, ticket = first:ticket() })
    for _, bytes in ipairs(strays) do
      relay:to_host(bytes)
    end
    assert(net.host:send("note", { n = 2 }))
    local told = follow(second)
    net:await("the note", function() return #told().notes == 1 end)
    assert.same({ first.id, { 2 }, { "EVENTS_LOST" } }, { second.id, told().notes, told().errors })
    assert.same({ "connected", 1 }, { second:stats().connection, net.host:stats().clients })
  end)

  it("starts over if another client has had its place meanwhile", function()
    local first, cut, mend = join("tcp")
    local told = follow(first)
    net:await("the world", function() return first:sample(1) end)
    cut()
    local second = net:join(token(), { ticket = first:ticket() })
    net:await("the world", function() return second:sample(1) end)
    mend()
    assert.equal("REPLACED", net:ending(second))
    net:await("the world again", function() return #told().spawn == 2 end)
    assert.same({ { "STARTED_OVER" }, 0, 1 }, { told().errors, first:stats().resumptions, #net.joined })
  end)

  it("starts over if it never heard that it is a new player", function()
    local client, cut = join("udp", { grace = 0.3 })
    local relay, told = net.relay, follow(client)
    net:await("the world", function() return client:sample(1) end)
    cut()
    net:await("the leave", function() return #net.left == 1 end)
    local attempts
    relay.up = relay.to_host
    function relay.down(_, bytes)
      attempts = attempts or #net.joined == 2 and #asked_at
      if not attempts or #asked_at > attempts then relay:to_client(bytes) end
    end
    net:await("the world again", function() return client:sample(2) end)
    assert.same({ { "STARTED_OVER" }, 0 }, { told().errors, client:stats().resumptions })
  end)

  it("has a ticket that is of no use to another identity or role", function()
    net:serve(nil, { transport = "tcp" })
    local ada = net:join(token(), { renew = renew })
    for _, other in ipairs({ { identity = "bob" }, { identity = "ada", role = "moderator" } }) do
      assert.are_not.equal(ada.id, net:join(other, { ticket = ada:ticket() }).id)
    end
    assert.same({ "connected", 0 }, { ada:stats().connection, #net.left })
    assert.error_matches(function() net:dial(token(), { ticket = "abcd" }) end, "ticket: expected 32 hex digits")
  end)

  it("takes over no place of a guest, of an empty identity, or of a player who is there", function()
    net:serve({ takeover = true }, { transport = "tcp" })
    local pipe = Pipe.open(net)
    for _, who in ipairs({ { identity = "ada", role = "guest" }, { identity = "" } }) do
      local lost = net:join(who, { address = pipe.address, renew = function() return false end })
      pipe:cut()
      pipe.is_cut = false
      net:pass_ticks(5)
      assert.are_not.equal(lost.id, net:join(who).id)
    end
    assert.are_not.equal(net:join(token()).id, net:join(token()).id)
    assert.same({ 6, 0 }, { #net.joined, #net.left })
  end)

  it("takes over from a connection that has fallen silent, and gets the events since", function()
    local relay = Relay.serve(net, { takeover = true, tick_rate = 20, events = EVENTS })
    local tcp = assert(net.host:listen({ address = "127.0.0.1:0", key = net.key, transport = "tcp" }))
    local first = net:join({ identity = "ada", timeout = 60 })
    relay.up = function() end
    net:pass_ticks(60)
    assert(net.host:send("note", { n = 1 }))
    net:pass_ticks(3)
    local second = net:join(token(), { transport = "tcp", address = tcp })
    local told = follow(second)
    net:await("the note", function() return #told().notes == 1 end)
    assert.same({ first.id, {} }, { second.id, told().errors })
  end)

  it("takes its place back from a connection that the host still thinks alive", function()
    net:serve(nil, { transport = "tcp" })
    local pipe = Pipe.open(net)
    local client = net:join({ identity = "ada", timeout = 60 }, { address = pipe.address, renew = renew })
    local id, flow = client.id, net:keep(pipe.flows[1].to)
    pipe.flows[1].from:close()
    pipe.flows = {}
    net:await("the return", function() return client:stats().reconnections == 1 and client:get(1) end)
    assert.same({ id, 1, 1, 1 }, { client.id, #net.joined, net.host:stats().clients, client:stats().resumptions })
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
    assert.same({ "STARTED_OVER" }, follow(client)().errors)
  end)

  it("is a new player if its token names another identity or role", function()
    local others = { { identity = "bob" }, { identity = "bob", role = "moderator" } }
    local client, cut, mend = join("tcp", nil, { renew = function() return net:token(table.remove(others, 1)) end })
    for count = 1, 2 do
      cut()
      mend()
      net:await("the return", function() return client:stats().reconnections == count end)
      assert.same({ count + 1, 0 }, { #net.joined, client:stats().resumptions })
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

  it("has no place kept with no way to renew, unless the game has read its ticket", function()
    net:serve(nil, { transport = "tcp" })
    local pipe = Pipe.open(net)
    local client = net:join(nil, { address = pipe.address })
    pipe:cut()
    assert.equal("CONNECTION_LOST", net:ending(client))
    net:await("the leave", function() return #net.left == 1 end)
  end)
end)
