-- Runs the unit's command and the nginx configuration of docs/deployment.md. Other machines are addresses in 127/8.
local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local Nginx = require("spec.bindings.cli.support.nginx")
local Outsiders = require("spec.bindings.cli.support.outsiders")
local command = require("spec.support.command")
local http = require("socket.http")
local make_certificate = require("spec.support.net.certificate")
local pages = require("spec.docs.support.pages")
local shell = require("spec.support.shell")

-- So low that nobody gets in by being counted as the proxy.
local PER_ADDRESS = 2

local function sample(language)
  for _, found in ipairs(pages.samples("docs/deployment.md")) do
    if found.language == language then return found.text end
  end
end

local function start_host(folder)
  shell.output(("mkdir '%s/web'"):format(folder.path))
  folder:write("web/index.html", "<p>hi")
  folder:write("game.lua", 'return { schema = { player = { position = "position" } } }')
  folder:write("policy.lua", "return {}")
  local line = sample("ini"):gsub("\\\n", ""):match("ExecStart=/usr/bin/tidelock ([^\n]+)")
  line = line:gsub("/srv/game", folder.path):gsub("/var/lib/game", folder.path):gsub("[%d.]+:%d+", "127.0.0.1:0")
  local arguments = {}
  for word in (line .. " --inspect --tick-rate 10 --seconds 120 --max-per-address " .. PER_ADDRESS):gmatch("%S+") do
    arguments[#arguments + 1] = word
  end
  local host = command.start(arguments)
  host.udp = assert(host:read_line()):match("%S+$")
  host.tcp = host:read_line():match("%S+$")
  host.web = host:read_line():match("//(.*)/")
  host.inspector, host.token = host:read_line():match("//(.*)/%?token=(%x+)")
  return host
end

describe("the deployment page under nginx", function()
  local folder, certificate, host, nginx, net, outsiders
  local site, stream, bare_web, bare_inspector
  setup(function()
    folder = Folder.new()
    host = start_host(folder)
    local key
    certificate, key = make_certificate(folder, "tls", "IP:127.0.0.1")
    site, stream, bare_web, bare_inspector = Nginx.free_addresses(4)
    local bare = ("server { listen %s; location / { proxy_pass http://%s; } }\n"):rep(2)
    nginx = Nginx.start(
      folder,
      sample("nginx")
        :gsub("listen %[::%][^;]*;", "")
        :gsub("listen (%d+)", { ["443"] = "listen " .. site, ["4443"] = "listen " .. stream })
        :gsub("127%.0%.0%.1:(%d+)", { ["8080"] = host.web, ["4001"] = host.tcp })
        :gsub(
          "/etc/letsencrypt/live/play%.example/([%w.]+)",
          { ["fullchain.pem"] = certificate, ["privkey.pem"] = key }
        )
        :gsub("\nhttp {", "%0" .. bare:format(bare_web, host.web, bare_inspector, host.inspector)),
      site
    )
  end)
  teardown(function()
    if nginx then nginx:stop() end
    if host then host:finish("TERM") end
    folder:remove()
  end)
  before_each(function()
    net, outsiders = Loopback.new(), Outsiders.new()
    net.key, net.address, net.relay = folder:read("tidelock.key"), host.udp, net:keep(outsiders)
  end)
  after_each(function() net:close() end)

  local function route(source, transport)
    local address = outsiders:route(source, transport == "tcp" and stream or site)
    return { transport = transport or "websocket", address = address, tls = true, trusted = certificate }
  end

  local function join(source, transport) return net:join(nil, route(source, transport)) end

  it("lets in more than 64 players from different addresses", function()
    local players = {}
    for number = 1, 70 do
      players[number] = (number % 10 == 0 and net.join or net.dial)(net, nil, route("127.0.1." .. number))
    end
    for _, player in ipairs(players) do
      net:await("an answer", function() return player:stats().connection ~= "connecting" end)
      assert.equal("connected", player:stats().connection)
    end
  end)

  it("lets in TCP players, who all come from the proxy's address", function()
    for number = 1, PER_ADDRESS + 2 do
      join("127.0.2." .. number, "tcp")
    end
  end)

  it("takes the site's own origin, and no other", function()
    assert.equal(101, Outsiders.upgrade("127.0.3.1", site, "Origin: https://play.example"))
    assert.same({ 200, "<p>hi" }, { Outsiders.get("127.0.3.2", site, "/", "Origin: https://play.example") })
    local forged = "Origin: https://other.invalid\r\nX-Forwarded-Host: other.invalid"
    assert.equal(403, Outsiders.upgrade("127.0.3.3", site, forged))
    host:await('from 127%.0%.3%.3:%d+: a WebSocket from origin "https://other.invalid" is not allowed')
  end)

  it("gives no token, nor does a bare proxy_pass", function()
    local status, body = Outsiders.get("127.0.4.1", site, "/token?name=admin")
    assert.equal(404, status)
    assert.matches("takes no guests", body)
    assert.equal(body, (http.request(("http://%s/token?name=admin"):format(bare_web))))
  end)

  it("counts a player at its real address, whatever it claims", function()
    for _ = 1, PER_ADDRESS do
      join("127.0.5.1")
    end
    for _, claim in ipairs({ "127.0.5.2", "127.0.0.1", "127.0.5.2, 127.0.0.1", "unknown" }) do
      assert.equal(429, Outsiders.upgrade("127.0.5.1", site, "X-Forwarded-For: " .. claim))
    end
    host:await("from 127%.0%.5%.1:%d+: too many connections")
    assert.equal(101, Outsiders.upgrade("127.0.5.2", site, "X-Forwarded-For: 127.0.5.1"))
  end)

  it("does not open the inspector by a bare proxy_pass", function()
    for _, path in ipairs({ "/", "/index.html", "/metrics", "/metrics?token=" .. ("0"):rep(#host.token) }) do
      assert.equal(401, (select(2, http.request("http://" .. bare_inspector .. path))))
    end
  end)
end)
