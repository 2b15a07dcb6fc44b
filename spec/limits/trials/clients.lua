local trial = require("spec.limits.support.trial")

trial.each("max_clients", 16384, { 3 }, function(limit, options)
  local host, sim, first, id = trial.game(options)
  local clients = { first }
  for index = 2, limit do
    clients[index] = assert(sim:connect({}))
  end
  local before = host:stats()
  trial.refused(("limit of %d clients"):format(limit), sim.connect, sim, {})
  trial.assert.same(before, host:stats())
  first:close()
  sim:step(1)
  clients[1] = assert(sim:connect({}))
  host:set(id, { health = 7 })
  sim:step(3)
  for _, client in ipairs(clients) do
    assert(client:get(id).health == 7)
  end
  host:close()
end)
