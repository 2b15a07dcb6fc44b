-- When owners tend a character at about the same time, it keeps the best of each stat.
local function keep_best(held, incoming)
  local stats = incoming.value
  for name, value in pairs(held.value) do
    stats[name] = math.max(value, stats[name] or value)
  end
  return { value = stats }
end

return { conflicts = { window = 60, kinds = { character = { fields = { stats = keep_best } } } } }
