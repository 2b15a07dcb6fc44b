local tl = require("tidelock")

describe("a game that sets its entities in the same order on each tick", function()
  it("reaches the right ones as they are replaced and reordered", function()
    math.randomseed(5)
    local host = assert(tl.host({ schema = { unit = { count = "int" } } }))
    local sim, ids = tl.sim(host), {}
    for i = 1, 20 do
      ids[i] = host:spawn("unit")
    end
    for round = 1, 100 do
      local at, other = math.random(#ids), math.random(#ids)
      local gone = ids[at]
      host:despawn(gone)
      if round % 2 == 0 then sim:step() end
      ids[at] = host:spawn("unit")
      for i, id in ipairs(ids) do
        if i == at then assert.has_error(function() host:set(gone, { count = -1 }) end) end
        host:set(id, { count = 100 * round + i })
      end
      for i, id in ipairs(ids) do
        assert.equal(100 * round + i, host:get(id).count)
      end
      ids[at], ids[other] = ids[other], ids[at]
    end
    host:close()
  end)
end)
