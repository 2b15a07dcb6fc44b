-- A short counter is completed to the nearest known value, which a long silence makes the wrong one.
local compat = require("spec.support.compat")
local run = require("spec.uptime.support.run")

describe("a client that stays", function()
  local TICKS = 600

  local function assert_as_before(gap)
    gap.periods, gap.ticks = 2, TICKS
    local before, after = compat.unpack(run.game(gap))
    assert.near(before.error, after.error, before.error / 4)
    assert.near(before.lag, after.lag, 0.03)
    assert.near(TICKS, after.counts.inputs, 10)
    assert.is_true(after.counts.unreliable > TICKS * 0.8, after.counts.unreliable)
  end

  for _, bits in ipairs({ 15, 16, 20, 31, 32 }) do
    it(
      ("goes on after the whole world has rested for 2^%d ticks"):format(bits),
      function() assert_as_before({ rest = 2 ^ bits }) end
    )
  end

  for _, ticks in ipairs({ 40000, 70000 }) do
    it(
      ("goes on after it has sent inputs and events into an outage of %d ticks"):format(ticks),
      function() assert_as_before({ outage = ticks }) end
    )
  end
end)
