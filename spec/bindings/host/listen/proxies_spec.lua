local Loopback = require("spec.support.net.loopback")
local Raw = require("spec.support.net.raw")

local PROXY, STRANGER = "127.0.0.8", "127.0.0.9"

describe("a stream listener", function()
  local net
  before_each(function() net = Loopback.new() end)
  after_each(function() net:close() end)

  local function serve(options)
    options.transport = options.transport or "websocket"
    return net:serve(nil, options)
  end

  -- Returns the status, or nothing if there is no answer, and the connection, which stays open.
  local function upgrade(source, ...)
    local raw = Raw.dial(net, source)
    raw:upgrade(...)
    return tonumber(raw.received:match("^%S+ (%d+)")), raw
  end

  local function status(...) return (upgrade(...)) end

  describe("off loopback", function()
    for _, transport in ipairs({ "tcp", "websocket" }) do
      it(("refuses plain %s, unless a proxy adds TLS"):format(transport), function()
        serve({ transport = transport })
        local options = { transport = transport, key = net.key }
        for _, address in ipairs({ "[::]:0", "0.0.0.0:0" }) do
          options.address = address
          assert.error_matches(function() assert(net.host:listen(options)) end, "unencrypted.*certificate.*tls_proxy")
        end
        options.tls_proxy = true
        net:join(nil, { address = "127.0.0.1:" .. assert(net.host:listen(options)):match("%d+$") })
      end)
    end
  end)

  describe("with trusted proxies", function()
    -- The log names whoever is refused.
    local function client_of(source, ...)
      net.logged = {}
      assert.equal(403, status(source, "Origin: null", ...))
      return net:find_log("origin"):match("from (%S+):%d+: ")
    end

    it("takes the rightmost address that is not one of them", function()
      serve({ trusted_proxies = { PROXY, "10.0.0.0/9, 2001:db8:1::/48" } })
      for header, client in pairs({
        ["192.0.2.1"] = "192.0.2.1",
        ["192.0.2.7, 192.0.2.1"] = "192.0.2.1",
        ["192.0.2.7,192.0.2.1 ,\t10.127.255.255, 2001:db8:1:ffff::1"] = "192.0.2.1",
        ["192.0.2.7, 10.128.0.0"] = "10.128.0.0",
        ["192.0.2.7, 2001:db8:2::1"] = "[2001:db8:2::1]",
        ["192.0.2.7, [2001:db8:2::1]"] = "[2001:db8:2::1]",
        ["192.0.2.7, [2001:db8:2::1]:80"] = "[2001:db8:2::1]",
        ["192.0.2.7, 192.0.2.1:80"] = "192.0.2.1",
        ["::ffff:192.0.2.1, ::ffff:10.0.0.1"] = "192.0.2.1",
        ["10.0.0.2, 10.0.0.1"] = "10.0.0.2",
        ["192.0.2.7, unknown"] = PROXY,
        ["192.0.2.7, " .. ("1"):rep(100)] = PROXY,
        [("192.0.2.7, "):rep(1000) .. "192.0.2.1"] = "192.0.2.1",
      }) do
        assert.equal(client, client_of(PROXY, "X-Forwarded-For: " .. header), header)
      end
      assert.equal("192.0.2.1", client_of(PROXY, "X-Forwarded-For: 192.0.2.7", "x-forwarded-for: 192.0.2.1"))
      assert.equal(PROXY, client_of(PROXY))
    end)

    it("believes nobody else's headers", function()
      serve({ trusted_proxies = { PROXY } })
      assert.equal(STRANGER, client_of(STRANGER, "X-Forwarded-For: 192.0.2.1, " .. PROXY))
      assert.equal(403, status(STRANGER, "Origin: https://play.invalid", "X-Forwarded-Host: play.invalid"))
      assert.truthy(net:find_log("play.invalid.*%-%-origins.*%-%-trusted%-proxies%)$"))
    end)

    it("knows the site's own origin by the forwarded host", function()
      serve({ trusted_proxies = { PROXY } })
      for _, case in ipairs({
        { 101, "https://play.invalid", "Play.invalid" },
        { 101, "https://play.invalid", "play.invalid:443" },
        { 101, "https://play.invalid:8443", "play.invalid:8443, middle" },
        { 403, "http://play.invalid", "play.invalid:443" },
        { 403, "https://play.invalid", "play.invalid:8443" },
        { 403, "https://play.invalid", "play.invalid.test" },
        { 403, "http://inner", "play.invalid" },
      }) do
        assert.equal(case[1], status(PROXY, "Origin: " .. case[2], "X-Forwarded-Host: " .. case[3]), case[3])
      end
      assert.equal(101, status(PROXY, "Origin: http://inner"))
    end)

    it("limits each client by default, and not the proxy", function()
      serve({ trusted_proxies = { PROXY }, read_timeout = 60 })
      local first = select(2, upgrade(PROXY, "X-Forwarded-For: 2001:db8::ffff"))
      for number = 2, 64 do
        assert.equal(101, status(PROXY, "X-Forwarded-For: 2001:db8::" .. number))
      end
      assert.equal(429, status(PROXY, "X-Forwarded-For: 2001:db8::1"))
      assert.matches("the limit is 64$", net:find_log("from %[2001:db8::1%]"))
      assert.equal(101, status(PROXY, "X-Forwarded-For: 2001:db8:0:1::1"))
      first:close()
      net:await("a free place", function() return status(PROXY, "X-Forwarded-For: 2001:db8::1") == 101 end)
    end)

    it("gives a client's plain requests a limit of their own, with room for HTTP/2", function()
      serve({ trusted_proxies = { "127.0.0.1" }, max_per_address = 1, guests = "any", read_timeout = 60 })
      local function fetch(client) return (Raw.http(net, "GET /token", { ["X-Forwarded-For"] = client })) end
      net.pause = 0
      for _ = 1, 256 do
        assert.equal(200, fetch("192.0.2.1"))
      end
      assert.same({ 429, 200 }, { fetch("192.0.2.1"), fetch("192.0.2.2") })
      assert.equal(101, status("127.0.0.1", "X-Forwarded-For: 192.0.2.1"))
    end)

    it("tells admit who the client is", function()
      local addresses = {}
      net:serve({ admit = function(_, client) table.insert(addresses, client.address) end })
      local mapping = { kinds = { player = { position = "position" } } }
      net.bound = assert(
        net.host:listen({ dialect = "actor", mapping = mapping, address = "127.0.0.1:0", trusted_proxies = { PROXY } })
      )
      local hello = '{"type":"client:ready","clientId":"ada","clientVersion":"1"}'
      select(2, upgrade(PROXY, "X-Forwarded-For: 192.0.2.1:5")):send_text(hello)
      net:await("admit", function() return addresses[1] end)
      assert.same({ "192.0.2.1:5" }, addresses)
    end)

    it("refuses a list that it cannot read", function()
      for _, entry in ipairs({
        "proxy.invalid",
        "10.0.0.0/33",
        "::/129",
        "10.0.0.0/",
        "10.0.0.0/-8",
        "10.0.0.1:80",
        "*",
      }) do
        assert.error_matches(function() serve({ trusted_proxies = { entry } }) end, entry .. '" is not of', 1, true)
      end
      assert.error_matches(function() serve({ trusted_proxies = { "10.0.0.5/8" } }) end, "not the first address")
      assert.error_matches(function() serve({ trusted_proxies = PROXY }) end, "expected a list")
      assert.error_matches(function() serve({ trusted_proxies = { PROXY }, transport = "udp" }) end, "are for the tcp")
    end)
  end)

  it("names trusted_proxies when what looks like a proxy meets the limit", function()
    serve({ max_per_address = 1, read_timeout = 60 })
    assert.same({ 101, 101 }, { status(PROXY, "X-Forwarded-For: 192.0.2.1"), status(STRANGER) })
    assert.is_nil(status(PROXY, "X-Forwarded-For: 192.0.2.2") or status(STRANGER))
    assert.matches("the limit is 1; .*trusted_proxies", net:find_log("from " .. PROXY))
    assert.matches("the limit is 1$", net:find_log("from " .. STRANGER))
  end)
end)
