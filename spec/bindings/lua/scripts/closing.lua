-- Makes every call from a finalizer that runs as the state closes. Finalizers run newest first.
local collector = require("spec.bindings.lua.support.collector")

local folder, when = ...
local Fixture, fixture

local function call_all()
  for _, call in ipairs(Fixture.CALLS) do
    if call.name ~= "close" then fixture:call(call) end
  end
end

local registry = debug.getregistry()
if when == "after" then registry.last_words = collector.finalized(call_all) end
Fixture = require("spec.bindings.lua.support.fixture")
fixture = Fixture.new(folder, nil, true)
if when == "before" then registry.last_words = collector.finalized(call_all) end
