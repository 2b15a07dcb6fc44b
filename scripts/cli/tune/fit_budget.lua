-- Other seeds lose other packets, so the search leaves room below the budget for how much they differ.
local Search = require("cli.tune.search")

local OTHER_SEEDS = 7
local MARGIN_MIN = 0.003

---@param trial Trial
---@param try fun(params: Parameters, seed?: integer): Trial
---@param seed integer
---@return number bytes the most that the trial's policy is likely to cost on any seed
local function likely_most(trial, try, seed)
  local low, high = trial.bytes, trial.bytes
  for offset = 1, OTHER_SEEDS do
    local bytes = try(trial.params, tonumber(seed) < 2 ^ 52 and seed + offset or seed - offset).bytes
    low, high = math.min(low, bytes), math.max(high, bytes)
  end
  return high + math.max((high - low) / 2, high * MARGIN_MIN)
end

---@param space Space
---@param try fun(params: Parameters, seed?: integer): Trial
---@param budget number
---@param seed integer
---@return Trial best the cheapest of all, if no other fits
---@return number bytes what it is likely to cost at most
---@return Search
return function(space, try, budget, seed)
  local search, margin = Search.new(space, try, budget * (1 - 2 * MARGIN_MIN)), MARGIN_MIN
  local best = search:run()
  while best do
    local most = likely_most(best, try, seed)
    if most <= budget then return best, most, search end
    -- The margin doubles, so that there are few attempts.
    search.target, margin = best.bytes * budget / most * (1 - margin), 2 * margin
    best = search:run()
  end
  local cheapest = search:cheapest()
  return cheapest, likely_most(cheapest, try, seed), Search.new(space, try, budget)
end
