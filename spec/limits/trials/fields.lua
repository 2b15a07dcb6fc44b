local tl = require("tidelock")
local trial = require("spec.limits.support.trial")

trial.each("max_fields", 64, { 3 }, function(limit, options)
  local kind, values = {}, {}
  for index = 1, limit do
    kind["field" .. index], values["field" .. index] = "vec3", { index, 2, 3 }
  end
  options.schema = { unit = kind }
  local host, sim, client, id = trial.game(options)
  host:set(id, values)
  sim:step(30)
  for name, value in pairs(values) do
    trial.assert.same(value, client:get(id)[name])
  end
  host:close()
  kind.more = "bool"
  trial.refused(("a kind has at most %d fields"):format(limit), tl.host, options)
end)
