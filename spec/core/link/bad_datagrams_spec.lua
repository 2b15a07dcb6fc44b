local Loopback = require("spec.support.net.loopback")
local Relay = require("spec.support.net.relay")
local compat = require("spec.support.compat")

local PAYLOAD, ROUNDS = 5, 10

local function is_payload(bytes) return bytes:byte() % 16 == PAYLOAD end

-- Each gives, for a sound datagram, the bad ones to send before it and after it.
local DAMAGE = {
  malformed = function(bytes)
    local rest = bytes:sub(2)
    return { "", bytes:sub(1, 17), "\x1f" .. rest, "\x95" .. rest, "\0" .. rest, bytes .. ("x"):rep(1300) }, {}
  end,
  forged = function(bytes)
    local far_ahead = "\x85" .. ("\x7f"):rep(8) .. bytes:sub(3)
    local as_goodbye = string.char(bytes:byte() + 1) .. bytes:sub(2)
    return { bytes:sub(1, -2) .. string.char(compat.bxor(bytes:byte(-1), 1)), bytes .. "x", far_ahead, as_goodbye }, {}
  end,
  replayed = function(bytes) return {}, { bytes, bytes } end,
}

describe("bad datagrams", function()
  local net, relay, client, x

  local function walk(host)
    if x then x = x + 0.25 end
    if x then host:set(1, { position = { x, x * x % 7, 0 } }) end
  end

  local function expect_exact_end()
    x = nil
    net.host:set(1, { position = { -5, 4, 3 }, name = "done" })
    net:await("the last state", function()
      local state = client:get(1)
      return state and state.name == "done" and state.position[1] == -5
    end)
    assert.same(net.host:get(1), client:get(1))
    assert.same({ "connected", 0 }, { client:stats().connection, #net.left })
  end

  -- Surrounds some payloads of one direction with bad datagrams. Returns how many of those were sent.
  local function meddle(direction, damage)
    local forward, rounds, sent = relay[direction], 0, 0
    relay[direction] = function(self, bytes)
      if rounds == ROUNDS or not is_payload(bytes) then return forward(self, bytes) end
      local before, after = damage(bytes)
      rounds, sent = rounds + 1, sent + #before + #after
      for _, batch in ipairs({ before, { bytes }, after }) do
        for _, datagram in ipairs(batch) do
          forward(self, datagram)
        end
      end
    end
    net:await("the meddling", function() return rounds == ROUNDS end)
    return sent
  end

  local function host_counts()
    local stats = net.host:stats()
    return { malformed = stats.malformed, forged = stats.forged, replayed = stats.replayed }
  end

  before_each(function()
    net, x = Loopback.new(), nil
    relay = Relay.serve(net, { tick = walk })
  end)
  after_each(function() net:close() end)

  for _, kind in ipairs({ "malformed", "forged", "replayed" }) do
    it(("that are %s are counted and dropped at both ends"):format(kind), function()
      client, x = net:join(), 0
      net:pass_ticks(3)
      local expected = host_counts()
      expected[kind] = expected[kind] + meddle("up", DAMAGE[kind])
      local dropped = client:stats().dropped + meddle("down", DAMAGE[kind])
      expect_exact_end()
      assert.same(expected, host_counts())
      assert.equal(dropped, client:stats().dropped)
    end)
  end

  it("that replay a whole connection admit nobody", function()
    local recorded = {}
    function relay:up(bytes)
      recorded[#recorded + 1] = bytes
      self:to_host(bytes)
    end
    net:join():close()
    net:await("the leave", function() return #net.left == 1 end)
    local before = host_counts().replayed
    for _, bytes in ipairs(recorded) do
      relay:to_host(bytes)
    end
    net:await("the refusals", function() return host_counts().replayed > before end)
    net:pass_ticks(3)
    assert.same({ 1, 0 }, { #net.joined, net.host:stats().clients })
  end)

  it("do not stop a handshake that loses the first of each kind and doubles the rest", function()
    for _, direction in ipairs({ "up", "down" }) do
      local forward, seen = relay[direction], {}
      relay[direction] = function(self, bytes)
        local kind = bytes:byte() % 16
        for _ = 1, seen[kind] and 2 or 0 do
          forward(self, bytes)
        end
        seen[kind] = true
      end
    end
    client = net:join()
    expect_exact_end()
    assert.equal(1, #net.joined)
  end)
end)
