-- The collector, in the same words for both Luas.
local compat = require("spec.support.compat")

local collector = {}

-- An object with this finalizer. LuaJIT gives none to a table.
function collector.finalized(finalizer)
  if not compat.IS_LUAJIT then return setmetatable({}, { __gc = finalizer }) end
  local proxy = newproxy(true) -- luacheck: globals newproxy
  getmetatable(proxy).__gc = finalizer
  return proxy
end

-- As 5.4's pause, multiplier and step size, and then LuaJIT's multiplier.
local PACES = { eager = { 1, 1000, 40, 0 }, usual = { 200, 100, 13, 200 }, creeping = { 200, 1, 1, 1 } }

function collector.pace(name)
  local pause, multiplier, step, luajit_multiplier = compat.unpack(PACES[name])
  if not compat.IS_LUAJIT then return collectgarbage("incremental", pause, multiplier, step) end
  collectgarbage("setpause", pause)
  collectgarbage("setstepmul", luajit_multiplier)
end

return collector
