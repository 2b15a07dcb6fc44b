-- The `tidelock` module for scenes. Each of its functions and methods runs short of memory. One that fails must blame
-- memory, and must work when it is called again with enough; one that only reads must not give a wrong answer.
local compat = require("spec.support.compat")
local equal = require("spec.support.equal")
local runner = require("runner")

local hunger = { is_over = false, errors = 0 }

local READERS = {}
for name in ("get sample entities get_past raycast overlap explain characters about encode decode"):gmatch("%S+") do
  READERS[name] = true
end

local function unwrap(ok, ...)
  if not ok then error(..., 0) end
  return ...
end

local function attempt(name, action, ...)
  local before = runner.refusals()
  local results = compat.pack((hunger.is_over and runner.fed or runner.hungry)(action, ...))
  local ok, value, message = results[1], results[2], results[3]
  if runner.refusals() == before then return unwrap(compat.unpack(results, 1, results.n)) end
  if ok and (value ~= nil or message == nil) then
    if READERS[name] and not equal(value, unwrap(runner.fed(action, ...))) then
      error(name .. " gave a wrong answer in place of an error", 0)
    end
    return compat.unpack(results, 2, results.n)
  end
  local cause = tostring(ok and message or value)
  hunger.errors = hunger.errors + 1
  results = compat.pack(unwrap(runner.fed(action, ...)))
  local is_declined_anyway = results[1] == nil and results[2] ~= nil
  -- The second is how Lua says that its stack could not grow.
  local is_named = cause:lower():find("memory") or cause:find("stack overflow")
  assert(is_named or is_declined_anyway, name .. " hid the cause: " .. cause)
  return compat.unpack(results, 1, results.n)
end

-- What a callback calls is left alone, so that its error passes through the engine.
local is_calling = false
local function leave(...)
  is_calling = false
  return unwrap(...)
end

local function starve(functions)
  for name, action in pairs(functions) do
    if type(action) == "function" then
      functions[name] = function(...)
        if is_calling then return action(...) end
        is_calling = true
        return leave(pcall(attempt, name, action, ...))
      end
    end
  end
end

-- Starves the module from here on. A scene calls this late if others cover what comes first.
function hunger.begin() hunger.is_over = false end

-- Memory is back for good.
function hunger.finish() hunger.is_over = true end

function hunger.has_struck() return runner.refusals() > 0 end

-- Holds when nothing was refused, so that a scene is known to do what it claims.
function hunger.expect(condition, what) assert(condition or hunger.has_struck(), what) end

hunger.tl = require("tidelock")
starve(hunger.tl)
starve(hunger.tl.formats)
for name, metatable in pairs(debug.getregistry()) do
  if tostring(name):find("^tidelock%.") and type(metatable) == "table" then starve(metatable.methods or {}) end
end

return hunger
