local tl = require("tidelock")
local trial = require("spec.limits.support.trial")

trial.each("max_entities", 1000000, { 3 }, function(limit, options)
  options.schema = { unit = { position = "position" } }
  local host = tl.host(options)
  local last
  for _ = 1, limit do
    last = assert(host:spawn("unit"))
  end
  tl.sim(host):step(1)
  local before = host:stats()
  trial.refused(("limit of %d entities"):format(limit), host.spawn, host, "unit")
  trial.assert.same(before, host:stats())
  host:despawn(last)
  trial.assert.not_equal(last, assert(host:spawn("unit")))
  host:close()
end)
