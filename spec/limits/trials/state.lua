local Folder = require("spec.support.folder")
local trial = require("spec.limits.support.trial")

local folder = Folder.new()

trial.each("max_state", 65536, { 100 }, function(limit, options)
  options.schema = { unit = { a = "bytes", b = "string", health = "int" } }
  options.policy = folder:write("policy.lua", 'return { writes = { unit = { fields = { "b", "health" } } } }')
  local host, sim, client, id = trial.game(options)
  local a, b = ("a"):rep(math.floor(limit / 2)), ("b"):rep(math.floor(limit / 2))
  host:set(id, { a = a, b = b, owner = client.id })
  sim:step(60)
  assert(client:get(id).a == a and client:get(id).b == b)

  local before, over = host:get(id), ("%d bytes is over the limit of %d"):format(limit + 1, limit)
  trial.refused(over, host.set, host, id, { health = 1, b = b .. "b" })
  trial.refused(over, host.set, host, id, { health = 1, a = "", b = a .. b .. "b" })
  trial.refused(over, host.spawn, host, "unit", { a = a, b = b .. "b" })
  client:set(id, { health = 1, b = b .. "b" })
  sim:step(120)
  trial.assert.equal("INVALID_STATE", client:events()[1].code)
  trial.assert.same(before, host:get(id))
  trial.assert.same({ 0, 1 }, { client:get(id).health, host:stats().entities })
  host:close()
end)

folder:remove()
