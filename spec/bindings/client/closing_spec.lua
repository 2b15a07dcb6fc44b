local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local Pipe = require("spec.support.net.pipe")
local Relay = require("spec.support.net.relay")
local Scene = require("spec.support.scene")
local shell = require("spec.support.shell")
local socket = require("socket")
local tl = require("tidelock")

local EVENTS = { note = { number = "int", text = "string" } }

local function numbers(count, last)
  local list = {}
  for number = 1, count do
    list[number] = number
  end
  list[count + 1] = last
  return list
end

local function send_notes(sender, count, size, options)
  for number = 1, count do
    assert(sender:send("note", { number = number, text = ("x"):rep(size) }, options))
  end
end

-- The numbers of its notes and the codes of its errors, in order.
local function told(client)
  local list = {}
  for _, event in ipairs(client:events()) do
    list[#list + 1] = event.fields and event.fields.number or event.code
  end
  return list
end

local function game(heard)
  return {
    events = EVENTS,
    event = function(_, _, _, fields) heard[#heard + 1] = fields.number end,
    leave = function() heard[#heard + 1] = "left" end,
  }
end

describe("in a simulation", function()
  local CASES = {
    ["a lossy link"] = { link = { loss = 0.3 } },
    tor = { link = { link = "tor" } },
    ["a short budget"] = { policy = 'return { tiers = { { name = "all" } }, throttle = { budget = 2000 } }' },
  }
  for name, case in pairs(CASES) do
    local function each_seed(body)
      local heard = {}
      Scene.each_seed({ policy = case.policy, host = game(heard) }, function(scene, host)
        local client = case.link and scene.sim:connect(case.link) or scene:connect()
        scene:run(6)
        for index = #heard, 1, -1 do
          heard[index] = nil
        end
        body(scene, host, client, heard)
      end)
    end

    it("a kick over " .. name .. " comes after the events, and takes nothing meanwhile", function()
      each_seed(function(scene, host, client, heard)
        send_notes(host, 20, 200, { about = host:spawn("unit", {}) })
        assert(host:kick(client.id))
        assert(host:send("note", { number = 21 }))
        assert(client:send("note", { number = 1 }))
        scene:run(0.02)
        scene:run(8, function() assert(host:send("note", { number = 0 })) end)
        assert.same(numbers(21, "KICKED"), told(client))
        assert.same({ "left" }, heard)
      end)
    end)

    it("a client's close over " .. name .. " comes after its events", function()
      each_seed(function(scene, _, client, heard)
        send_notes(client, 1000, 10)
        client:close()
        scene:run(8)
        assert.same(numbers(1000, "left"), heard)
      end)
    end)

    it("a host's close over " .. name .. " comes after the events", function()
      for seed = 1, 5 do
        local scene = Scene.new({ seed = seed, policy = case.policy, host = { events = EVENTS } })
        local client = case.link and scene.sim:connect(case.link) or scene:connect()
        scene:run(6)
        send_notes(scene.host, 20, 200, { about = scene.host:spawn("unit", {}) })
        scene:close()
        assert.same(numbers(20, "HOST_CLOSED"), told(client))
      end
    end)
  end

  it("a kicked client that is dead leaves within the bound, and the others play on", function()
    local heard = {}
    Scene.each_seed({ host = game(heard), seeds = 1 }, function(scene, host, sim)
      local dead, other = scene:connect(), scene:connect()
      scene:run(1)
      sim:link(dead, { loss = 1 })
      send_notes(host, 3, 10)
      assert(host:kick(dead.id))
      scene:run(1.5)
      assert.same({ {}, numbers(3) }, { heard, told(other) })
      scene:run(1.5)
      assert.same({ "left" }, heard)
    end)
  end)
end)

describe("on loopback", function()
  local net, heard
  before_each(function()
    net, heard = Loopback.new(), {}
  end)
  after_each(function() net:close() end)

  local function lose_every_third(pass)
    local count = 0
    return function(...)
      count = count + 1
      if count % 3 ~= 0 then pass(...) end
    end
  end

  local WAYS = {}
  for _, transport in ipairs({ "tcp", "websocket" }) do
    WAYS[transport] = function() return net:serve(game(heard), { transport = transport }), net:join() end
  end
  WAYS["lossy udp"] = function()
    local relay = Relay.serve(net, game(heard))
    local client = net:join()
    relay.up, relay.down = lose_every_third(relay.to_host), lose_every_third(relay.to_client)
    return net.host, client
  end
  WAYS["a lossy transport of the game's"] = function()
    local host, id = net:serve(game(heard)), nil
    local client = net:keep(tl.connect({ send = lose_every_third(function(bytes) host:receive(id, bytes) end) }))
    id = host:attach({ send = lose_every_third(function(bytes) client:receive(bytes) end) })
    net:await("a connection", function() return client.id end)
    return host, client, id
  end

  for name, start in pairs(WAYS) do
    it("a host's close over " .. name .. " comes after the events", function()
      local host, client, attached = start()
      send_notes(host, 100, 300)
      host:close()
      local list = {}
      net:await("the notes", function()
        for _, each in ipairs(told(client)) do
          list[#list + 1] = each
        end
        return #list >= (attached and 100 or 101) or client:stats().reason
      end)
      assert.same({ numbers(100, not attached and "HOST_CLOSED" or nil), {} }, { list, heard })
    end)

    it("a kick over " .. name .. " comes after the events", function()
      local host, client = start()
      send_notes(host, 100, 300)
      assert(host:kick(client.id))
      net:ending(client)
      assert.same(numbers(100, "KICKED"), told(client))
    end)

    it("a client's close over " .. name .. " comes after more events than a tick takes", function()
      local host, client, attached = start()
      send_notes(client, 3000, 30)
      client:close()
      net:await("the last", function() return heard[3000] or heard[#heard] == "left" end)
      if attached then host:detach(attached) end
      net:await("the leave", function() return heard[#heard] == "left" end)
      assert.same(numbers(3000, "left"), heard)
    end)
  end

  it("a dead client does not keep the others from their goodbye, and nobody joins meanwhile", function()
    local host = net:serve(game(heard), { transport = "tcp" })
    local pipe = Pipe.open(net)
    local dead, alive = net:join(nil, { address = pipe.address }), net:join()
    pipe.intake = 0
    send_notes(host, 1, 1)
    host:close()
    assert.equal("HOST_CLOSED", net:ending(alive))
    assert.equal("SERVER_FULL", net:ending(net:dial()))
    assert.same({ { 1, "HOST_CLOSED" }, "connected" }, { told(alive), dead:stats().connection })
  end)

  it("a closed host gives up its port to a new one, and at once if it owes nothing", function()
    local host = net:serve(game(heard))
    local client = net:join()
    net:pass_ticks(5)
    host:close()
    local udp = assert(socket.udp4())
    assert(udp:setsockname("127.0.0.1", net.bound:match("%d+$")))
    udp:close()
    assert.equal("HOST_CLOSED", net:ending(client))

    host = net:serve(game(heard))
    client = net:join()
    send_notes(host, 1, 1)
    host:close()
    net:serve(nil, { address = net.bound })
    net:ending(client)
    assert.same({ 1, "HOST_CLOSED" }, told(client))
  end)

  it("a dialect gets the events before a close", function()
    local host, said = net:serve(game(heard)), {}
    local mapping = { kinds = { player = { position = "position" } }, events = { note = { ["data.text"] = "text" } } }
    host:attach({ dialect = "component", mapping = mapping, send = function(bytes) said[#said + 1] = bytes end })
    net:pass_ticks(3)
    assert(host:send("note", { text = "farewell" }))
    host:close()
    assert.matches("farewell", table.concat(said))
  end)

  for name, ending in pairs({ ["exits straight after its close"] = "client:close() os.exit()", ["just ends"] = "" }) do
    it("a program that " .. name .. " delivers its events", function()
      local folder = Folder.new()
      finally(function() folder:remove() end)
      Relay.serve(net, game(heard))
      net.relay.up = lose_every_third(net.relay.to_host)
      local script = [[
        local tl = require("tidelock")
        local client = tl.connect({ token = "%s" })
        while not client.id do tl.run(0.01) end
        for number = 1, 20 do client:send("note", { number = number, text = ("x"):rep(500) }) end
        %s]]
      local job = shell.start(
        ("LUA_CPATH=%s %s %s"):format(
          shell.quote(package.cpath),
          shell.LUA,
          folder:write("player.lua", script:format(net:token(), ending))
        )
      )
      net:await("the leave", function() return heard[#heard] == "left" end)
      job:finish()
      assert.same(numbers(20, "left"), heard)
    end)
  end
end)
