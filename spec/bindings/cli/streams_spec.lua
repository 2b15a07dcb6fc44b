local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local compat = require("spec.support.compat")
local http = require("socket.http")
local make_certificate = require("spec.support.net.certificate")
local socket = require("socket")
local tl = require("tidelock")

describe("tidelock serve with streams", function()
  local folder, key, host
  before_each(function()
    folder, host = Folder.new(), nil
    key = folder.path .. "/host.key"
  end)
  after_each(function()
    if host then assert.equal(0, host:finish("TERM").status) end
    folder:remove()
  end)

  local function serving(...) return { "serve", "--listen", "127.0.0.1:0", "--key", key, "--seconds", 60, ... } end

  it("takes bots on TCP and WebSocket under TLS", function()
    local certificate, secret = make_certificate(folder, "tls", "IP:127.0.0.1")
    local tls = { "--certificate", certificate, "--private-key", secret }
    host = command.start(serving("--crowd", 20, "--tcp", "127.0.0.1:0", "--web", "127.0.0.1:0", compat.unpack(tls)))
    assert.matches("^listening on ", host:read_line())
    local addresses = { tcp = host:read_line():match("^tcp on (.*)$") }
    addresses.websocket = host:read_line():match("^web on https://(.*)/$")
    for transport, address in pairs(addresses) do
      local route = { "--connect", address, "--transport", transport, "--tls", "--trusted", certificate }
      local figures =
        command.figures({ "bots", "--key", key, "--count", 3, "--seconds", 1, "--json", compat.unpack(route) })
      assert.same({ 3, 0 }, { figures.connected, figures.disconnects })
      assert.is_true(figures.state_bytes_per_client_second > 0)
    end
  end)

  for flag, status in pairs({ ["--grace=5"] = 404, ["--guests"] = 200 }) do
    it(("answers %d for a guest's token with %s"):format(status, flag), function()
      host = command.start(serving("--web", "127.0.0.1:0", flag))
      host:read_line()
      assert.equal(status, (select(2, http.request(host:read_line():match("http.*") .. "token"))))
    end)
  end

  it("gives its limits to every listener, in replay too", function()
    local game = [[return { schema = { dot = { position = "position" } }, admit = function() return true end,
      dialects = { actor = { kinds = { dot = { position = "position" } } } } }]]
    local any = "127.0.0.1:0"
    local limits = { "--max-message=2000", "--read-timeout=0.2" }
    host = command.start(serving(folder:write("game.lua", game), "--tcp", any, "--actor", any, compat.unpack(limits)))
    host:read_line()
    local tcp, actor = host:read_line():match("%d+$"), host:read_line():match("%d+$")
    local callers = { assert(socket.connect("127.0.0.1", actor)), assert(socket.connect("127.0.0.1", tcp)) }
    callers[2]:send("\209\7\0\0")
    host:await("a message of 2001 bytes is too large: the limit is 2000")
    host:await("the handshake took more than 0.2 s")
    for _, caller in ipairs(callers) do
      caller:close()
    end
    local help = command.output({ "replay", "--help" })
    for flag in command.output({ "serve", "--help" }):match("%-%-max%-handshakes.*"):gmatch("%-%-%S+") do
      assert.matches(flag, help, 1, true)
    end
  end)

  it("keeps a client's clock when the client's own thread pauses", function()
    host = command.start(serving("--crowd", 5, "--tcp", "127.0.0.1:0"))
    host:read_line()
    local token = tl.token({ key = folder:read("host.key"), address = host:read_line():match("%S+$") })
    local client = tl.connect({ token = token, transport = "tcp" })
    finally(function() client:close() end)
    local function least_offset(seconds)
      local least, last = math.huge, socket.gettime() + seconds
      while socket.gettime() < last do
        tl.run(0.005)
        least = math.min(least, socket.gettime() - client:stats().time - client:stats().delay)
      end
      return least
    end
    local before = least_offset(1)
    socket.sleep(0.45)
    assert.is_true(least_offset(0.03) - before < 0.03)
  end)

  it("names what is wrong with its options", function()
    key = folder:write("host.key", ("0"):rep(64))
    assert.equal("--guests needs --web", command.refusal(serving("--guests")))
    assert.matches("%-%-certificate.*%-%-tls%-proxy", command.refusal(serving("--web", "0.0.0.0:0")))
    assert.matches("^%-%-tls%-proxy needs a listener", command.refusal(serving("--tls-proxy")))
    assert.matches("is not a folder", command.refusal(serving("--web", "127.0.0.1:0", "--files", key)))
    assert.matches("both a certificate", command.refusal(serving("--tcp", "127.0.0.1:0", "--certificate", key)))
    assert.matches(
      "host.key",
      command.refusal(serving("--tcp", "127.0.0.1:0", "--certificate", key, "--private-key", key))
    )
    assert.matches("needs a game script", command.refusal(serving("--bots", 2)))
  end)
end)
