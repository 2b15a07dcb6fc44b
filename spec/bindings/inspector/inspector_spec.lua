local Loopback = require("spec.support.net.loopback")
local Raw = require("spec.support.net.raw")
local Scene = require("spec.support.scene")
local writers = require("spec.support.writers")

local POLICY = [[return { tiers = { { name = "a\"b\\c<i>", within = 10, rate = 60 }, { name = "far", rate = 10 } } }]]

describe("the inspector's server", function()
  local scene, net, token
  before_each(function()
    scene, net = Scene.new({ policy = POLICY }), Loopback.new()
    net.bound, token = scene.host:inspect():match("^http://(127%.0%.0%.1:%d+)/%?token=(%x+)$")
  end)
  after_each(function()
    scene:close()
    net:close()
  end)

  local function status(line, headers) return (Raw.http(net, line, headers)) end

  local function upgrade(path, headers)
    headers = headers or {}
    headers.Connection, headers.Upgrade = "Upgrade", "websocket"
    headers["Sec-WebSocket-Version"], headers["Sec-WebSocket-Key"] = 13, "AAAAAAAAAAAAAAAAAAAAAA=="
    return status("GET " .. path, headers)
  end

  it("has a token of 128 bits, another for each host", function()
    local other = Scene.new({})
    local url = other.host:inspect({ address = "127.0.0.1:0" })
    other:close()
    assert.equal(32, #token)
    assert.are_not.equal(token, url:match("%x+$"))
  end)

  it("listens only on loopback, and only once", function()
    local other = Scene.new({})
    finally(function() other:close() end)
    for _, address in ipairs({ "0.0.0.0:0", "[::]:0" }) do
      assert.error_matches(function() other.host:inspect({ address = address }) end, "only on loopback")
    end
    assert.error_matches(function() other.host:inspect({ port = 1 }) end, 'unknown option "port"')
    assert.matches("in use", select(2, other.host:inspect({ address = net.bound })))
    assert.truthy(other.host:inspect())
    assert.error_matches(function() other.host:inspect() end, "on already")
  end)

  it("wants the whole token for the page, the metrics and the socket", function()
    local wrong = token:sub(1, -2) .. (token:sub(-1) == "0" and "1" or "0")
    for _, query in ipairs({
      "",
      "?token=",
      "?token=" .. wrong,
      "?token=" .. token:sub(1, -2),
      "?token=" .. token .. "0",
    }) do
      for _, path in ipairs({ "/", "/index.html", "/metrics" }) do
        assert.equal(401, status("GET " .. path .. query))
      end
      assert.equal(403, upgrade("/" .. query))
    end
    assert.equal(401, status("GET /metrics", { Authorization = "Bearer " .. wrong }))
    assert.equal(200, status("GET /metrics", { Authorization = "Bearer " .. token }))
    assert.equal(200, status("GET /metrics?token=" .. token))
    assert.equal(101, upgrade("/?token=" .. token))
  end)

  it("refuses another name, another site and a proxy, even with the token", function()
    for name, value in pairs({
      Host = "rebound.example",
      Origin = "http://other.example",
      ["X-Forwarded-For"] = "127.0.0.1",
    }) do
      assert.equal(403, status("GET /?token=" .. token, { [name] = value }))
      assert.equal(403, upgrade("/?token=" .. token, { [name] = value }))
    end
  end)

  it("is read-only, and lets its page load nothing from elsewhere", function()
    assert.equal(405, status("POST /?token=" .. token))
    assert.equal(404, status("GET /nothing?token=" .. token))
    local _, body, head = Raw.http(net, "GET /?token=" .. token)
    assert.matches("<title>Tidelock inspector", body)
    assert.matches("content-security-policy: default-src 'none'; script-src 'self';", head, 1, true)
    assert.matches("referrer-policy: no-referrer", head, 1, true)
  end)

  it("gives Prometheus the host's own counts, with labels escaped", function()
    local id = scene.host:spawn("unit", {})
    local client = scene:connect({ avatar = id, jitter = 0, loss = 0 })
    scene:run(1)
    client:set(id, { health = 5 })
    scene:run(2, function(time) scene.host:set(id, { position = { time, 0, 0 } }) end)
    local metrics, stats = {}, scene.host:stats()
    for line in select(2, Raw.http(net, "GET /metrics?token=" .. token)):gmatch("(.-)\n") do
      if not line:find("^# %u%u%u%u tidelock_[%l_]+ %S") then
        local series, value = line:match("^tidelock_(.+) ([%d.]+)$")
        assert.is_nil(metrics[assert(series, line)])
        metrics[series] = tonumber(value)
      end
    end
    assert.same({ 1, 1, stats.ticks, stats.wire_bytes, stats.tiers[1].state_bytes }, {
      metrics.entities,
      metrics.clients,
      metrics.ticks_total,
      metrics.wire_bytes_total,
      metrics['tier_state_bytes_total{tier="a\\"b\\\\c<i>"}'],
    })
    assert.equal(1, metrics[('refused_writes_total{code="%s"}'):format(writers.refusals(client)[1])])
    Scene.assert_between(0.09, 0.14, metrics.round_trip_mean_seconds, "the round trip")
  end)
end)
