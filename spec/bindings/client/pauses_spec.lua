local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local Pipe = require("spec.support.net.pipe")
local command = require("spec.support.command")
local json = require("dkjson")
local socket = require("socket")
local tl = require("tidelock")

local GAME = [[
local count = 0
return {
  schema = { dot = { position = "position" } },
  events = { note = { number = "int" }, hush = {} },
  event = function(host) host:send("note", { number = -1 }) os.execute("kill -TERM $PPID") end,
  tick = function(host)
    count = count + 1
    host:send("note", { number = count })
  end,
}
]]

describe("with a host in another process", function()
  local folder, server, net, routes, key_path

  before_each(function()
    folder, net = Folder.new(), Loopback.new()
    key_path = folder:write("key", net.key .. "\n")
    os.execute("chmod 600 " .. key_path)
    local any, game = "127.0.0.1:0", folder:write("game.lua", GAME)
    server = command.start({ "serve", game, "--key", key_path, "--listen", any, "--tcp", any, "--web", any })
    local addresses = {}
    for index = 1, 3 do
      addresses[index] = assert(server:read_line():match("127%.0%.0%.1:%d+"))
    end
    net.address = addresses[1]
    routes = { udp = {}, tcp = { address = addresses[2] }, websocket = { address = addresses[3] } }
  end)
  after_each(function()
    net:close()
    server:finish("TERM")
    folder:remove()
  end)

  local function join_all(timeout, renews)
    local clients = {}
    for transport, route in pairs(routes) do
      local function token() return net:token({ timeout = timeout }) end
      clients[transport] =
        net:join(token(), { transport = transport, address = route.address, renew = renews and token })
    end
    return clients
  end

  local function assert_all(clients, connection, reason)
    for transport, client in pairs(clients) do
      local stats = client:stats()
      assert.same({ transport, connection, reason }, { transport, stats.connection, stats.reason })
    end
  end

  -- Takes notes until `is_last` says so, and checks that none is missing.
  local function follow_notes(client, is_last)
    local first, last, is_done
    net:await("the notes", function()
      for _, event in ipairs(client:events()) do
        local number = event.fields and event.fields.number
        if number and number > 0 then
          assert.equal((last or number - 1) + 1, number)
          first, last = first or number, number
        end
        is_done = is_done or is_last(event, first and last - first)
      end
      return is_done
    end)
  end

  local function assert_no_note_lost(clients, count)
    for _, client in pairs(clients) do
      follow_notes(client, function(_, taken) return taken == count end)
    end
    assert_all(clients, "connected")
  end

  it("a client that pauses past its timeout knows on its next frame, and with renew comes back", function()
    local plain, renewing = join_all(1), join_all(1, true)
    local id = renewing.udp.id
    socket.sleep(1.3)
    tl.run(0)
    assert_all(plain, "disconnected", "TIMED_OUT")
    assert_all(renewing, "reconnecting", "TIMED_OUT")
    for _, client in pairs(renewing) do
      net:await("its return", function() return client:stats().reconnections == 1 end)
    end
    assert.equal(id, renewing.udp.id)
  end)

  it("what waited through a pause is no sign of life", function()
    local clients = join_all(3)
    socket.sleep(0.2)
    os.execute("kill -STOP " .. server.id)
    socket.sleep(2.2)
    tl.run(1.4)
    os.execute("kill -CONT " .. server.id)
    assert_all(clients, "disconnected", "TIMED_OUT")
  end)

  it("a load in steps keeps a client connected, and loses no event", function()
    local clients = join_all(1)
    for _ = 1, 5 do
      socket.sleep(0.3)
      tl.run(0)
    end
    assert_no_note_lost(clients, 120)
  end)

  it("so does a load in one call, within its token's timeout", function()
    local clients = join_all(60)
    socket.sleep(1.5)
    assert_no_note_lost(clients, 120)
  end)

  it("serve delivers its events when it is told to stop", function()
    local clients = join_all(10)
    assert(clients.udp:send("hush", {}))
    for _, client in pairs(clients) do
      local is_warned = false
      follow_notes(client, function(event)
        is_warned = is_warned or (event.fields and event.fields.number == -1)
        return event.code and assert(is_warned)
      end)
    end
    assert_all(clients, "disconnected", "HOST_CLOSED")
  end)
end)

describe("tidelock bots", function()
  it("reconnect", function()
    local folder, net = Folder.new(), Loopback.new()
    net:serve(nil, { transport = "tcp" })
    local pipe = Pipe.open(net)
    local key = folder:write("key", net.key .. "\n")
    local route = { "--transport", "tcp", "--stream-address", pipe.address }
    local arguments = { "bots", "--key", key, "--connect", net.address, "--count", 2, "--seconds", 30, "--json" }
    local bots = command.start(table.move(route, 1, #route, #arguments + 1, arguments))
    finally(function()
      bots:finish("TERM")
      net:close()
      folder:remove()
    end)
    net:await("the bots", function() return net.joined[2] end)
    net:pass_ticks(15)
    pipe:cut()
    pipe.is_cut = false
    net:await("their return", function() return net.host:stats().reconnections == 2 end)
    net:pass_ticks(20)
    local figures = json.decode(bots:finish("TERM").stdout)
    assert.same({ 2, 2, 0, 2 }, { figures.connected, figures.reconnections, figures.disconnects, #net.joined })
  end)
end)
