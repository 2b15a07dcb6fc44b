local DecodedSession = require("spec.core.protocol.support.decoded_session")
local Loopback = require("spec.support.net.loopback")
local Pipe = require("spec.support.net.pipe")
local Raw = require("spec.support.net.raw")
local Scene = require("spec.support.scene")
local tl = require("tidelock")

local MAPPING = { kinds = { player = { position = "position" } } }
local MESSAGES = { note = { count = "int" } }

describe("a kick in a simulation", function()
  local host, sim, left, heard

  -- The host kicks from the callback of that name.
  local function start(callback)
    left, heard = {}, 0
    local options = { schema = Loopback.schema, inputs = MESSAGES, events = MESSAGES }
    for _, name in ipairs({ "join", "input", "event", "leave" }) do
      options[name] = function(_, client)
        if name == "leave" then left[#left + 1] = client.id end
        if name == "input" or name == "event" then heard = heard + 1 end
        if name == callback then assert(host:kick(client.id)) end
      end
    end
    host = tl.host(options)
    sim = tl.sim(host)
  end
  after_each(function() host:close() end)

  it("tells the client, runs leave once, and spares the others", function()
    start()
    local client, other = sim:connect({ latency = 0.1, loss = 0.2 }), sim:connect()
    local id = client.id
    sim:step(60)
    assert.is_true(host:kick(id))
    assert.is_true(host:kick(id))
    sim:step(60)
    assert.same({ { type = "error", code = "KICKED" } }, client:events())
    assert.same({ { id }, 1, 1 }, { left, host:stats().kicks, host:stats().clients })
    assert.equal("connected", other:stats().connection)
    assert.matches("no client", select(2, host:kick(id)))
  end)

  for _, callback in ipairs({ "join", "input", "event" }) do
    it("from " .. callback .. " takes nothing more from the client", function()
      start(callback)
      local client = sim:connect()
      sim:step(5)
      for count = 1, 3 do
        client[callback == "input" and "input" or "send"](client, "note", { count = count })
      end
      sim:step(40)
      assert.same({ "KICKED", 1, callback == "join" and 0 or 1 }, { client:stats().reason, #left, heard })
    end)
  end

  for ticks = 0, 1 do
    it(("is told even if the host closes %d ticks later"):format(ticks), function()
      start()
      local client = sim:connect({ latency = 0.1 })
      sim:step(60)
      assert(host:kick(client.id))
      for _ = 1, ticks do
        sim:step()
      end
      host:close()
      assert.same({ { type = "error", code = "KICKED" } }, client:events())
    end)
  end

  it("from leave does not run it again", function()
    start("leave")
    sim:connect():close()
    sim:step(40)
    assert.equal(1, #left)
  end)

  it("ends an attached dialect", function()
    start()
    local id = host:attach({ dialect = "component", mapping = MAPPING, send = function() end })
    assert(host:kick(id))
    sim:step(40)
    assert.same({ id }, left)
    assert.is_nil(host:receive(id, ""))
  end)
end)

describe("a kicked client that is slow to answer", function()
  it("is sent the same bytes whatever happens after the kick", function()
    local worlds = {}
    for secret = 1, 2 do
      local datagrams = {}
      local options = { policy = "return { throttle = { refresh = 0.2 } }", host = { events = MESSAGES }, seeds = 4 }
      Scene.each_seed(options, function(scene, host)
        local ids = { host:spawn("unit", {}), host:spawn("unit", {}) }
        local client = scene:connect({ avatar = ids[1], tap = function(bytes) table.insert(datagrams, bytes) end })
        scene:run(1, function(time) host:set(ids[2], { position = { time, 0, 0 } }) end)
        scene.sim:link(client, { latency = 0.5, loss = 0.3 })
        host:send("note", { count = 1 }, { about = host:spawn("unit", { health = 5 }) })
        assert(host:kick(client.id))
        local ticks = 0
        scene:run(12, function(time)
          ticks = ticks + 1
          if secret == 1 then return end
          host:set(ids[1], { health = ticks, position = { 0, time, 0 } })
          if ticks > 1 then
            host:send("note", { count = 2 }, { about = ticks % 2 == 0 and host:spawn("unit") or nil })
          end
          if ticks == 2 then host:despawn(ids[2]) end
        end)
        assert.equal(0, host:stats().clients)
      end)
      worlds[secret] = table.concat(datagrams)
    end
    assert(worlds[1] == worlds[2], "the bytes differ")
  end)

  -- The decoder holds each keyframe against the host's state at the keyframe's tick.
  for _, has_event in ipairs({ false, true }) do
    local case = has_event and "an entity that an event is about" or "an entity"
    it(("is not sent the old state of %s under the date of its new owner"):format(case), function()
      local schema = { unit = { position = { type = "position" }, gold = { type = "int", to = "owner" } } }
      local policy = "return { throttle = { refresh = 0.2 } }"
      local session = DecodedSession.new({ schema = schema, events = MESSAGES, policy = policy }, 1)
      finally(function() session:close() end)
      local client = session:connect(nil, 0.5)
      local id = session:spawn("unit", { owner = client.id, gold = 5 })
      session:step(180)
      session.host:set(id, { owner = false })
      session.host:send("note", { count = 1 }, { about = has_event and id or nil })
      assert(session.host:kick(client.id))
      session:step(120)
      local events = client:events()
      assert.same({ "note", "KICKED" }, { events[#events - 1].name, events[#events].code })
    end)
  end
end)

describe("an event about a hidden entity", function()
  local POLICY = "return { view = { radius = 10 } }"

  -- The event's entity is new, so only the next tick can tell who sees it.
  local function send_hidden(host, to)
    assert(host:send("note", { count = 1 }, { about = host:spawn("unit", { position = { 500, 0, 0 } }), to = to }))
  end

  for _, ending in ipairs({ "kick", "close" }) do
    for _, is_owed in ipairs({ false, true }) do
      local whose = is_owed and "a client that is owed another" or "a client that is owed nothing"
      it(("does not show in the last packets of %s, at a %s"):format(whose, ending), function()
        local function play(sender)
          local scene, datagrams = Scene.new({ policy = POLICY, host = { events = MESSAGES } }), {}
          local host, avatar = scene.host, scene.host:spawn("unit", {})
          local client = scene:connect({ avatar = avatar, tap = function(bytes) table.insert(datagrams, bytes) end })
          scene:run(1)
          scene.sim:link(client, { loss = is_owed and 0.3 or 1 })
          host:set(avatar, { health = 1 })
          if is_owed then assert(host:send("note", { count = 2 })) end
          if sender then send_hidden(host, sender == "to one" and client.id or nil) end
          if ending == "kick" then
            assert(host:kick(client.id))
            scene:run(3)
          end
          scene:close()
          return datagrams
        end
        assert.same(play(), play("to all"))
        assert.same(play(), play("to one"))
      end)
    end
  end
end)

describe("a kick on loopback", function()
  local net
  before_each(function() net = Loopback.new() end)
  after_each(function() net:close() end)

  local function renew() return net:token() end
  local function await_leave()
    net:await("the leave", function() return net.left[1] end)
  end

  for _, transport in ipairs({ "udp", "tcp", "websocket" }) do
    it("ends a client on " .. transport .. " that would reconnect, with no grace period", function()
      local host = net:serve({ grace = 600 }, { transport = transport })
      local client = net:join(nil, { renew = renew })
      assert(host:kick(net.joined[1].id))
      assert.equal("KICKED", net:ending(client))
      await_leave()
      assert.same({ 0, 1 }, { host:stats().clients, #net.joined })
    end)
  end

  it("hangs up on a client that does not go by itself, and logs why", function()
    local host = net:serve(nil, { transport = "tcp" })
    local pipe = Pipe.open(net)
    net:join(nil, { address = pipe.address })
    pipe.intake = 0
    assert(host:kick(net.joined[1].id))
    await_leave()
    assert.truthy(net:find_log("the game kicked it"))
  end)

  it("ends the grace period of one that is away", function()
    local host = net:serve({ grace = 600 }, { transport = "tcp" })
    local pipe = Pipe.open(net)
    local client = net:join(nil, { renew = renew, address = pipe.address })
    pipe:cut()
    net:await("the loss", function() return client:stats().connection == "reconnecting" end)
    net:pass_ticks(3)
    assert.same({}, net.left)
    assert(host:kick(net.joined[1].id))
    net:pass_ticks(2)
    assert.same({ 1, 0 }, { #net.left, host:stats().clients })
  end)

  it("closes a dialect's connection", function()
    local host = net:serve({ admit = function() return true end })
    net.bound = assert(host:listen({ address = "127.0.0.1:0", dialect = "component", mapping = MAPPING }))
    local raw = Raw.dial(net)
    net:await("the join", function() return net.joined[1] end)
    assert(host:kick(net.joined[1].id))
    raw:await_end()
    assert.equal(1, #net.left)
    assert.truthy(net:find_log("the game kicked it"))
  end)
end)
