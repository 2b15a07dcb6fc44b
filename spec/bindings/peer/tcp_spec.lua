local Circle = require("spec.bindings.peer.support.circle")
local Folder = require("spec.support.folder")
local Wire = require("spec.bindings.peer.support.wire")
local socket = require("socket")
local tl = require("tidelock")

local LOOPBACK, await, await_state, open = Wire.LOOPBACK, Wire.await, Wire.await_state, Wire.open

describe("peers over TCP", function()
  after_each(Wire.close_all)

  it("send on change, through a peer in between", function()
    local b, address = open("b")
    local a, c = open("a", { b = address }), open("c", { b = address })
    await(function() return b:stats().links == 2 end)
    a:set("cat", { state = "idle" })
    await_state(c, "cat", "idle")
    c:set("cat", { state = "fed" })
    await_state(a, "cat", "fed")
    assert.same(Circle.view(a), Circle.view(b))
    assert.same({ "c", 0 }, { a:get("cat").writer, b:stats().refused })
  end)

  it("keep their state while a link is down, and reconnect", function()
    local b, address = open("b")
    local a, own = open("a", { b = address })
    b:set("owl", { state = "asleep" })
    await_state(a, "owl", "asleep")
    b:close()
    await(function() return a:stats().links == 0 end)
    a:set("cat", { state = "alone" })
    b = open("b", { a = own }, { listen = address })
    await_state(b, "cat", "alone")
    await_state(b, "owl", "asleep")
    local codes = {}
    for index, event in ipairs(Circle.events(a, "link")) do
      codes[index] = event.peer .. " " .. event.code
    end
    assert.same({ "b UP", "b DOWN", "b UP" }, codes)
  end)

  it("bring a late joiner up to date", function()
    local a, address = open("a")
    for index = 1, 1000 do
      a:set("pet " .. index, { state = "idle", stats = { joy = index } })
    end
    local b = open("b", { a = address })
    await(function() return b:stats().characters == 1000 end)
    assert.same(Circle.view(a), Circle.view(b))
  end)

  it("report bad lines, and change nothing", function()
    local c, address = open("c", nil, { plain = true })
    local function signed(secret, state)
      local writer = assert(tl.peer(Circle.options("a", { "c" }, { manual = true, plain = true, secret = secret })))
      writer:advance(socket.gettime() - 1)
      writer:set("cat", { state = state })
      local message = writer:advance(socket.gettime())[1].message
      writer:close()
      return message
    end
    local good, later = signed(nil, "calm"), signed(nil, "wild")
    local lines = { good, good, later:match('"message":(%b{})'), later:gsub("state_sync", "state_sink"), "" }
    lines[5] = signed(Circle.keys("impostor"), "evil")
    local link = assert(socket.connect("127.0.0.1", tonumber(address:match("%d+$"))))
    finally(function() link:close() end)
    assert(link:send(table.concat(lines, "\n") .. "\n"))
    await(function() return c:stats().received == 5 end)
    local codes = {}
    for index, event in ipairs(Circle.events(c, "refusal")) do
      codes[index] = event.code
    end
    assert.same({ "REPLAYED", "UNSIGNED", "BAD_SIGNATURE", "WRONG_KEY" }, codes)
    assert.same({ "calm", 1 }, { c:get("cat").state, c:get("cat").version })
  end)

  it("find each other by discovery, on the same network only", function()
    local a = open("a", nil, { discovery = { listen = LOOPBACK, network = "garden" } })
    local announce = a:stats().discovery_address
    local c = open("c", nil, { discovery = { listen = LOOPBACK, announce = announce, network = "attic" } })
    tl.run(0.05)
    local b = open("b", nil, { discovery = { listen = LOOPBACK, announce = announce, network = "garden" } })
    b:set("cat", { state = "found" })
    await_state(a, "cat", "found")
    assert.same({ 1, 0 }, { a:stats().links, c:stats().links })
    assert.is_nil(c:get("cat"))
  end)

  it("decide again when the policy is saved", function()
    local folder = Folder.new()
    finally(function() folder:remove() end)
    local policy = folder:write("policy.lua", "return { conflicts = { window = 600 } }")
    local a, address = open("a", nil, { policy = policy })
    local b = open("b", { a = address }, { policy = policy })
    a:set("cat", { state = "by a" })
    await_state(b, "cat", "by a")
    b:set("cat", { state = "by b" })
    await_state(a, "cat", "by b")
    folder:write("policy.lua", "return { conflicts = { window = 600, default = 'priority', priorities = { a = 1 } } }")
    await_state(a, "cat", "by a")
    await_state(b, "cat", "by a")
    await(function() return a:stats().other_policies + b:stats().other_policies == 0 end)
  end)

  it("say when the address is taken", function()
    local _, address = open("a")
    local peer, cause = tl.peer(Circle.options("b", { "a" }, { listen = address }))
    assert.is_nil(peer)
    assert.matches("in use", cause)
  end)
end)
