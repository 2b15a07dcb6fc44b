-- Forgets or closes the cast's objects in seeded orders, and uses the rest after each.
local Cast = require("spec.bindings.lua.support.cast")
local compat = require("spec.support.compat")

local folder = ...
for seed = 1, 30 do
  math.randomseed(seed)
  local cast = Cast.new(folder)
  local names = { "sim", "tracker", compat.unpack(Cast.CLOSABLE) }
  while #names > 0 do
    local name = table.remove(names, math.random(#names))
    if math.random(3) == 1 and cast[name].close then cast[name]:close() end
    cast[name] = nil
    collectgarbage()
    for _, call in ipairs(Cast.CALLS) do
      if cast[call.type] and call.name ~= "close" and math.random(4) == 1 then cast:call(call) end
    end
  end
end
