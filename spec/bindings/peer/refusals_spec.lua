local Circle = require("spec.bindings.peer.support.circle")
local mime = require("mime")
local tl = require("tidelock")

-- Only plain messages can be tampered with. An encrypted one holds the same, and meets the same checks.
describe("a plain peer", function()
  local circle, c

  before_each(function()
    circle = Circle.new({ "a", "b", "c" }, nil, { max_characters = 2, interval = 600, plain = true })
    c = circle.peers.c
    circle.peers.a:set("cat", { state = "calm" })
    circle:settle()
    circle:settle(1)
  end)

  after_each(function() circle:close() end)

  local function refuses(message, code, claimed)
    c:events()
    local before, cat, refused = Circle.view(c), c:get("cat"), c:stats().refused
    assert.same({ nil, code }, { c:receive(message) })
    assert.same({ before, cat }, { Circle.view(c), c:get("cat") })
    assert.same({ { type = "refusal", code = code, peer = claimed } }, c:events())
    assert.same({ refused + 1, 0 }, { c:stats().refused, c:stats().held })
    assert.same({}, circle:collect("c"))
  end

  local function write() return circle:write("a", "cat", { state = "wild" }, "c") end

  it("refuses a tampered message, and still takes the true one", function()
    local message = write()
    local payload = message:match('"payload":"(.-)"')
    local forged = mime.b64((mime.unb64(payload):gsub("wild", "evil")))
    refuses(message:gsub('"payload":".-"', '"payload":"' .. forged .. '"'), "BAD_SIGNATURE", "a")
    assert(c:receive(message))
    assert.equal("wild", c:get("cat").state)
  end)

  it("refuses an unsigned message", function() refuses(write():match('"message":(%b{})'), "UNSIGNED", "a") end)

  it("refuses a replayed message", function()
    local message = write()
    assert(c:receive(message))
    circle:collect("c")
    refuses(message, "REPLAYED", "a")
  end)

  it("refuses a replay from before the messages it remembers", function()
    local message = write()
    assert(c:receive(message))
    for _ = 1, 300 do
      assert(c:receive(write()))
    end
    circle:collect("c")
    refuses(message, "STALE", "a")
  end)

  it("refuses its own message", function() refuses(circle:write("c", "cat", { state = "x" }, "a"), "REPLAYED", "c") end)

  it("refuses a message under another key", function()
    circle:start("a", function(options) options.secret = Circle.keys("impostor") end)
    refuses(write(), "WRONG_KEY", "a")
  end)

  it("refuses a forged write that a member forwards", function()
    local secret, key = Circle.keys("impostor")
    circle:start("a", function(options) options.secret = secret end)
    local b = circle:start("b", function(options) options.peers.a.key = key end)
    circle:collect("b")
    assert(b:receive(circle:write("a", "cat", { state = "evil" }, "b")))
    refuses(circle:collect("b")[1].message, "BAD_SIGNATURE", "b")
  end)

  it("refuses a stranger", function()
    circle:start("a", function(options) options.name = "z" end)
    refuses(write(), "UNKNOWN_PEER", "z")
  end)

  it("refuses a message that is too old", function()
    local message = write()
    circle:settle(301)
    refuses(message, "STALE", "a")
  end)

  it("refuses a message from over a minute ahead", function()
    circle.skews.a = 61
    refuses(write(), "FUTURE", "a")
  end)

  it("refuses what is not a message", function() refuses("{", "BAD_JSON") end)

  it("refuses one character too many", function()
    circle:write("c", "owl", { state = "calm" })
    refuses(circle:write("a", "fox", { state = "calm" }, "c"), "TOO_MANY_CHARACTERS", "a")
    assert.error_matches(function() c:set("fox", { state = "calm" }) end, "max_characters is 2")
  end)

  it("keeps a writer's later write when an earlier one comes after it", function()
    local earlier = write()
    assert(c:receive(circle:write("a", "cat", { state = "tame" }, "c")))
    assert(c:receive(earlier))
    assert.equal("tame", c:get("cat").state)
  end)

  it("raises on misuse", function()
    local function make(extra, names)
      return function() tl.peer(Circle.options("a", names or { "b" }, extra)) end
    end
    assert.error_matches(make({ interval = 0.5 }), "interval must be from")
    assert.error_matches(make({ secret = "short" }), "secret: expected 32 bytes")
    assert.error_matches(make({ name = "b" }), 'two peers are named "b"')
    assert.error_matches(make({}, {}), "from 1 to 7 others")
    assert.error_matches(make({}, { "b", "c", "d", "e", "f", "g", "h", "i" }), "from 1 to 7 others")
    assert.error_matches(make({ discovery = {} }), "needs an address")
    assert.error_matches(function() c:set("owl", {}) end, "EMPTY_STATE")
    assert.error_matches(function() c:set("cat", { stats = { joy = 0 / 0 } }) end, "BAD_NUMBER")
    assert.error_matches(function() c:set("cat", { mood = 1 }) end, 'unknown option "mood"')
    assert.equal("calm", c:get("cat").state)
    c:close()
    assert.error_matches(function() c:get("cat") end, "the peer is closed")
  end)
end)
