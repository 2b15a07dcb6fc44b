local Bystander = require("spec.abuse.support.bystander")
local Loopback = require("spec.support.net.loopback")
local Raw = require("spec.support.net.raw")
local binary = require("spec.support.compat").binary

local PAYLOAD, GOODBYE, TOKEN_REFUSED = "\1", "\4", "\4"

describe("a stream listener", function()
  local net, host, honest, honest_token
  before_each(function()
    net = Loopback.new()
    local game = Bystander.crowd()
    game.admit = function() return true end
    host = net:serve(game, { transport = "tcp" })
    honest_token = net:token()
    honest = net:join(honest_token)
  end)
  after_each(function() net:close() end)

  -- The low 14 bits of a sequence, no time held, and no gaps.
  local function ack(sequence) return PAYLOAD .. binary.pack("<I3", sequence + 0x4000) end

  it("counts acknowledgements of packets never sent, and believes none", function()
    local liar, sent = Raw.dial(net), 0
    liar:send(Raw.greeting(net:token()))
    net:await("the join", function() return #net.joined == 2 end)
    Bystander.endure(net, honest, function()
      liar:read()
      if sent < 200 then liar:send(ack(math.random(3000, 8000))) end
      sent = math.min(sent + 1, 200)
      return host:stats().malformed == 200
    end)
    liar:send(ack(1))
    net:pass_ticks(5)
    assert.same({ 200, 2 }, { host:stats().malformed, host:stats().clients })
  end)

  it("refuses a player's token each time that it is used again, and keeps the player", function()
    local refusals, thief = 0, nil
    Bystander.endure(net, honest, function()
      if not thief then
        thief = Raw.dial(net)
        thief:send(Raw.greeting(honest_token))
      elseif thief:read() then
        assert.equal(Raw.frame(GOODBYE .. TOKEN_REFUSED), thief.received)
        thief:close()
        refusals, thief = refusals + 1, nil
      end
      return refusals >= 50
    end)
    assert.equal(1, #net.joined)
  end)

  it("drops connections that open with junk", function()
    local count = 0
    Bystander.endure(net, honest, function()
      if count < 100 then Raw.dial(net):write(binary.pack("<s4", string.char(count):rep(math.random(2000)))) end
      count = count + 1
      return host:stats().dropped + host:stats().denied >= 100
    end)
    assert.equal(1, #net.joined)
  end)

  it("grants one snapshot a second to a client that asks in a loop", function()
    local mapping = { kinds = { player = { position = "position" } } }
    net.bound = assert(host:listen({ dialect = "actor", address = "127.0.0.1:0", mapping = mapping }))
    local greedy = Raw.dial(net)
    greedy:upgrade()
    greedy:send_text('{"type":"client:ready","clientId":"greedy","clientVersion":"1"}')
    local first, snapshots = host:stats().ticks, 0
    Bystander.endure(net, honest, function()
      greedy:send_text('{"type":"request_snapshot"}')
      net:pass_ticks(1) -- The dialect drops a client that keeps above 120 messages a second.
      greedy:read()
      snapshots, greedy.received = snapshots + select(2, greedy.received:gsub("world:snapshot", "")), ""
      return snapshots >= 2
    end)
    assert.is_true(snapshots <= 1 + (host:stats().ticks - first) / 60 + 1, snapshots .. " snapshots")
  end)
end)
