-- Loads a game script.
local run_script = require("cli.support.script")

local KEYS = { "schema", "inputs", "events", "step", "history", "start", "tick", "join", "leave", "input", "event" }

-- The others are functions, but for `step`, which tl.host checks.
local TYPES = { schema = "table", inputs = "table", events = "table", history = "boolean" }

---@param path string
---@return tidelock.Game
return function(path)
  local game = run_script(path)
  if type(game) ~= "table" then
    error(("%s: a game script returns a table, as in return { schema = ... }, not %s"):format(path, type(game)), 0)
  end
  local known = {}
  for _, name in ipairs(KEYS) do
    local wanted, given = TYPES[name] or "function", type(game[name])
    if given ~= wanted and name ~= "step" and (given ~= "nil" or name == "schema") then
      error(("%s: %s must be a %s, not %s"):format(path, name, wanted, given), 0)
    end
    known[name] = game[name]
  end
  for name in pairs(game) do
    if not known[name] then
      error(('%s: unknown key "%s" (there are %s)'):format(path, name, table.concat(KEYS, ", ")), 0)
    end
  end
  return known
end
