-- Prints as JSON how many times more processor time each operation takes at ten times its size. That is about 10 where
-- cost follows the work, and 100 for a product or a square.
-- From the project's root: LUA_CPATH='build/lua/?.so;;' lua5.4 spec/bench/growth/main.lua [--small] [PATTERN]
local operations = require("spec.bench.growth.operations")

local ROUNDS = 3

local is_small = arg[1] == "--small"
local pattern = arg[is_small and 2 or 1] or ""

local function milliseconds(operation, size)
  local scene, work = operations.set_up(operation, size)
  collectgarbage()
  collectgarbage("stop")
  local began = os.clock()
  work()
  local spent = os.clock() - began
  collectgarbage("restart")
  scene:close()
  return spent * 1000
end

local lines = {}
for _, operation in ipairs(operations) do
  if operation.name:find(pattern) then
    local size, small, large = is_small and 4 or operation.size, math.huge, math.huge
    for _ = 1, is_small and 1 or ROUNDS do
      small = math.min(small, milliseconds(operation, size))
      large = math.min(large, milliseconds(operation, 10 * size))
    end
    local format = '{"name": "%s", "size": %d, "ms": %.2f, "growth": %.1f}'
    lines[#lines + 1] = format:format(operation.name, 10 * size, large, large / math.max(small, 0.001))
  end
end
print("[\n" .. table.concat(lines, ",\n") .. "\n]")
