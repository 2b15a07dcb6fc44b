-- Checks a policy's `throttle`, or what its function returned.

---@class CompiledThrottle
---@field budget? number
---@field down_rate? number
---@field up_rate? number
---@field refresh? number
---@field delay_min? number
---@field delay_max? number

local KEYS = { "budget", "packet_rate", "refresh", "delay" }
local BUDGET_MIN = 200

---@param place PolicyPlace
---@return CompiledThrottle
return function(place)
  place:members("key", KEYS)
  local throttle =
    { budget = place:at("budget"):number(BUDGET_MIN, 1e12), refresh = place:at("refresh"):number(0.1, 86400) }
  local rate, delay = place:at("packet_rate"), place:at("delay")
  if type(rate.value) == "table" then
    rate:members("key", { "down", "up" })
    throttle.down_rate, throttle.up_rate = rate:at("down"):number(1, 100000), rate:at("up"):number(1, 100000)
  elseif rate.value ~= nil then
    throttle.down_rate = rate:number(1, 100000)
    throttle.up_rate = throttle.down_rate
  end
  if delay.value ~= nil then
    delay:members("key", { "min", "max" })
    throttle.delay_min, throttle.delay_max = delay:at("min"):number(0, 2), delay:at("max"):number(0.001, 2)
    if (throttle.delay_min or 0) > (throttle.delay_max or 2) then delay:fail("the delay's min is above its max") end
  end
  return throttle
end
