-- With the collector stopped, no callback is taken for a finalizer.
local Fixture = require("spec.bindings.lua.support.fixture")

collectgarbage("stop")
local fixture, called = nil, {}
fixture = Fixture.new(..., function(name)
  called[name] = true
  if name ~= "send" then fixture.host:stats() end
  fixture.client:stats()
end)
fixture.client:input("move", { x = 1 })
fixture.sim:step(5)
fixture.recording:scan(fixture.hooked("scan"))
assert(called.tick and called.input and called.predict and called.tap and called.scan)
