-- Loading the module, which must work afterwards however the first attempt ended.
local runner = require("runner")

local ok, failure = runner.hungry(require, "tidelock")
assert(ok or failure:find("memory"), failure)
collectgarbage()
-- LuaJIT remembers that a module failed to load.
package.loaded.tidelock = nil
local tl = require("tidelock")
local host = assert(tl.host({ schema = { rock = { size = "int" } } }))
local sim = tl.sim(host)
local id, client = host:spawn("rock", { size = 3 }), sim:connect()
sim:step(10)
assert(client:get(id).size == 3)
