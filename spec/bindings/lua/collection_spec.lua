-- Each script has a Lua state of its own, after whose closing the runner counts what is left.
local starve = require("spec.allocation.support.starve")

local function run(script, argument)
  starve({ script = "spec/bindings/lua/scripts/" .. script .. ".lua", argument = argument })()
end

describe("nothing crashes or leaks", function()
  it("when objects are collected in any order", function() run("orders") end)

  it("when a finalizer uses objects in the middle of any call", function() run("finalizers") end)

  it("when a finalizer brings objects back before their own have run", function() run("resurrection") end)

  it("when the game has stopped the collector, which LuaJIT does for a finalizer too", function() run("stopped") end)

  for _, when in ipairs({ "before", "after" }) do
    it(
      ("when a finalizer makes every call as the state closes, %s the module's own"):format(when),
      function() run("closing", when) end
    )
  end
end)
