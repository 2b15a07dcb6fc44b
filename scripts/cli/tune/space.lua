-- The policies that `tune` may try: the designer's own, with the proportions between its tiers kept.
local portable = require("cli.support.portable")

---A point in the search space. Each factor is 1 in the designer's policy.
---@class Parameters
---@field rate_divisor number divides the rates
---@field tolerance_scale number multiplies all tolerances
---@field balance table<string, number> multiplies one field's tolerance
---@field snap? "all"|"fastest" rounds to a whole number of ticks, and slows all tiers or only those that are faster

---@class Space
---@field tiers TierValues[]
---@field tick_rate number
---@field least number the rate that the fastest tier may fall to
---@field fastest number the highest rate in effect
---@field fields string[] the keys of the tolerances that are searched
local Space = {}
Space.__index = Space

Space.RATE_MIN = 1

-- Where a policy has no tolerance at all, the search starts from these.
local FIRST_TOLERANCES = { position = 0.05, angle = 3, quat = 3 }

---Two significant digits, or three where that would be too coarse a step.
---@param value number
---@return number
local function tidy(value)
  local digits = ("%e"):format(value):find("^1") and "%.3g" or "%.2g"
  return assert(tonumber(portable.format(digits, value)))
end

---@param tiers TierValues[]
---@param measured table<string, { type: string, error_p99: number }> the fields whose error is known
---@param tick_rate number
---@param least_rate number of the fastest tier
---@return Space
function Space.new(tiers, measured, tick_rate, least_rate)
  local self, searched = { tiers = {}, tick_rate = tick_rate, fastest = 0, fields = {} }, {}
  -- By each key that a tolerance may have: a field's name or a type's.
  local has_error = {}
  for name, field in pairs(measured) do
    for _, key in ipairs({ name, field.type }) do
      has_error[key] = has_error[key] or field.error_p99 > 0
    end
  end
  for index, tier in ipairs(tiers[1] and tiers or { { name = "all", tolerance = {} } }) do
    self.tiers[index] = { name = tier.name, rate = tier.rate, tolerance = {} }
    self.fastest = math.max(self.fastest, math.min(tier.rate or tick_rate, tick_rate))
    for name, value in pairs(tier.tolerance) do
      self.tiers[index].tolerance[name] = value
      searched[name] = searched[name] or (value > 0 and has_error[name] ~= nil) or nil
    end
  end
  for name, field in pairs(next(searched) and {} or measured) do
    local first = field.error_p99 > 0 and FIRST_TOLERANCES[field.type]
    for _, tier in ipairs(first and self.tiers or {}) do
      tier.tolerance[name], searched[name] = first, true
    end
  end
  for name in pairs(searched) do
    if has_error[name] then table.insert(self.fields, name) end
  end
  self.least = math.min(least_rate, tick_rate)
  table.sort(self.fields)
  return setmetatable(self, Space)
end

---@param given? number
---@param params Parameters
---@return number?
function Space:rate(given, params)
  local old = math.min(given or self.tick_rate, self.tick_rate)
  local new = params.snap == "fastest" and math.min(old, self.fastest / params.rate_divisor)
    or old / params.rate_divisor
  new = math.min(math.max(new, math.min(old, Space.RATE_MIN)), self.tick_rate)
  if math.abs(new - old) < 1e-9 then return given end
  if not params.snap then return math.min(tidy(new), self.tick_rate) end
  return tonumber(portable.format("%.4g", self.tick_rate / math.floor(self.tick_rate / new + 0.5)))
end

---@param params Parameters
---@return TierValues[]
function Space:at(params)
  local tiers = {}
  for index, old in ipairs(self.tiers) do
    local tolerance = {}
    for name, value in pairs(old.tolerance) do
      tolerance[name] = value
    end
    for _, name in ipairs(self.fields) do
      local factor = params.tolerance_scale * (params.balance[name] or 1)
      if tolerance[name] and tolerance[name] < math.huge and factor ~= 1 then
        tolerance[name] = tidy(tolerance[name] * factor)
      end
    end
    tiers[index] = { name = old.name, rate = self:rate(old.rate, params), tolerance = tolerance }
  end
  return tiers
end

return Space
