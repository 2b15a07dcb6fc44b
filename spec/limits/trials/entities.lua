local tl = require("tidelock")
local trial = require("spec.limits.support.trial")

trial.each("max_entities", 1000000, { 3 }, function(limit, options)
  options.schema = { unit = { position = "position" } }
  local host = tl.host(options)
  for _ = 1, limit do
    assert(host:spawn("unit"))
  end
  tl.sim(host):step(1)
  local before = host:stats()
  trial.refused(("limit of %d entities"):format(limit), host.spawn, host, "unit")
  trial.assert.same(before, host:stats())
  host:despawn(1)
  trial.assert.equal(limit + 1, host:spawn("unit"))
  host:close()
end)
