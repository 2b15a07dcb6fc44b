-- A busy host with one honest client, which must hear of nearly every tick whatever others do.
local assert = require("luassert")

local WALKERS = 200

local Bystander = {}

-- Returns the options for a host whose walkers all move on each tick, and their ids. A walker's height is the tick.
function Bystander.crowd()
  local walkers = {}
  math.randomseed(1)
  return {
    start = function(host)
      for index = 1, WALKERS do
        walkers[index] = host:spawn("player")
      end
    end,
    tick = function(host)
      local tick = host:stats().ticks
      for _, id in ipairs(walkers) do
        host:set(id, { position = { math.random(1000), math.random(1000), tick } })
      end
    end,
  },
    walkers
end

-- Calls `abuse` between turns of the loop, for 30 ticks and then until it returns true.
function Bystander.endure(net, honest, abuse)
  net:pass_ticks(10)
  local ticks, updates = net.host:stats().ticks, honest:stats().updates
  net:await("the end of the abuse", function() return abuse() and net.host:stats().ticks > ticks + 30 end)
  local share = (honest:stats().updates - updates) / WALKERS / (net.host:stats().ticks - ticks)
  assert.is_true(share >= 0.85, ("the honest client heard of %.0f%% of the ticks"):format(100 * share))
  assert.equal("connected", honest:stats().connection)
end

return Bystander
