local Client = require("spec.bindings.dialects.support.component_client")
local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local Raw = require("spec.support.net.raw")
local make_certificate = require("spec.support.net.certificate")
local shell = require("spec.support.shell")
local socket = require("socket")

-- The bucket holds one segment, so that each arrives well after the last.
local SLOW_LINK = "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up mtu 1500 && "
  .. "tc qdisc add dev lo root tbf rate 2mbit burst 1600 limit 100000"

describe("a component client that takes each message with one read", function()
  local net
  before_each(function() net = Loopback.new() end)
  after_each(function() net:close() end)

  local function listen(options)
    local host = net:serve({ admit = function() return true end })
    options.dialect, options.address = "component", "127.0.0.1:0"
    options.mapping = { kinds = { player = { position = "position", ["data.name"] = "name" } } }
    net.bound = assert(host:listen(options))
    return host
  end

  it("keeps its place on a slow link with an MTU of 1,500", function()
    local function isolated(code) return "unshare -rn sh -c " .. shell.quote(code) .. " 2>&1" end
    if not shell.succeeds(isolated(SLOW_LINK)) then return pending("a network namespace cannot be made and shaped") end
    local program = ("%s && LUA_CPATH=%s timeout 60 %s spec/bindings/dialects/support/slow_link.lua"):format(
      SLOW_LINK,
      shell.quote(package.cpath),
      shell.LUA
    )
    assert.equal("600 entities\n", shell.output(isolated(program)))
  end)

  it("has a TLS record for each", function()
    local folder = Folder.new()
    finally(function() folder:remove() end)
    local certificate, key = make_certificate(folder, "here", "IP:127.0.0.1")
    local host = listen({ certificate = certificate, private_key = key })
    for _ = 1, 99 do
      host:spawn("player", { name = ("x"):rep(4000) })
    end
    local program = [[
      const socket = require("tls").connect(%s, "127.0.0.1", { ca: require("fs").readFileSync("%s") });
      let whole = 0;
      socket.on("data", (record) => {
        if (record.length !== 4 + record.readUInt32LE() || ++whole === 100) console.log(whole), process.exit();
      });]]
    local job = shell.start("timeout 20 node -e " .. shell.quote(program:format(net.bound:match("%d+$"), certificate)))
    net:await("the leave", function() return net.left[1] end)
    assert.equal("100\n", (job:finish()))
  end)

  for size, is_warned_of in pairs({ [1143] = false, [1144] = true }) do
    it(("is sent a component of %d bytes, with a warning if that passes a segment"):format(size), function()
      local id = listen({}):spawn("player", { name = ("x"):rep(size) })
      local tcp, client = Raw.dial(net).tcp, Client.new(socket.gettime)
      net:await("the component", function()
        client:read(tcp)
        client:frame()
        return client.entities[id] and client.entities[id].name
      end)
      net:pass_ticks(2)
      assert.equal(size, #client.entities[id].name)
      assert.equal(is_warned_of, net:find_log('"data.name" is too large .* 1176 bytes') ~= nil)
    end)
  end

  it("is dropped when it stops reading", function()
    local host = listen({ write_timeout = 0.6 })
    for _ = 1, 3000 do
      host:spawn("player", { name = ("x"):rep(1000) })
    end
    Raw.dial(net)
    net:await("the log", function() return net:find_log("has not read its messages within write_timeout") end)
  end)
end)
