local Client = require("spec.dialects.support.component_client")
local Folder = require("spec.support.folder")
local Loopback = require("spec.link.support.loopback")
local Raw = require("spec.link.support.raw")
local make_certificate = require("spec.link.support.certificate")
local shell = require("spec.support.shell")
local socket = require("socket")

-- The bucket holds one segment, so that each arrives well after the last.
local SLOW_LINK = "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up mtu 1500 && "
  .. "tc qdisc add dev lo root tbf rate 2mbit burst 1600 limit 100000"

describe("a component client that takes each message with one read", function()
  local net
  before_each(function() net = Loopback.new() end)
  after_each(function() net:close() end)

  local function listen(options, max_update)
    local host = net:serve({ admit = function() return true end })
    options.dialect, options.address = "component", "127.0.0.1:0"
    options.mapping =
      { kinds = { player = { position = "position", ["data.name"] = "name" } }, max_update = max_update }
    net.bound = assert(host:listen(options))
    return host
  end

  it("keeps its place on a slow link with an MTU of 1,500", function()
    local function isolated(code) return "unshare -rn sh -c " .. shell.quote(code) .. " 2>&1" end
    if not shell.succeeds(isolated(SLOW_LINK)) then return pending("a network namespace cannot be made and shaped") end
    local program = ("%s && LUA_CPATH=%s timeout 60 %s spec/dialects/support/slow_link.lua"):format(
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

  for max_update, expected in pairs({ [false] = { 1143 }, [4096] = { 1143, 1144 } }) do
    it("is sent no more than fits in a segment" .. (max_update and ", unless the mapping says so" or ""), function()
      local host = listen({}, max_update or nil)
      local fits, over =
        host:spawn("player", { name = ("x"):rep(1143) }), host:spawn("player", { name = ("x"):rep(1144) })
      local tcp, client = Raw.dial(net).tcp, Client.new(socket.gettime)
      net:await("the entities", function()
        client:read(tcp)
        client:frame()
        return client.count == 3
      end)
      net:pass_ticks(2)
      assert.same(expected, { #client.entities[fits].name, client.entities[over].name and #client.entities[over].name })
      assert.equal(not max_update, net:find_log('"data.name" is not sent .* 1176 bytes') ~= nil)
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
