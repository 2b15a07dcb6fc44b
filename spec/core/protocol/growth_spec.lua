local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local Raw = require("spec.support.net.raw")
local shell = require("spec.support.shell")
local socket = require("socket")

local VERSION = 3
local POLICY =
  [[return { tiers = { { name = "all", rate = 15, tolerance = { position = 0.05, angle = 6, vec3 = 0.1 } } } }]]
local TYPES = "bool int float angle vec2 vec3 quat position enum flags string bytes ref list map animation"
local FIELDS = "position float angle vec2 vec3 quat bool int enum flags string bytes ref list map animation"
local SOUND = "features: 0, 0\nfaults: 0\n"

describe("a later release", function()
  local folder, policy

  setup(function()
    folder = Folder.new()
    policy = folder:write("policy.lua", POLICY)
  end)

  teardown(function() folder:remove() end)

  -- The program's output is the same on each link and seed.
  local function expect(output, scene, numbers, seeds)
    for seed = 1, seeds or 1 do
      for _, link in ipairs({ "mobile", "tor" }) do
        local line = ("%s/spec/later_release %s %s %d %s "):format(shell.quote(shell.BUILD), scene, link, seed, policy)
        assert.equal(output, shell.output(line .. table.concat(numbers or {}, " ")), line)
      end
    end
  end

  local function output_with(fields)
    local lines = "event: %s secret last\nthe host heard note 7\nstate: %s last\n%s"
    return lines:format(fields, fields, fields:find(" int") and "" or "unit.int: unknown field\n") .. SOUND
  end

  it(
    "may offer features, and add options and audiences",
    function() expect(output_with(FIELDS), "hello", { VERSION, "18446744073709551615", 0, 0 }) end
  )

  it(
    "ends a client that lacks a feature that it requires",
    function() expect("the client was told MISSING_FEATURE\nfaults: 0\n", "hello", { VERSION, 6, 4, 0 }) end
  )

  it("of another version ends a client with WRONG_VERSION", function()
    for _, version in ipairs({ VERSION - 1, VERSION + 1 }) do
      expect("the client was told WRONG_VERSION\nfaults: 0\n", "hello", { version, 6, 4, 65535 })
    end
  end)

  local bit = 1
  for name in TYPES:gmatch("%S+") do
    local types = bit
    bit = 2 * bit
    if name ~= "position" then
      it(
        ("may add a type that is coded like %s, which states and events then lack"):format(name),
        function() expect(output_with((FIELDS:gsub(" " .. name, ""))), "hello", { VERSION, 0, 0, types }) end
      )
    end
  end

  it(
    "may add all of those at once",
    function() expect(output_with("position"), "hello", { VERSION, 0, 0, 65535 - 128 }, 5) end
  )

  it("may add to what a host says", function()
    local told = "the client was told %s\n"
    expect(told:rep(3):format("REFUSED", "RATE_LIMITED", "REFUSED") .. SOUND, "host", {}, 3)
  end)

  it("may add a type of record, which a client skips", function() expect(SOUND, "records", {}, 3) end)

  it("may add to what a client says, whose later requests still count", function()
    local told = "the client was told UNSUPPORTED\nthe client was told INVALID_OWNERSHIP\n"
    expect(("the host heard note 7\n"):rep(2) .. told .. SOUND, "client", {}, 3)
  end)
end)

describe("a stream message of a later release", function()
  local net

  before_each(function() net = Loopback.new() end)
  after_each(function() net:close() end)

  it("is skipped by a host, but counts toward max_rate", function()
    local host = net:serve(nil, { transport = "tcp", max_rate = 200 })
    local raw = Raw.dial(net)
    raw:send(Raw.greeting(net:token()) .. ("t"):rep(16) .. "more")
    net:await("the join", function() return net.joined[1] end)
    raw:send("\200 a later type")
    raw:send("\3pong and more")
    net:pass_ticks(5)
    assert.same({ 1, 0, 0 }, { host:stats().clients, host:stats().malformed, host:stats().dropped })
    raw:write(Raw.frame("\200"):rep(2000))
    net:await("the drop", function() return net:find_log("max_rate") end)
  end)

  it("is skipped by a client, which answers a longer ping", function()
    local server = net:keep(assert(socket.bind("127.0.0.1", 0)))
    local client = net:dial({ address = "127.0.0.1:" .. select(2, server:getsockname()) }, { transport = "tcp" })
    local raw = Raw.accept(net, server)
    net:await("the greeting", function() return raw:read() or #raw.received > 1000 end)
    for _, message in ipairs({ "\200 a later type", "\0 and more", "\200", "\2ping and more" }) do
      raw:send(message)
    end
    net:await("the pong", function() return raw:read() or raw.received:find(Raw.frame("\3ping"), 1, true) end)
    raw:send("\4\1 and more")
    assert.equal("SERVER_FULL", net:ending(client))
  end)
end)
