-- A finalizer saves a fixture whose own finalizers are due, and they then run in the middle of a tick.
local Fixture = require("spec.bindings.lua.support.fixture")
local collector = require("spec.bindings.lua.support.collector")

local saved
local function doom(folder)
  local fixture = Fixture.new(folder)
  -- The collector runs a few finalizers at a time, the newest first.
  fixture.padding = {}
  for index = 1, 1000 do
    fixture.padding[index] = collector.finalized(function() end)
  end
  collector.finalized(function() saved = fixture end)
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
for _, call in ipairs(Fixture.CALLS) do
  saved:call(call)
end
