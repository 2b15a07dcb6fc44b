local Loopback = require("spec.support.net.loopback")
local Raw = require("spec.support.net.raw")
local binary = require("spec.support.compat").binary
local layouts = require("spec.bindings.dialects.support.layouts")
local socket = require("socket")

local MAPPING = { kinds = { player = { position = "position" } } }

describe("a dialect's listener", function()
  local net, asked
  before_each(function()
    net, asked = Loopback.new(), {}
  end)
  after_each(function() net:close() end)

  local function listen(dialect, admit, options)
    local host = net:serve({
      admit = function(_, client)
        table.insert(asked, client)
        return admit(client)
      end,
    })
    options = options or {}
    options.dialect, options.mapping, options.address = dialect, MAPPING, "127.0.0.1:0"
    net.bound = assert(host:listen(options))
    return host
  end

  local function open_udp()
    local udp = net:keep(assert(socket.udp4()))
    assert(udp:setpeername("127.0.0.1", net.bound:match("%d+$")))
    udp:settimeout(0)
    return udp
  end

  it("asks the game whom to admit, and as whom", function()
    local host = listen("component", function(client)
      client.identity, client.role = "ada", "moderator"
      return #asked == 2
    end)
    assert.equal("", Raw.dial(net):await_end())
    assert.truthy(net:find_log("did not admit"))
    local raw = Raw.dial(net)
    net:await("an update", function() return raw:read() or #raw.received > 0 end)
    assert.equal(1, layouts.state_update((binary.unpack("<s4", raw.received))).id)
    assert.same(
      { "component", "127.0.0.1:" .. select(2, raw.tcp:getsockname()) },
      { asked[2].dialect, asked[2].address }
    )
    assert.same({ 1, "ada", "moderator" }, { #net.joined, net.joined[1].identity, net.joined[1].role })
    raw:close()
    net:await("the leave", function() return host:stats().clients == 0 and #net.left == 1 end)
  end)

  it("drops a component client that announces more than 4,096 bytes", function()
    listen("component", function() return true end)
    local raw = Raw.dial(net)
    raw:write(binary.pack("<I4", 4097))
    raw:await_end()
    net:await("the log", function() return net:find_log("4097 bytes is too large") end)
  end)

  it("answers on UDP only a sound datagram that the game admits, until the sender falls silent", function()
    local host = listen("quantized", function() return #asked > 1 end, { read_timeout = 0.3 })
    local junk, refused, admitted = open_udp(), open_udp(), open_udp()
    junk:send("hello")
    refused:send(layouts.sync({ 0, 0, 0 }, 0, 0))
    net:await("the refusal", function() return #asked == 1 end)
    admitted:send(layouts.sync({ 0, 0, 0 }, 0, 0))
    net:await("an update", function() return admitted:receive() end)
    net:await("the leave", function() return #net.left == 1 end)
    assert.same({ 2, 1 }, { #asked, host:stats().malformed })
    assert.is_nil(junk:receive() or refused:receive())
  end)

  it("is refused without an admit function, or with a mapping that is wrong", function()
    local function refusal(host, dialect, mapping)
      return select(2, pcall(host.listen, host, { dialect = dialect, mapping = mapping, address = "127.0.0.1:0" }))
    end
    assert.matches("no credentials, so the game needs an admit function", refusal(net:serve(), "component", MAPPING))
    local host = net:serve({ admit = function() end })
    for cause, mapping in pairs({
      ['kind ship, "position": the game has no such kind'] = { kinds = { ship = { position = "position" } } },
      ["has no such field; there are position, velocity"] = { kinds = { player = { place = "position" } } },
      ['the kind has no field "place"'] = { kinds = { player = { position = "place" } } },
      ['it takes a vector, and "gold" is of type int'] = { kinds = { player = { position = "gold" } } },
      ["needs mapped fields"] = {},
      ['unknown option "player"'] = { player = { position = "position" } },
      ["queue must be at least 8"] = { kinds = MAPPING.kinds, queue = 7 },
      ["from 1 to 32767 steps"] = { kinds = MAPPING.kinds, step = 1 },
    }) do
      assert.matches(cause, refusal(host, "quantized", mapping), 1, true)
    end
  end)

  it("lets an attached client's send touch nothing, and lets it go when asked", function()
    local host, failure = net:serve(), nil
    local function send() failure = select(2, pcall(host.despawn, host, 1)) end
    local id = assert(host:attach({ dialect = "component", mapping = MAPPING, identity = "ada", send = send }))
    collectgarbage()
    net:await("a message", function() return failure end)
    assert.matches("cannot be used from an attached client's send", failure)
    assert.same({ nil, "a message of 4097 bytes is over the limit of 4096" }, { host:receive(id, ("x"):rep(4097)) })
    assert.is_true(host:detach(id))
    net:await("the leave", function() return #net.left == 1 end)
    assert.same({ nil, "no client has id " .. id }, { host:receive(id, "") })
    assert.error_matches(function() host:detach(net:join().id) end, "was not attached")
  end)
end)
