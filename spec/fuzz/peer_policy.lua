-- Has a peer merge the writes that conflict.
local function merge(held, incoming)
  if held.value.state == incoming.value.state then return held end
  return { value = { stats = held.value.stats, position = { held.value.position[1], 0 }, state = held.value.state } }
end

return { conflicts = { kinds = { character = merge } } }
