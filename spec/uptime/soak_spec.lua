-- The long form: TIDELOCK_SOAK_TICKS=10000000 scripts/test.sh spec/uptime/soak_spec.lua
local run = require("spec.uptime.support.run")

local ASKED = tonumber(os.getenv("TIDELOCK_SOAK_TICKS") or "")
local PERIODS = 10
-- The game reloads its policy this often, and a period must end at the same point of that cycle.
local CYCLE = 3000
local TICKS = math.ceil((ASKED or 60000) / PERIODS / CYCLE) * CYCLE

describe(("%d ticks of churn"):format(PERIODS * TICKS), function()
  it("leave the memory flat, and the drawn error as it began", function()
    local periods = run.game({ periods = PERIODS, ticks = TICKS, tick = 2 ^ 32 - PERIODS * TICKS / 2 })
    for index, period in ipairs(ASKED and periods or {}) do
      local line = "%9d ticks: heap %d B, mean error %.5f, worst %.3f"
      print(line:format(index * TICKS, period.heap, period.error, period.worst_error))
    end
    -- The heap is read once the host holds all the earlier policies that it keeps.
    local first, last = periods[1], periods[PERIODS]
    assert.near((periods[3].heap + periods[4].heap) / 2, last.heap, 8192)
    assert.near(first.error, last.error, first.error / 20)
    assert.near(first.delay, last.delay, 0.005)
  end)
end)
