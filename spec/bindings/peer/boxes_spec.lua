local Circle = require("spec.bindings.peer.support.circle")
local mime = require("mime")
local tl = require("tidelock")

describe("a manual peer", function()
  local circle, c

  before_each(function()
    circle = Circle.new({ "a", "b", "c" }, nil, { interval = 600 })
    c = circle.peers.c
  end)

  after_each(function() circle:close() end)

  local function write(state, to) return circle:write("a", "cat", { state = state }, to or "c") end

  it("encrypts each message for its recipient alone", function()
    local message = write("secret")
    assert.is_nil(mime.unb64(message:match("^tidelock%-peer/2 (.*)")):find("message"))
    assert.same({ nil, "UNREADABLE" }, { circle.peers.b:receive(message) })
    assert.same({ nil, "REPLAYED" }, { circle.peers.a:receive(message) })
    assert(c:receive(message))
    assert.equal("secret", c:get("cat").state)
  end)

  it("takes messages in any order, and each once", function()
    local earlier, _, later = write("earlier"), write("lost"), write("later")
    assert(c:receive(later))
    assert(c:receive(earlier))
    assert.same({ nil, "REPLAYED" }, { c:receive(later) })
    assert.equal("later", c:get("cat").state)
  end)

  it("refuses a message that is changed, cut or under another key", function()
    local message = write("calm")
    circle:start("a", function(options) options.secret = Circle.keys("impostor") end)
    local changed = message:sub(1, 99) .. (message:sub(100, 100) == "A" and "B" or "A") .. message:sub(101)
    for _, bad in ipairs({ changed, message:sub(1, -9), message:sub(1, 20), message:sub(1, 16), "", write("evil") }) do
      assert.same({ nil, "UNREADABLE" }, { c:receive(bad) })
    end
    assert.same({ 6, {} }, { c:stats().refused, c:characters() })
  end)

  it("names the cause when it meets a plain one, and the reverse", function()
    local a = circle:start("a", function(options) options.plain = true end)
    assert.same({ nil, "PLAIN" }, { c:receive(write("open")) })
    assert.same({ nil, "ENCRYPTED" }, { a:receive(circle:write("c", "owl", { state = "shut" }, "a")) })
    assert.matches("the other end is plain", Circle.events(c, "refusal")[1].text)
    assert.matches("the other end is encrypted", Circle.events(a, "refusal")[1].text)
  end)

  it("raises on a key that nothing can be encrypted for", function()
    local options = Circle.options("a", {}, { manual = true, peers = { b = { key = ("0"):rep(64) } } })
    assert.error_matches(function() tl.peer(options) end, 'the key of peer "b" is not a public key')
  end)

  it("loses no change from its queue to a stranger's messages", function()
    assert(c:receive(write("calm")))
    for _ = 1, 2000 do
      c:receive("noise")
    end
    assert.equal(1, #Circle.events(c, "change"))
  end)
end)
