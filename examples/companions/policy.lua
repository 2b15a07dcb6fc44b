-- When owners tend a character at about the same time, it keeps the best of each stat.
return {
  conflicts = {
    window = 60,
    kinds = {
      character = function(held, incoming)
        local stats = incoming.value.stats
        for name, value in pairs(held.value.stats) do
          stats[name] = math.max(value, stats[name] or value)
        end
        return { value = { stats = stats } }
      end,
    },
  },
}
