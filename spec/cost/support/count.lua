-- Prints the work that one of the benchmark's operations takes at each of some sizes.
local operations = require("spec.bench.growth.operations")

local work, arguments = rawget(_G, "work"), { ... }
for i = 2, #arguments do
  local scene, run = operations.set_up(assert(operations[arguments[1]]), tonumber(arguments[i]))
  local before = work()
  run()
  print(work() - before)
  scene:close()
end
