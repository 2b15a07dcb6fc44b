-- Loads a game script.
local native = require("cli.native")
local run_script = require("cli.support.script")

local KEYS = {
  "schema",
  "inputs",
  "events",
  "step",
  "history",
  "start",
  "tick",
  "join",
  "leave",
  "input",
  "event",
  "admit",
  "dialects",
}
for _, name in ipairs(native.game_limits()) do
  KEYS[#KEYS + 1] = name
end

-- The others are limits or functions, but for `step`, which tl.host checks.
local TYPES = { schema = "table", inputs = "table", events = "table", history = "boolean", dialects = "table" }

---@param path string
---@return tidelock.Game
return function(path)
  local game = run_script(path)
  if type(game) ~= "table" then
    error(("%s: a game script returns a table, as in return { schema = ... }, not %s"):format(path, type(game)), 0)
  end
  local known = {}
  for _, name in ipairs(KEYS) do
    local wanted, given = TYPES[name] or name:find("^max_") and "number" or "function", type(game[name])
    if given ~= wanted and name ~= "step" and (given ~= "nil" or name == "schema") then
      error(("%s: %s must be a %s, not %s"):format(path, name, wanted, given), 0)
    end
    known[name] = game[name]
  end
  for name in pairs(game) do
    if known[name] == nil then
      error(('%s: unknown key "%s" (there are %s)'):format(path, name, table.concat(KEYS, ", ")), 0)
    end
  end
  local is_sound, cause = pcall(native.check_dialects, known.dialects)
  if not is_sound then error(("%s: %s"):format(path, cause), 0) end
  return known
end
