-- Forgets or closes the fixture's objects in seeded orders, and uses the rest after each.
local Fixture = require("spec.bindings.lua.support.fixture")
local compat = require("spec.support.compat")

local folder = ...
for seed = 1, 30 do
  math.randomseed(seed)
  local fixture = Fixture.new(folder)
  local names = { "sim", "tracker", compat.unpack(Fixture.CLOSABLE) }
  while #names > 0 do
    local name = table.remove(names, math.random(#names))
    if math.random(3) == 1 and fixture[name].close then fixture[name]:close() end
    fixture[name] = nil
    collectgarbage()
    for _, call in ipairs(Fixture.CALLS) do
      if fixture[call.type] and call.name ~= "close" and math.random(4) == 1 then fixture:call(call) end
    end
  end
end
