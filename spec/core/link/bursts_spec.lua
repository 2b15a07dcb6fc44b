local tl = require("tidelock")

-- The share of ticks whose packet never came, and the mean seconds of a gap.
local function losses(conditions)
  local host = tl.host({ schema = { dot = { count = "int" } }, tick_rate = 50 })
  local id, sim = host:spawn("dot"), tl.sim(host, { seed = 3 })
  local client = sim:connect()
  sim:step(20)
  sim:link(client, conditions)
  local ticks, lost, gaps, was_lost = 20000, 0, 0, false
  for tick = 1, ticks do
    local before = client:stats().packets
    host:set(id, { count = tick })
    sim:step()
    local is_lost = client:stats().packets == before
    lost, gaps, was_lost = lost + (is_lost and 1 or 0), gaps + (is_lost and not was_lost and 1 or 0), is_lost
  end
  host:close()
  return lost / ticks, lost / math.max(gaps, 1) / 50
end

describe("a simulated link", function()
  it("loses the same share in bursts as singly, in outages of the length asked for", function()
    local share, seconds = losses({ loss = 0.1 })
    assert.near(0.1, share, 0.02)
    assert.near(0.022, seconds, 0.005)
    share, seconds = losses({ loss = 0.1, burst = 0.1 })
    assert.near(0.1, share, 0.03)
    assert.near(0.11, seconds, 0.03)
  end)

  it("takes a name, which other conditions change", function()
    local host = tl.host({ schema = { dot = { count = "int" } } })
    local sim = tl.sim(host)
    local clients = {}
    for rtt, options in pairs({
      [0] = { link = "lan" },
      [0.6] = { link = "satellite" },
      [0.2] = { link = "satellite", latency = 0.1 },
    }) do
      clients[rtt] = sim:connect(options)
    end
    sim:step(600)
    for rtt, client in pairs(clients) do
      assert.near(rtt, client:stats().rtt, 0.06)
    end
    assert.error_matches(function() sim:link(clients[0], { link = "dsl" }) end, '"dsl" is not known')
    host:close()
  end)
end)
