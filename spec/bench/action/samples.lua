-- Sums up lists of numbers.
local samples = {}

---@param numbers number[]
---@return number
function samples.sum(numbers)
  local sum = 0
  for _, number in ipairs(numbers) do
    sum = sum + number
  end
  return sum
end

---@param numbers number[]
---@return number
function samples.most(numbers)
  local most = -math.huge
  for _, number in ipairs(numbers) do
    most = math.max(most, number)
  end
  return most
end

---@param numbers number[]
---@param bound number
---@return number percent
function samples.within(numbers, bound)
  local count = 0
  for _, number in ipairs(numbers) do
    if number <= bound then count = count + 1 end
  end
  return 100 * count / #numbers
end

return samples
