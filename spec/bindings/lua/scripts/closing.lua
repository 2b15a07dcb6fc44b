-- Makes every call from a finalizer that runs as the state closes. Finalizers run newest first.
local collector = require("spec.bindings.lua.support.collector")

local folder, moment = ...
local Cast, cast

local function call_all()
  for _, call in ipairs(Cast.CALLS) do
    if call.name ~= "close" then cast:call(call) end
  end
end

local registry = debug.getregistry()
if moment == "after" then registry.last_words = collector.finalized(call_all) end
Cast = require("spec.bindings.lua.support.cast")
cast = Cast.new(folder, nil, true)
if moment == "before" then registry.last_words = collector.finalized(call_all) end
