-- With the collector stopped, no callback is taken for a finalizer.
local Cast = require("spec.bindings.lua.support.cast")

collectgarbage("stop")
local cast, called = nil, {}
cast = Cast.new(..., function(name)
  called[name] = true
  if name ~= "send" then cast.host:stats() end
  cast.client:stats()
end)
cast.client:input("move", { x = 1 })
cast.sim:step(5)
cast.recording:scan(cast.hooked("scan"))
assert(called.tick and called.input and called.predict and called.tap and called.scan)
