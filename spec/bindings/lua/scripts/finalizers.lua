-- Wherever a call lets the collector run, a finalizer closes, changes or ticks what that call is using.
local Cast = require("spec.bindings.lua.support.cast")
local collector = require("spec.bindings.lua.support.collector")
local compat = require("spec.support.compat")

local folder = ...
local MISCHIEF = {
  function(cast)
    for _, name in ipairs(Cast.CLOSABLE) do
      pcall(cast[name].close, cast[name])
    end
  end,
  function(cast)
    pcall(cast.host.set, cast.host, cast.avatar, { name = ("other"):rep(math.random(50)), bag = {} })
    pcall(cast.host.despawn, cast.host, cast.avatar)
    pcall(cast.peer.set, cast.peer, "cat", { state = "changed", stats = {} })
    pcall(cast.client.events, cast.client)
    pcall(cast.sim.step, cast.sim, 10)
  end,
}

local countdown, act
local function plant()
  collector.finalized(function()
    countdown = countdown - 1
    if countdown == 0 then
      act()
    elseif countdown > 0 then
      plant()
    end
  end)
end

local interruptions = 0
for _, call in ipairs(Cast.CALLS) do
  for _, mischief in ipairs(Cast.is_method(call) and MISCHIEF or {}) do
    for _, moment in ipairs({ 1, 2, 4 }) do
      local cast = Cast.new(folder)
      local arguments = cast:arguments(call)
      countdown, act = moment, function() mischief(cast) end
      -- A whole cycle at every chance.
      collector.pace("eager")
      plant()
      countdown = countdown + 1
      collectgarbage()
      pcall(call.action, compat.unpack(arguments))
      local has_acted = countdown <= 0
      countdown = 0
      collector.pace("usual")
      cast:assert_sound()
      cast:close()
      if not has_acted then break end
      interruptions = interruptions + 1
    end
  end
end
assert(interruptions > 100, "the finalizer ran in only " .. interruptions .. " calls")
