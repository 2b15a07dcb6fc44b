-- A finalizer saves a cast whose own finalizers are due, and they then run in the middle of a tick.
local Cast = require("spec.bindings.lua.support.cast")
local collector = require("spec.bindings.lua.support.collector")

local saved
local function doom(folder)
  local cast = Cast.new(folder)
  -- The collector runs a few finalizers at a time, the newest first.
  cast.padding = {}
  for index = 1, 1000 do
    cast.padding[index] = collector.finalized(function() end)
  end
  collector.finalized(function() saved = cast end)
end

collector.pace("creeping")
collectgarbage("stop")
doom(...)
repeat
  collectgarbage("step")
until saved
local has_tapped
local function tap()
  has_tapped = true
  collectgarbage()
end
local client = assert(saved.sim:connect({ tap = tap }))
saved.sim:step(5)
assert(has_tapped and client)
for _, call in ipairs(Cast.CALLS) do
  saved:call(call)
end
