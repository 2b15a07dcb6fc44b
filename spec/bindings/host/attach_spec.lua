local Fixture = require("spec.bindings.lua.support.fixture")
local Loopback = require("spec.support.net.loopback")
local tl = require("tidelock")

describe("a client on the game's own transport", function()
  local net, host, client, id, notes, meddle

  -- Each end loses every third packet.
  local function lossy(name, deliver)
    local count = 0
    return function(bytes)
      count = count + 1
      if meddle[name] then meddle[name]() end
      if count % 3 ~= 0 then deliver(bytes) end
    end
  end

  before_each(function()
    net, notes, meddle = Loopback.new(), {}, {}
    host = net:serve({
      tick_rate = 200,
      inputs = { move = { x = "int" } },
      events = { note = { count = "int" } },
      step = function() end,
      event = function(_, _, _, fields) notes[#notes + 1] = fields.count end,
    })
    client = net:keep(assert(tl.connect({ send = lossy("up", function(bytes) host:receive(id, bytes) end) })))
    id = assert(host:attach({ identity = "ada", send = lossy("down", function(bytes) client:receive(bytes) end) }))
    net:await("the avatar", function() return client:sample(net.joined[1].avatar) end)
  end)
  after_each(function()
    collectgarbage()
    net:close()
  end)

  it("gets the state and sends events, until it is detached", function()
    assert.same({ id, "ada" }, { client.id, client:get(net.joined[1].avatar).name })
    for count = 1, 5 do
      assert(client:send("note", { count = count }))
    end
    net:await("the notes", function() return notes[5] end)
    assert.same({ 1, 2, 3, 4, 5 }, notes)
    assert(host:detach(id))
    net:await("the leave", function() return net.left[1] end)
  end)

  it("hears that it is kicked", function()
    assert(host:kick(id))
    assert.equal("KICKED", net:ending(client))
    net:await("the leave", function() return net.left[1] end)
  end)

  it("refuses what is not for it", function()
    assert.matches("1201 bytes", select(2, client:receive(("x"):rep(1201))))
    assert.error_matches(function() net:dial():receive("") end, "only a client with send")
    assert.error_matches(function() tl.connect({ send = print, token = net:token() }) end, "takes no token")
    assert.error_matches(function() tl.connect({ send = "here" }) end, "send: expected a function")
    assert.error_matches(function() tl.connect({}) end, "token: expected")
  end)

  for direction, type_name in pairs({ up = "client", down = "host" }) do
    it("has no call on the " .. type_name .. " within its own send, and raises that one's error", function()
      local allowed = {}
      meddle[direction] = function()
        meddle[direction] = nil
        for _, call in ipairs(Fixture.CALLS) do
          local is_own = call.type == type_name
          if is_own and pcall(call.action, direction == "up" and client or host) then
            table.insert(allowed, call.title)
          end
        end
        assert.error_matches(function() (direction == "up" and client or host):stats() end, "cannot be used from")
        collectgarbage()
        error("no way through")
      end
      assert.error_matches(function()
        net:await("the error", function() end)
      end, "no way through")
      assert.same({}, allowed)
      assert(client:send("note", { count = 1 }))
      net:await("the note", function() return notes[1] end)
    end)
  end

  it("may be closed within the host's send", function()
    meddle.down = function() client:close() end
    assert.error_matches(function()
      net:await("the error", function() end)
    end, "the client is closed")
  end)

  it("takes no packet within its own step", function()
    client:predict(function() client:receive("") end)
    assert.error_matches(function()
      net:await("the error", function() client:input("move", { x = 1 }) end)
    end, "from its own step")
  end)
end)
