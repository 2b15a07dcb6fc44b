local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local Raw = require("spec.support.net.raw")
local shell = require("spec.support.shell")

describe("a WebSocket listener's HTTP side", function()
  local net, folder
  before_each(function()
    net, folder = Loopback.new(), Folder.new()
  end)
  after_each(function()
    net:close()
    folder:remove()
  end)

  local function serve(options)
    options.transport = "websocket"
    return net:serve(nil, options)
  end

  local function status(line, headers) return (Raw.http(net, line, headers)) end

  local function upgrade(origin)
    return status("GET /", {
      Origin = origin,
      Connection = "Upgrade",
      Upgrade = "websocket",
      ["Sec-WebSocket-Version"] = 13,
      ["Sec-WebSocket-Key"] = "AAAAAAAAAAAAAAAAAAAAAA==",
    })
  end

  it("gives no token unless asked to, and says why", function()
    serve({ origins = { "https://a.invalid" } })
    local code, cause, head = Raw.http(net, "POST /token", { Origin = "https://a.invalid" })
    assert.equal(404, code)
    assert.matches("takes no guests.*%-%-guests", cause)
    assert.matches("allow-origin: https://a.invalid", head, 1, true)
  end)

  it("gives guests tokens, with the name that they ask for", function()
    serve({ guests = "any" })
    net:join((select(2, Raw.http(net, "POST /token"))))
    net:join((select(2, Raw.http(net, "GET /token?x=1&name=Zo%C3%AB%20%26%20%3Cb%3E"))))
    assert.same({ "guest 1", "Zoë & <b>" }, { net.joined[1].identity, net.joined[2].identity })
    assert.equal("guest", net.joined[2].role)
    local code, cause = Raw.http(net, "GET /token?name=" .. ("x"):rep(128))
    assert.same({ 400, "identity has 128 bytes, over the limit of 127" }, { code, cause })
  end)

  it("does not offer to guess who is local", function()
    assert.error_matches(function() serve({ guests = "local" }) end, 'leave it out for none, or use "any"')
  end)

  it("gives anyone a token if asked to", function()
    serve({ guests = "any" })
    assert.equal(200, status("GET /token", { Host = "play.invalid", ["X-Forwarded-For"] = "192.0.2.1" }))
  end)

  it("lets in pages of its own origin and of those listed, and no others", function()
    serve({ guests = "any", origins = { "https://a.invalid/", "https://b.invalid" } })
    for _, origin in ipairs({ "http://" .. net.bound, "https://a.invalid", "https://b.invalid" }) do
      assert.equal(101, upgrade(origin))
      assert.matches("allow-origin: " .. origin, select(3, Raw.http(net, "POST /token", { Origin = origin })), 1, true)
    end
    for _, origin in ipairs({ "https://a.invalid.test", "http://a.invalid", "https://a.inv", "null" }) do
      assert.are_not.equal(101, upgrade(origin))
      assert.equal(403, status("POST /token", { Origin = origin }))
    end
    assert.truthy(net:find_log("origin"))
  end)

  it("serves a folder, and nothing hidden or outside it", function()
    shell.output(("mkdir '%s/web'"):format(folder.path))
    folder:write("web/index.html", "<p>hi")
    folder:write("web/empty.js", "")
    folder:write("web/.secret", "s")
    folder:write("host.key", "k")
    serve({ files = folder.path .. "/web" })
    local code, body, head = Raw.http(net, "GET /")
    assert.same({ 200, "<p>hi" }, { code, body })
    assert.matches("content-type: text/html", head, 1, true)
    assert.equal(200, status("GET /empty.js"))
    for _, path in ipairs({ "/../host.key", "/%2e%2e/host.key", "/..%2fhost.key", "/.secret", "/none" }) do
      assert.are_not.equal(200, status("GET " .. path))
    end
  end)
end)
