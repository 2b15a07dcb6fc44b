local Bystander = require("spec.abuse.support.bystander")
local Loopback = require("spec.support.net.loopback")
local Raw = require("spec.support.net.raw")
local Stranger = require("spec.abuse.support.stranger")
local shell = require("spec.support.shell")
local tl = require("tidelock")

local BURST, FLOOD = 50, 5000

local function output_of(program) return shell.output(shell.BUILD .. "/spec/" .. program) end

describe("a UDP listener", function()
  local net, host, honest, honest_token
  local function serve(max_clients)
    local game = Bystander.crowd()
    game.max_clients = max_clients
    host = net:serve(game)
    honest_token = net:token()
    honest = net:join(honest_token)
  end
  before_each(function() net = Loopback.new() end)
  after_each(function() net:close() end)

  -- Sends what `make` gives from that many addresses, until the host has counted a flood under `counters`.
  local function flood(addresses, counters, make)
    local strangers = {}
    for index = 1, addresses do
      strangers[index] = Stranger.open(net)
    end
    Bystander.endure(net, honest, function()
      local stats, counted = host:stats(), 0
      for index = 1, BURST do
        strangers[index % addresses + 1]:send(make())
      end
      for _, counter in ipairs(counters) do
        counted = counted + stats[counter]
      end
      return counted >= FLOOD
    end)
    net:pass_ticks(3)
    assert.same({ 1, 1 }, { #net.joined, host:stats().clients })
    local replies = 0
    for _, stranger in ipairs(strangers) do
      replies = replies + stranger:read()
    end
    return replies
  end

  it("ignores a flood of junk of every type and length", function()
    serve()
    local noise = {}
    for index = 1, 2800 do
      noise[index] = string.char(math.random(0, 255))
    end
    noise = table.concat(noise)
    local function junk()
      local first = math.random(1400)
      return noise:sub(first, first + math.random(-1, 1399))
    end
    assert.equal(0, flood(BURST, { "malformed", "forged" }, junk))
  end)

  it("ignores a flood of requests made with another key", function()
    serve()
    local request = Raw.request(net:token({ key = tl.key() }))
    assert.equal(0, flood(BURST, { "forged" }, function() return request end))
  end)

  it("ignores a player's request replayed from other addresses, and keeps the player", function()
    serve()
    local request = Raw.request(honest_token)
    assert.equal(0, flood(BURST, { "replayed" }, function() return request end))
  end)

  for name, case in pairs({
    ["a fresh token"] = {},
    ["an expired token"] = { expires_in = 1 },
    ["a full host"] = { max_clients = 1 },
  }) do
    it("gives an unproven address one smaller reply to each request, with " .. name, function()
      serve(case.max_clients)
      local request, stranger = Raw.request(net:token({ expires_in = case.expires_in })), Stranger.open(net)
      local expiry = os.time() + (case.expires_in or 0)
      net:await("the expiry", function() return os.time() >= expiry end)
      Bystander.endure(net, honest, function()
        stranger:send(request)
        return stranger:read() >= 50
      end)
      net:pass_ticks(30)
      assert.is_true(stranger:read() <= stranger.requests)
      assert.is_true(stranger.largest < #request / 3, stranger.largest .. " bytes")
      assert.equal(1, #net.joined)
    end)
  end

  it(
    "takes a challenge only from the address that it was sent to",
    function() assert.equal("own challenge: admitted\nother's challenge: refused\n", output_of("challenges")) end
  )

  it("gives a game that pumps it its tick back, under a flood that never pauses", function()
    local reads = tonumber(output_of("endless_flood"))
    assert.is_true(reads > 0 and reads <= 8192, reads .. " datagrams in one tick")
  end)
end)
