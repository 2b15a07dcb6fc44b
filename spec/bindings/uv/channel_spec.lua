local binary = require("spec.support.compat").binary
local files = require("spec.support.files")
local shell = require("spec.support.shell")

local PROGRAM = shell.BUILD .. "/spec/channel_scenes"

local UPGRADE = "GET /any/path HTTP/1.1\r\nHost: h\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
  .. "Sec-WebSocket-Key: AAECAwQFBgcICQoLDA0ODw==\r\nSec-WebSocket-Version: 13\r\n\r\n"
local CONTINUATION, BINARY, CLOSE, PING, FINAL = 0, 2, 8, 9, 0x80
local REFUSED = "UNREACHABLE(cannot connect: connection refused)"
local TLS = " cert=@here.pem key=@here.key trusted=@here.pem"

local folder

-- Returns what the host saw and what the guest saw, or the error. Anything on stderr spoils both.
local function play(arguments)
  local output =
    shell.output(("http_proxy=127.0.0.1:1 '%s' %s 2>&1"):format(PROGRAM, (arguments:gsub("@", folder .. "/"))))
  if output:match("^error ") then return output end
  return output:match("^host ?([^\n]*)\nguest ?([^\n]*)\n$")
end

local function read_reply() return files.read(folder .. "/reply") end

-- Sends bytes from a bare socket. Returns what the host saw, and its reply.
local function send(bytes, arguments)
  files.write(folder .. "/sent", bytes)
  if bytes:sub(1, #UPGRADE) == UPGRADE and #bytes > #UPGRADE then arguments = arguments .. " upgrade=" .. #UPGRADE end
  local host = play("raw reply=@reply <@sent " .. arguments)
  return host, read_reply()
end

-- Sends the same bytes again, through OpenSSL's own client.
local function resend_securely()
  local client = "openssl s_client -quiet -CAfile @here.pem -connect 127.0.0.1:$PORT <@sent >@reply 2>/dev/null"
  local host = play(("serve ws 'command=%s; true'"):format(client) .. TLS)
  return host, read_reply()
end

local function flip(byte, bit) return byte % (2 * bit) < bit and byte + bit or byte - bit end

local function frame(first, payload)
  local size = #payload
  local masked = payload:gsub("()(.)", function(at, byte) return string.char(flip(byte:byte(), 2 ^ ((at - 1) % 4))) end)
  local length = size < 126 and string.char(0x80 + size) or binary.pack(">BI2", 0x80 + 126, size)
  return string.char(first) .. length .. "\1\2\4\8" .. masked
end

local function make_certificate(name, names)
  local command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=spec"
    .. " -keyout '%s/%s.key' -out '%s/%s.pem' -addext subjectAltName=%s 2>&1"
  shell.output(command:format(folder, name, folder, name, names))
end

local function has_ipv6() return not play("nobody bind=[::1]"):match("^error") end

describe("a channel", function()
  setup(function()
    folder = shell.output("mktemp -d"):match("[^\n]+")
    make_certificate("here", "DNS:localhost,IP:127.0.0.1,IP:::1")
    make_certificate("elsewhere", "DNS:elsewhere.invalid")
  end)

  teardown(function() shell.output(("rm -r '%s'"):format(folder)) end)

  local KINDS = { { "TCP", "" }, { "TLS", TLS }, { "WebSocket", " ws" }, { "secure WebSocket", " ws" .. TLS } }
  for _, case in ipairs(KINDS) do
    local kind = case[2]
    local is_websocket = kind:match("^ ws")

    describe("over " .. case[1], function()
      it("carries messages from empty to the limit, both ways", function()
        local seen = "opened '' #125 #126 #65535 #65536 #65537 #3145728 'abc'" .. (is_websocket and " pong" or "")
        assert.same({ seen, seen .. " backlog=1" }, { play("echo" .. kind) })
      end)

      it(
        "is dialled by name",
        function() assert.equal("opened 'a' 'b' LOST", (play("visit leave name=localhost" .. kind))) end
      )

      it("is dialled over IPv6", function()
        if not has_ipv6() then return pending("this machine has no IPv6 loopback") end
        assert.equal("opened 'a' 'b' LOST", (play("visit leave bind=[::1]" .. kind)))
      end)

      it("can be closed, with its server, from each hook", function()
        assert.same({ "opened", "opened #5000 'bye' LOST" }, { play("visit greet close_in=opened" .. kind) })
        assert.same({ "opened", "opened LOST" }, { play("visit decline" .. kind) })
        assert.same({ "opened 'a'", "opened 'bye' LOST" }, { play("visit close_in=message" .. kind) })
        assert.equal("opened 'a' 'b' LOST", (play("visit leave close_in=closed" .. kind)))
      end)

      if is_websocket then
        it("can be closed, with its server, from each of a WebSocket's own hooks", function()
          assert.same({ "opened 'a' 'b' pong", "opened 'bye' LOST" }, { play("visit close_in=pong" .. kind) })
          assert.matches("^UNREACHABLE", select(2, play("visit close_in=upgrade path=/forbidden" .. kind)))
          assert.matches("^refused%(.*%)$", (play("visit close_in=refused path=/forbidden" .. kind)))
        end)
      end

      it(
        "delivers a goodbye past unread input and late writes",
        function() assert.same({ "opened", "opened #40000 'bye' LOST" }, { play("goodbye" .. kind) }) end
      )

      it(
        "can be closed at each stage of connecting",
        function() assert.truthy(play("abandon name=localhost" .. kind)) end
      )

      it(
        "tells when the other end vanishes",
        function() assert.same({ "opened LOST", "opened LOST" }, { play("vanish" .. kind) }) end
      )

      it("shares a loop with a crowd", function()
        local _, guest = play("crowd" .. kind)
        for _, event in ipairs({ "opened", "'bye'", "LOST" }) do
          assert.equal(100, select(2, guest:gsub(event, "")))
        end
      end)

      it("says when nobody listens", function() assert.same({ "", REFUSED }, { play("nobody" .. kind) }) end)

      it("refuses a message one byte too large", function()
        local host = play("too_large" .. kind)
        assert.equal("opened #100 BROKE_LIMIT(a message of 101 bytes is too large: the limit is 100)", host)
      end)

      it("shows a stalled reader as backlog, then drops it", function()
        local host = play("stall" .. kind)
        assert.equal("opened backlog=1 BROKE_LIMIT(write timeout: it read nothing for 0.2 s)", host)
      end)

      it("drops the oldest handshake for a newcomer, and counts no settled one", function()
        local host = play("limit" .. kind)
        assert.equal("opened opened BROKE_LIMIT(too many handshakes at once: the limit is 2) opened opened", host)
      end)

      it("limits connections from one address, until one ends", function()
        local host = play("limit addresses" .. kind)
        assert.equal("opened opened refused(too many connections from this address: the limit is 2) opened", host)
      end)
    end)
  end

  for _, kind in ipairs({ "", " ws" }) do
    it("trusts only the right certificate" .. kind, function()
      local function seen_by_guest(arguments) return select(2, play("visit " .. arguments .. kind)) end
      local untrusted = "^UNTRUSTED%(the certificate is not trusted: "
      local elsewhere = "cert=@elsewhere.pem key=@elsewhere.key trusted=@elsewhere.pem"
      assert.matches(untrusted .. "self", seen_by_guest("cert=@here.pem key=@here.key"))
      assert.matches(untrusted .. "self", seen_by_guest("cert=@here.pem key=@here.key trusted=@elsewhere.pem"))
      assert.matches(untrusted .. "IP address mismatch", seen_by_guest(elsewhere))
      assert.matches(untrusted .. "[Hh]ostname mismatch", seen_by_guest(elsewhere .. " name=localhost"))
      assert.matches("^refused%(TLS failed: ", (send("GET / HTTP/1.1\r\n\r\n", TLS .. kind)))
    end)
  end

  it("names a file that it cannot use, and an address that it cannot read", function()
    assert.matches("absent.pem as a PEM certificate: no such file", play("visit cert=@absent.pem key=@here.key"))
    assert.matches("here.key as a PEM certificate", play("visit cert=@here.key key=@here.key"))
    assert.matches("elsewhere.key as the certificate's", play("visit cert=@here.pem key=@elsewhere.key"))
    assert.matches(
      "here.key as PEM certificates to trust",
      play("visit cert=@here.pem key=@here.key trusted=@here.key")
    )
    assert.matches("both a certificate and a private key", play("visit cert=@here.pem"))
    for _, bad in ipairs({ "name=", "name=::1", "path=/on/tcp", "ws 'path=/a b'", "path=99999" }) do
      assert.matches("is not of the form", play("visit " .. bad))
    end
  end)

  it("takes an IPv4 address in IPv6 form for IPv4", function()
    if not has_ipv6() then return pending("this machine has no IPv6 loopback") end
    assert.equal(100, select(2, play("crowd bind=[::ffff:127.0.0.1] name=127.0.0.1"):gsub("opened", "")))
  end)

  it(
    "says once that it is out of descriptors, and waits without spinning",
    function() assert.equal("starved(the process may have only 64 open files) spun=0 opened", (play("exhausted"))) end
  )

  it("uses any descriptor and little memory, however high the limit on open files", function()
    for _, limit in ipairs({ 9999999, 1073741816 }) do
      local host = play("vast leave ws limit=" .. limit)
      if host == "too few" then return pending("the hard limit on open files is under 2,700") end
      assert.equal("opened 'a' 'b' LOST swollen=0", host)
    end
  end)

  it("takes messages split at every byte, or run together", function()
    local long = ("abcdefghijklmnopqrstuvw"):rep(9)
    local tcp = binary.pack("<s4s4s4s4", "one", "", long, "abcdef")
    local websocket = UPGRADE
      .. frame(FINAL + BINARY, "one")
      .. frame(FINAL + BINARY, "")
      .. frame(FINAL + BINARY, long)
      .. frame(BINARY, "ab")
      .. frame(FINAL + PING, "hi")
      .. frame(CONTINUATION, "cdef")
      .. frame(FINAL + CONTINUATION, "")
    for _, step in ipairs({ 1, 7, 10000 }) do
      assert.equal("opened 'one' '' #207 'abcdef'", (send(tcp, "messages=4 step=" .. step)))
      local host, reply = send(websocket .. frame(FINAL + CLOSE, "\3\232"), "ws step=" .. step)
      assert.equal("opened 'one' '' #207 'abcdef' LOST", host)
      assert.matches("^HTTP/1.1 101 ", reply)
      assert.matches("\138\2hi\136\2\3\232$", reply)
    end
  end)

  it("takes frames that come with the upgrade, and has its last words heard under TLS", function()
    files.write(folder .. "/sent", UPGRADE .. frame(FINAL + BINARY, "one") .. "\130\1x")
    local host, reply = resend_securely()
    assert.equal("opened 'one' BROKE_LIMIT(a WebSocket frame that is not masked)", host)
    assert.matches("\r\n\r\n\136.\3\234a WebSocket frame that is not masked$", reply)
  end)

  it("refuses a claim of 4 GiB from its length alone", function()
    local refusal = "opened BROKE_LIMIT(a message of %d bytes is too large: the limit is 3145728)"
    assert.equal(refusal:format(0xffffffff), (send("\255\255\255\255", "")))
    assert.equal(refusal:format(0x100000000), (send(UPGRADE .. binary.pack(">BBI8", 0x82, 0xff, 0x100000000), "ws")))
    local fragments = frame(BINARY, "ab") .. binary.pack(">BBI8", FINAL, 0xff, 3145727)
    assert.equal(refusal:format(3145729), (send(UPGRADE .. fragments, "ws")))
  end)

  it("drops a sender of one byte at a time", function()
    local slowly, filler = "timeout=0.3 step=1 pause=0.01", ("a"):rep(5000)
    local late = "read timeout: %s took more than 0.3 s"
    local message = ("opened BROKE_LIMIT(%s)"):format(late:format("a message"))
    local handshake = ("refused(%s)"):format(late:format("the handshake"))
    assert.equal(message, (send(binary.pack("<s4", filler), slowly)))
    assert.equal(message, (send(UPGRADE .. frame(FINAL + BINARY, filler), slowly .. " ws")))
    assert.equal(handshake, (send(UPGRADE, slowly .. " ws")))
    assert.equal(handshake, (send("\22\3\1\16\0" .. filler, slowly .. TLS)))
  end)

  it("drops a sender of nonsense", function()
    assert.equal("opened BROKE_LIMIT(a malformed WebSocket frame)", (send(UPGRADE .. frame(FINAL + 3, "x"), "ws")))
    assert.equal("refused(a malformed HTTP request)", (send("\1\2 nonsense\r\n\r\n", "ws")))
    assert.equal("refused(a malformed HTTP request)", (send("GET /" .. ("a"):rep(50000), "ws")))
  end)

  it("drops a sender of nonsense under TLS", function()
    send("\1\2 nonsense\r\n\r\n", "ws")
    assert.equal("refused(a malformed HTTP request)", (resend_securely()))
  end)

  it("refuses an upgrade that is not allowed, and tells both ends why", function()
    local request = UPGRADE:gsub("/any/path", "/forbidden"):gsub("Host:", "Origin: http://a\27b\r\n%0")
    assert.equal('refused(a WebSocket from origin "http://a?b" is not allowed)', (send(request, "ws")))
    local _, guest = play("visit ws path=/forbidden")
    assert.equal("UNREACHABLE(the WebSocket upgrade was answered with HTTP status 403)", guest)
  end)

  describe("server of HTTP", function()
    local HEAD = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n"
      .. "X-Good: c\r\n\r\n"

    it("reads a request, and sends no header with a control character", function()
      local request = "GET /a%20b?x=1&&y=%26 HTTP/1.1\r\nHost: h\r\nOrigin: o\r\n"
        .. "Authorization: a\r\nX-Forwarded-For: f\r\n\r\n"
      for _, step in ipairs({ 1, 1000 }) do
        assert.same(
          { "GET /a b <x=1> <y=&> [h|o|a|1]", HEAD:format(3) .. "abc" },
          { send(request, "ws step=" .. step) }
        )
      end
    end)

    it("answers each method once, whatever follows", function()
      local function ask(method, rest) return { send(method .. " / HTTP/1.1\r\n" .. rest, "ws") } end
      local answer = HEAD:format(3) .. "abc"
      assert.same({ "HEAD / [|||0]", HEAD:format(3) }, ask("HEAD", "\r\n"))
      assert.same({ "OPTIONS / [|||0]", answer }, ask("OPTIONS", "\r\n"))
      assert.same({ "POST / [|||0]", answer }, ask("POST", "\r\n"))
      assert.same({ "POST / [|||0]", answer }, ask("POST", "Content-Length: 0\r\n\r\n"))
      assert.same({ "POST / [|||0]", answer }, ask("POST", "Content-Length: 500000\r\n\r\n" .. ("a"):rep(500000)))
      assert.same({ "GET / [|||0]", answer }, ask("GET", "\r\nGET /second HTTP/1.1\r\n\r\n"))
      assert.same({ "GET / [|||0]", answer }, ask("GET", "Connection: Upgrade\r\nUpgrade: h2c\r\n\r\n"))
    end)

    it("sends a large body", function()
      local size = 3145728
      local _, reply = send("GET /big HTTP/1.1\r\n\r\n", "ws")
      local answer = HEAD:format(size) .. ("abcdefghijklmnopqrstuvw"):rep(math.ceil(size / 23)):sub(1, size)
      assert.is_true(reply == answer)
      local host, secure_reply = resend_securely()
      assert.equal("GET /big [|||0]", host)
      assert.is_true(secure_reply == answer)
    end)

    it(
      "can be closed by a request",
      function() assert.equal("GET / [|||0]", (send("GET / HTTP/1.1\r\n\r\n", "ws close_in=request"))) end
    )
  end)
end)
