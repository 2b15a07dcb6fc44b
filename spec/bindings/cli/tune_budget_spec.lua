package.path = "scripts/?.lua;" .. package.path
local fit_budget = require("cli.tune.fit_budget")

local SEED = 1
local SPACE = { fastest = 30, tick_rate = 30, least = 1, tiers = { {} }, fields = { "position" } }

-- Trials that cost 2,000 bytes as written and 465 at the cheapest. `elsewhere` turns that into other seeds' cost.
local function trials(elsewhere)
  return function(params, seed)
    local looseness = params.rate_divisor * params.tolerance_scale
    local bytes = 400 + 1600 / looseness ^ 0.424
    local figures = { fields = { position = { type = "position", error_p95 = looseness } } }
    return { params = params, figures = figures, bytes = seed and elsewhere(bytes) or bytes }
  end
end

describe("tune's room for chance", function()
  it("keeps looking while other seeds stay just over the budget", function()
    local best = fit_budget(SPACE, trials(function(bytes) return bytes > 800 and 1001 or bytes end), 1000, SEED)
    assert.near(700, best.bytes, 100)
  end)

  it("takes the cheapest policy when only that fits", function()
    local best = fit_budget(SPACE, trials(function(bytes) return bytes > 466 and 9000 or bytes end), 1000, SEED)
    assert.near(465, best.bytes, 1)
  end)

  it("counts the spread of the seeds in the cost of a policy that does not fit", function()
    local best, most = fit_budget(SPACE, trials(function() return 1100 end), 1000, SEED)
    assert.near(465, best.bytes, 1)
    assert.near(1100 + (1100 - 465) / 2, most, 1)
  end)
end)
