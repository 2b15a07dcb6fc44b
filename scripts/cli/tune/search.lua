-- Looks for the least error within a budget of bytes. It first finds what the tolerances alone and the rates alone
-- can do, and then seeks a mix that beats the better of the two on every field.

---@class Trial
---@field params Parameters
---@field tiers TierValues[]
---@field figures table<string, any>
---@field bytes number

---@class Search
---@field space Space
---@field try fun(params: Parameters): Trial
---@field target number state bytes a second
---@field alone { tolerances?: Trial, rates?: Trial } the best that changing only those can do
local Search = {}
Search.__index = Search

Search.TOLERANCE_SCALE_MAX = 64
local TOLERANCE_SCALE_MIN = 1 / 32
local STEPS_MAX = 9
local CLOSE_ENOUGH = 0.99
local TINY_ERROR = 1e-3
-- Error is measured at the moment shown, so without a price on delay the slowest rate would often seem best.
local COST_OF_A_SECOND_BEHIND = 2

---@param params Parameters
---@param changes table<string, any>
---@return Parameters params the changes, which inherit the rest
local function with(params, changes) return setmetatable(changes, { __index = params }) end

Search.ORIGIN = { rate_divisor = 1, tolerance_scale = 1, balance = {} }

---Changes one parameter until the bytes are just within the target. Bytes fall roughly as a power of either.
---@param params Parameters
---@param key "rate_divisor"|"tolerance_scale"
---@return Trial? trial nil if the parameter does not go far enough
function Search:fit(params, key)
  local low, high = TOLERANCE_SCALE_MIN, Search.TOLERANCE_SCALE_MAX
  if key == "rate_divisor" then
    low, high = self.space.fastest / self.space.tick_rate, math.max(self.space.fastest / self.space.least, 1)
  end
  local value, power, over, under, last = params[key], key == "rate_divisor" and 0.8 or 0.25, nil, nil, nil
  for step = 1, STEPS_MAX do
    local trial = self.try(with(params, { [key] = value }))
    local fits = trial.bytes <= self.target
    local other = fits and over or not fits and under or last
    over, under, last = not fits and trial or over, fits and trial or under, trial
    if fits and (trial.bytes >= self.target * CLOSE_ENOUGH or value <= low) or not fits and value >= high then break end
    if other and other.params[key] ~= value then
      power = math.max(math.log(other.bytes / trial.bytes) / math.log(value / other.params[key]), 0.01)
    end
    local factor = (trial.bytes / (self.target * (1 + CLOSE_ENOUGH) / 2)) ^ (1 / power)
    value = math.min(math.max(value * math.min(math.max(factor, 1 / 8), 8), low), high)
    if step == STEPS_MAX - 1 and not under then value = high end
  end
  return under
end

---@param trial Trial
---@param name string
---@return number
local function error_of(trial, name) return ((trial.figures.fields[name] or {}).error_p95 or 0) + TINY_ERROR end

---Lower is better. Each field's error is divided by the least that tolerances or rates alone gave it. The worst ratio
---counts most, so that no field pays for another, and a position's ratio above 1 is all but ruled out.
---@param trial Trial?
---@return number
function Search:score(trial)
  if not trial then return math.huge end
  local worst, sum = 0, 0
  for name, field in pairs(trial.figures.fields) do
    local least = math.huge
    for _, other in pairs(next(self.alone) and self.alone or { self.try(Search.ORIGIN) }) do
      least = math.min(least, error_of(other, name))
    end
    local ratio = error_of(trial, name) / least
    worst = math.max(worst, ratio)
    if field.type == "position" then sum = sum + 0.2 * ratio + (ratio > 1 and 100 * (ratio - 1) or 0) end
  end
  return worst + sum + COST_OF_A_SECOND_BEHIND * (trial.figures.lag_p50 or 0)
end

---@param best Trial?
---@param trial Trial?
---@return Trial?
function Search:better(best, trial) return self:score(trial) < self:score(best) - 1e-9 and trial or best end

---Rates that are a whole number of ticks space their updates evenly, and so look better than those between.
---@param period integer ticks between the fastest tier's updates
---@param tolerance_scale number where the tolerances' search starts
---@return Trial?
function Search:at_period(period, tolerance_scale)
  local params = with(
    Search.ORIGIN,
    { rate_divisor = self.space.fastest * period / self.space.tick_rate, tolerance_scale = tolerance_scale }
  )
  local all = self:fit(with(params, { snap = "all" }), "tolerance_scale")
  return self:better(
    all,
    #self.space.tiers > 1 and self:fit(with(params, { snap = "fastest" }), "tolerance_scale") or nil
  )
end

---@return Trial?
function Search:choose_rates()
  local space = self.space
  local longest = math.max(math.floor(space.tick_rate / space.least), 1)
  local rate_divisor = self.alone.rates and self.alone.rates.params.rate_divisor
  local first =
    math.min(rate_divisor and math.max(math.floor(rate_divisor * space.tick_rate / space.fastest), 1) or 1, longest)
  local best = self:at_period(first, 1)
  for _, direction in ipairs({ -1, 1 }) do
    local period = first
    repeat
      period = period + direction * math.ceil(period / 4)
      local tolerance_scale = (best and best.params.tolerance_scale or 1) * 2 ^ -direction
      tolerance_scale = math.min(math.max(tolerance_scale, TOLERANCE_SCALE_MIN), Search.TOLERANCE_SCALE_MAX)
      local trial = period >= 1 and period <= longest and self:at_period(period, tolerance_scale) or nil
      best = self:better(best, trial)
    -- With no hint from the rates alone, every period is tried.
    until period < 1 or period > longest or (rate_divisor and (not trial or trial ~= best))
  end
  return best
end

---Moves bytes between fields, by steps that shrink.
---@param best Trial
---@return Trial
function Search:balance(best)
  local fields = self.space.fields
  for _, size in ipairs({ 1.6, 1.25 }) do
    -- With two fields, loosening one is tightening the other.
    for index = 1, #fields > 2 and #fields or #fields - 1 do
      for _, factor in ipairs({ size, 1 / size }) do
        local start = best
        for _ = 1, 4 do
          local balance = setmetatable({}, { __index = best.params.balance })
          balance[fields[index]] = (balance[fields[index]] or 1) * factor
          local trial = self:fit(
            with(
              best.params,
              { balance = balance, tolerance_scale = best.params.tolerance_scale / factor ^ (1 / #fields) }
            ),
            "tolerance_scale"
          )
          if self:better(best, trial) == best then break end
          best = assert(trial)
        end
        if best ~= start then break end
      end
    end
  end
  return best
end

---Samples other budgets near the chosen policy, for the trade-off curve.
---@param chosen Trial
function Search:sample_other_budgets(chosen)
  local fastest = self.space.fastest / self.space.tick_rate
  for _, factor in ipairs({ 0.25, 0.5, 1.5, 2, 4 }) do
    local period = math.max(math.floor(chosen.params.rate_divisor * factor / fastest + 0.5), 1)
    self.try(
      with(
        chosen.params,
        { rate_divisor = period * fastest, tolerance_scale = chosen.params.tolerance_scale * factor, snap = "all" }
      )
    )
  end
end

---@return Trial
function Search:cheapest()
  local slowest = math.max(self.space.fastest / self.space.least, 1)
  return self.try(with(Search.ORIGIN, { rate_divisor = slowest, tolerance_scale = Search.TOLERANCE_SCALE_MAX }))
end

---@return Trial? best nil if nothing fits
function Search:run()
  local cheapest = self:cheapest()
  if cheapest.bytes > self.target then return nil end
  self.alone =
    { tolerances = self:fit(Search.ORIGIN, "tolerance_scale"), rates = self:fit(Search.ORIGIN, "rate_divisor") }
  local best = self:choose_rates()
  best = self:better(self:better(self.alone.tolerances, self.alone.rates), best and self:balance(best))
  return best or cheapest
end

---@param space Space
---@param try fun(params: Parameters): Trial
---@param target number
---@return Search
function Search.new(space, try, target)
  local self = { space = space, try = try, target = target, alone = {} }
  return setmetatable(self, Search)
end

return Search
