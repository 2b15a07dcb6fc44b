local Circle = require("spec.bindings.peer.support.circle")
local Wire = require("spec.bindings.peer.support.wire")
local mime = require("mime")
local socket = require("socket")
local tl = require("tidelock")

local GREETING = "tidelock-peer/2 "
local await, await_code, await_state = Wire.await, Wire.await_code, Wire.await_state

local function type_of(line) return line:match('^{"message":{"type":"(.-)"') end

-- What a program sends that knows only the fixed format.
local function fixed(name, state, seconds_ahead)
  local time = socket.gettime() + (seconds_ahead or 0)
  local stamp = os.date("!%Y-%m-%dT%H:%M:%S", math.floor(time)) .. (".%06d1Z"):format(math.floor(time % 1 * 1e6))
  local character =
    { characterId = "owl", position = { x = 0, y = 0 }, animation = "", currentState = state, lastUpdate = stamp }
  return tl.formats.encode(
    "peer_signed",
    { from = name, timestamp = stamp, state = character, key_seed = (Circle.keys(name)) }
  )
end

-- Tells a peer that b is at an address.
local function announce(peer, address)
  local udp = assert(socket.udp())
  local payload = mime.b64(('{"networkId":"tidelock","peerId":"b","tcpPort":%s}'):format(address:match("%d+$")))
  local line = '{"type":"discovery","from":"b","payload":"%s","timestamp":"2024-01-01T00:00:00Z"}'
  udp:sendto(line:format(payload), "127.0.0.1", tonumber(peer:stats().discovery_address:match("%d+$")))
  udp:close()
end

for _, mode in ipairs({ "encrypted", "plain" }) do
  local is_plain = mode == "plain"

  local function open(name, addresses, extra)
    extra = extra or {}
    extra.plain = is_plain
    local peer, address = Wire.open(name, addresses, extra)
    peer:set("cat of " .. name, { state = "secret" })
    return peer, address
  end

  -- A handshake line holds nothing of the characters or the policy; an encrypted one, not even a name.
  local function assert_only_handshake(heard)
    for line in heard:gmatch("[^\n]+") do
      if is_plain then
        assert.matches("^link_", type_of(line))
      else
        assert.is_true(#line <= 140 and not line:find("{"))
      end
    end
  end

  -- Links a and b through the spec, and returns what each said.
  local function record()
    local b, address = open("b")
    local tap, accept = Wire.listen()
    local a = open("a", { b = tap })
    local near, far = accept(), Wire.connect(address)
    local by_a, by_b = Wire.carry(near, far, function() return a:get("cat of b") and b:get("cat of a") end)
    return { a = a, b = b, address = address, accept = accept, near = near, far = far, by_a = by_a, by_b = by_b }
  end

  local function replay(lines, link)
    link:say(table.concat(lines, "\n"))
    for _ = 1, 8 do
      link:say("")
    end
    assert_only_handshake(link:await_end())
  end

  describe("a link that is " .. mode, function()
    after_each(Wire.close_all)

    it("tells nothing to a stranger who connects", function()
      local b, address = open("b")
      local stranger = Wire.connect(address)
      local a = open("a", { b = address })
      await_state(a, "cat of b", "secret")
      stranger:say(("hello\n"):rep(8))
      assert.equal("", stranger:await_end())
      assert.equal(1, b:stats().links)
    end)

    it("tells nothing to one who squats on a member's address, and echoes", function()
      local address, accept = Wire.listen()
      local a = open("a", { b = address })
      local squatter = accept()
      replay({ squatter:await_line() }, squatter)
      assert.equal(0, a:stats().links)
    end)

    it("tells nothing to one who answers discovery in a member's name", function()
      local address, accept = Wire.listen()
      local a = open("a", nil, { discovery = { listen = Wire.LOOPBACK } })
      announce(a, address)
      local squatter = accept()
      squatter:await_line()
      announce(a, (select(2, open("b"))))
      assert_only_handshake(squatter:await_end())
      await_state(a, "cat of b", "secret")
    end)

    it("is still dialled at a given address after announcements that name it", function()
      local address, accept = Wire.listen()
      local a = open("a", { c = address }, { discovery = { listen = Wire.LOOPBACK } })
      local first, elsewhere, accept_elsewhere = accept(), Wire.listen()
      announce(a, address)
      announce(a, elsewhere)
      accept_elsewhere()
      first:close()
      accept():await_line()
    end)

    it("does not open for a member's name under another key", function()
      local b, address = open("b")
      local a = open("a", { b = address }, { secret = Circle.keys("impostor") })
      await_code(b, "WRONG_KEY")
      if not is_plain then assert.matches("may not have this peer's key", await_code(a, "UNPROVEN").text) end
      assert.same({ 0, 0, 0 }, { a:stats().links, b:stats().links, b:stats().sent })
    end)

    it("does not open for a recording of another, at either end or after a restart", function()
      local link = record()
      link.near:close()
      link.far:close()
      await(function() return link.a:stats().links + link.b:stats().links == 0 end)
      replay(link.by_a, Wire.connect(link.address))
      replay(link.by_b, link.accept())
      link.b:close()
      local b, address = open("b")
      replay(link.by_a, Wire.connect(address))
      assert.same({ 0, 0, 0 }, { link.a:stats().links, b:stats().links, b:stats().sent })
    end)

    it("does not open for a hello that was meant for another member", function()
      local c, address = open("c")
      local by_a = record().by_a
      replay({ by_a[1], by_a[2], by_a[3] }, Wire.connect(address))
      assert.equal(0, c:stats().sent)
    end)

    it("is neither displaced nor kept out by a crowd of strangers", function()
      local b, address = open("b")
      local a = open("a", { b = address })
      await_state(a, "cat of b", "secret")
      local crowd = {}
      for index = 1, 48 do
        crowd[index] = Wire.connect(address)
        tl.run(0)
      end
      assert.equal("", crowd[32]:await_end())
      await_state(open("c", { b = address }), "cat of a", "secret")
      assert.same({ { type = "link", peer = "b", code = "UP" } }, Circle.events(a, "link"))
      assert.equal(2, b:stats().links)
    end)

    it("carries the largest character", function()
      local b, address = open("b")
      local stats = {}
      for index = 1, 60 do
        stats[("x"):rep(250) .. index] = index
      end
      b:set("ox", { state = "huge", stats = stats, romance = stats })
      await_state(open("a", { b = address }), "ox", "huge")
    end)

    it("names the cause at both ends when the other is not", function()
      local b, address = open("b")
      local a = Wire.open("a", { b = address }, { plain = not is_plain })
      assert.matches("this peer is " .. mode, await_code(b, is_plain and "ENCRYPTED" or "PLAIN").text)
      assert.matches("other end is " .. mode, await_code(a, is_plain and "PLAIN" or "ENCRYPTED").text)
      assert.same({ 0, 0, {} }, { a:stats().links, b:stats().links, a:characters() })
    end)

    if not is_plain then
      it("shows nothing to one who watches it", function()
        local link = record()
        local _, key = Circle.keys("a")
        local raw_key = key:gsub("..", function(hex) return string.char(tonumber(hex, 16)) end)
        for _, lines in ipairs({ link.by_a, link.by_b }) do
          assert.is_true(#lines >= 4)
          for index, line in ipairs(lines) do
            local bytes = mime.unb64(index == 1 and line:sub(#GREETING + 1) or line)
            assert.is_nil(bytes:find("message") or bytes:find("secret") or bytes:find(raw_key, 1, true))
          end
        end
      end)

      it("ends at a line that is repeated or changed", function()
        local link = record()
        link.far:say(link.by_a[#link.by_a])
        assert.equal("UNREADABLE", await_code(link.b, "DOWN").text)
        link.b:close()
        link.near:say(("A"):rep(200))
        assert.equal("UNREADABLE", await_code(link.a, "DOWN").text)
      end)

      it("drops a stranger who stays silent, or whose line never ends", function()
        local b, address = open("b")
        local silent, endless = Wire.connect(address), Wire.connect(address)
        await(function()
          endless.connection:send(("A"):rep(16384))
          return endless:poll()
        end)
        await_code(b, "LINE_TOO_LONG")
        assert.equal("", silent:await_end())
        assert.matches("^127.0.0.1:%d+ proved no key in time", await_code(b, "UNPROVEN").text)
      end)
    end
  end)
end

describe("a plain peer, with a program that knows only the fixed format", function()
  after_each(Wire.close_all)

  local function open(addresses)
    local peer, address = Wire.open("b", addresses, { plain = true })
    peer:set("cat", { state = "calm" })
    return peer, address
  end

  local function join(peer, link)
    link:say(fixed("a", "hooting"))
    await_state(peer, "owl", "hooting")
    local options = { key = select(2, Circle.keys("b")) }
    local message = await(function() return tl.formats.decode("peer_signed", link:await_line(), options) end)
    assert.same({ "cat", "calm" }, { message.state.characterId, message.state.currentState })
  end

  it("is joined by it", function()
    local b, address = open()
    join(b, Wire.connect(address))
  end)

  it("dials it", function()
    local address, accept = Wire.listen()
    local b = open({ a = address })
    local link = accept()
    assert.matches('"from":"b"', link:await_line())
    join(b, link)
  end)

  it("takes no old, early or repeated message for proof", function()
    local from_before = fixed("a", "early")
    local b, address = open()
    local stranger, good = Wire.connect(address), fixed("a", "hooting")
    local function refuses(line, code)
      stranger:say(line)
      await_code(b, code)
    end
    refuses(from_before, "STALE")
    refuses(fixed("a", "late", 30), "FUTURE")
    Wire.connect(address):say(good)
    await_state(b, "owl", "hooting")
    refuses(good, "REPLAYED")
    stranger:poll()
    assert.equal("", stranger.heard)
  end)
end)
