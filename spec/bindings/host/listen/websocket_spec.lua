local Loopback = require("spec.support.net.loopback")
local Raw = require("spec.support.net.raw")
local binary = require("spec.support.compat").binary

local CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG, RESERVED, FINAL = 0, 1, 2, 8, 9, 10, 0x40, 0x80

-- With a mask of zeros.
local function frame(first, payload)
  local length = #payload < 126 and string.char(0x80 + #payload) or binary.pack(">BI8", 0xff, #payload)
  return string.char(first) .. length .. "\0\0\0\0" .. payload
end

local function closing(code, reason) return frame(FINAL + CLOSE, binary.pack(">I2", code) .. (reason or "")) end

-- The payloads of the control frames with that opcode.
local function payloads(bytes, opcode)
  local found, at = {}, 1
  while at < #bytes do
    local first, size = bytes:byte(at, at + 1)
    at = at + 2
    if size == 126 then
      size, at = binary.unpack(">I2", bytes, at)
    end
    if first == FINAL + opcode then table.insert(found, bytes:sub(at, at + size - 1)) end
    at = at + size
  end
  return found
end

-- Each opens its listener, and gives the path to ask for and its kind of message.
local LISTENERS = {
  native = function() return "/", BINARY end,
  actor = function(net)
    local mapping = { kinds = { player = { position = "position" } } }
    net.bound = assert(net.host:listen({ dialect = "actor", address = "127.0.0.1:0", mapping = mapping }))
    return "/", TEXT
  end,
  inspector = function(net)
    local path
    net.bound, path = assert(net.host:inspect()):match("//([^/]+)(.*)")
    return path, BINARY
  end,
}

for name, open in pairs(LISTENERS) do
  describe(("the %s listener's WebSocket"):format(name), function()
    local net, path, kind
    before_each(function()
      net = Loopback.new()
      net:serve({ admit = function() return true end }, { transport = "websocket" })
      path, kind = open(net)
    end)
    after_each(function() net:close() end)

    local function upgrade(changes)
      local headers = { Upgrade = "websocket", Connection = "keep-alive, Upgrade" }
      headers["Sec-WebSocket-Key"], headers["Sec-WebSocket-Version"] = "dGhlIHNhbXBsZSBub25jZQ==", 13
      for header, value in pairs(changes or {}) do
        headers[header] = value or nil
      end
      return Raw.http(net, "GET " .. path, headers)
    end

    -- Sends all the bytes, which fails if the host resets the connection. Returns the close code, and all that came.
    local function close_code(bytes)
      assert.equal(101, upgrade())
      local raw, sent = net.opened[#net.opened], 0
      net:await("room to send", function()
        local last, failure, part = raw.tcp:send(bytes, sent + 1)
        sent = last or assert(failure == "timeout" and part, failure)
        return sent == #bytes
      end)
      local frames = raw:await_end():match("\r\n\r\n(.*)")
      raw:close()
      local closes = payloads(frames, CLOSE)
      assert.equal(1, #closes)
      return closes[1] ~= "" and binary.unpack(">I2", closes[1]), frames
    end

    it("closes with 1002 for a protocol error", function()
      for fault, bytes in pairs({
        unmasked = string.char(FINAL + kind, 2) .. "{}",
        ["unmasked ping"] = string.char(FINAL + PING, 0),
        ["reserved bit"] = frame(FINAL + RESERVED + kind, "{}"),
        ["reserved opcode"] = frame(FINAL + 3, ""),
        ["reserved control opcode"] = frame(FINAL + 11, ""),
        ["fragmented ping"] = frame(PING, ""),
        ["long ping"] = frame(FINAL + PING, ("a"):rep(126)),
        ["continuation of nothing"] = frame(FINAL + CONTINUATION, "a"),
        ["message within a message"] = frame(kind, "a") .. frame(FINAL + kind, "b"),
        ["length with its top bit"] = string.char(FINAL + kind, 0xff, 0x80) .. ("\0"):rep(11),
        ["half a close code"] = frame(FINAL + CLOSE, "\3"),
        ["close code that is never sent"] = closing(1005),
      }) do
        assert.equal(1002, close_code(bytes), fault)
      end
    end)

    it("closes with 1007 for text that is not UTF-8", function()
      for _, text in ipairs({ "\255", "\192\175", "\237\160\128", "\244\144\128\128", "cut \226\130" }) do
        assert.equal(1007, close_code(frame(FINAL + TEXT, text)))
      end
      assert.equal(1007, close_code(frame(TEXT, "\226") .. frame(FINAL + CONTINUATION, "a")))
      assert.equal(1007, close_code(closing(1000, "\255")))
    end)

    it("closes with 1009 for a large message, and lets its sender finish", function()
      assert.equal(1009, close_code(frame(FINAL + kind, ("a"):rep(8000000))))
      assert.equal(1009, close_code(frame(kind, "") .. frame(CONTINUATION, ("a"):rep(100)):rep(1000)))
    end)

    it(
      "closes with 1003 for the other kind of message, even one cut within a character",
      function()
        assert.equal(1003, close_code(frame(TEXT + BINARY - kind, "\226\130") .. frame(FINAL + CONTINUATION, "\172")))
      end
    )

    it("answers each ping, and a close with its code", function()
      local code, frames = close_code(frame(FINAL + PING, "a") .. frame(FINAL + PING, "") .. closing(4000, "bye"))
      assert.same({ 4000, { "a", "" } }, { code, payloads(frames, PONG) })
      assert.is_false((close_code(frame(FINAL + CLOSE, ""))))
    end)

    it("chooses no subprotocol but its own", function()
      local others = "graphql-ws, v2.chat+json, " .. ("a"):rep(300)
      local status, _, head = upgrade({ ["Sec-WebSocket-Protocol"] = others })
      assert.equal(101, status)
      assert.matches("sec-websocket-accept: s3pplmbitxaq9kygzzhzrbk+xoo=", head, 1, true)
      assert.is_nil(head:find("protocol:"))
      head = select(3, upgrade({ ["Sec-WebSocket-Protocol"] = others .. ", tidelock" }))
      assert.matches("sec-websocket-protocol: tidelock\r\n", head, 1, true)
    end)

    it("answers a request that it cannot grant", function()
      local status, _, head = upgrade({ ["Sec-WebSocket-Version"] = 8 })
      assert.equal(426, status)
      assert.matches("sec-websocket-version: 13", head, 1, true)
      assert.equal(400, upgrade({ ["Sec-WebSocket-Key"] = false }))
      assert.equal(400, upgrade({ ["Sec-WebSocket-Key"] = ("!"):rep(22) .. "==" }))
      assert.equal(400, upgrade({ ["Sec-WebSocket-Key"] = ("A"):rep(24) }))
      assert.equal(400, upgrade({ Connection = "close" }))
    end)
  end)
end

describe("a WebSocket that breaks the protocol after it has joined", function()
  it("leaves the handshakes that began meanwhile as they were", function()
    local net = Loopback.new()
    finally(function() net:close() end)
    net:serve(nil, { transport = "websocket", max_handshakes = 2, read_timeout = 60 })
    local function upgraded()
      local raw = Raw.dial(net)
      raw:upgrade()
      return raw
    end
    local player, waiting = upgraded(), upgraded()
    player:write(frame(FINAL + BINARY, Raw.greeting(net:token())))
    net:await("the join", function() return net.joined[1] end)
    player:write(frame(FINAL + RESERVED, ""))
    player:await_end()
    player:close()
    net:pass_ticks(3)

    -- Each newcomer past the limit pushes out the oldest.
    local second = upgraded()
    upgraded()
    waiting:await_end()
    upgraded()
    second:await_end()
  end)
end)
