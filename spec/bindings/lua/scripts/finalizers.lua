-- Wherever a call lets the collector run, a finalizer closes, changes or ticks what that call is using.
local Fixture = require("spec.bindings.lua.support.fixture")
local collector = require("spec.bindings.lua.support.collector")
local compat = require("spec.support.compat")

local folder = ...
local MISCHIEF = {
  function(fixture)
    for _, name in ipairs(Fixture.CLOSABLE) do
      pcall(fixture[name].close, fixture[name])
    end
  end,
  function(fixture)
    pcall(fixture.host.set, fixture.host, fixture.avatar, { name = ("other"):rep(math.random(50)), bag = {} })
    pcall(fixture.host.despawn, fixture.host, fixture.avatar)
    pcall(fixture.peer.set, fixture.peer, "cat", { state = "changed", stats = {} })
    pcall(fixture.client.events, fixture.client)
    pcall(fixture.sim.step, fixture.sim, 10)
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
for _, call in ipairs(Fixture.CALLS) do
  for _, mischief in ipairs(Fixture.is_method(call) and MISCHIEF or {}) do
    for _, delay in ipairs({ 1, 2, 4 }) do
      local fixture = Fixture.new(folder)
      local arguments = fixture:arguments(call)
      countdown, act = delay, function() mischief(fixture) end
      -- A whole cycle at every chance.
      collector.pace("eager")
      plant()
      countdown = countdown + 1
      collectgarbage()
      pcall(call.action, compat.unpack(arguments))
      local has_acted = countdown <= 0
      countdown = 0
      collector.pace("usual")
      fixture:assert_sound()
      fixture:close()
      if not has_acted then break end
      interruptions = interruptions + 1
    end
  end
end
assert(interruptions > 100, "the finalizer ran in only " .. interruptions .. " calls")
