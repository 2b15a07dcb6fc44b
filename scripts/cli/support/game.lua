-- Loads a game script.
local attempt = require("cli.support.attempt")

local KEYS = { "schema", "start", "tick", "join", "leave" }

---@param path string
---@return tidelock.Game
return function(path)
  local folder = path:match("^(.*)/") or "."
  package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(folder, folder, package.path)
  local game = attempt(attempt(loadfile, path, "t"))
  if type(game) ~= "table" then
    error(("%s: a game script returns a table, as in return { schema = ... }, not %s"):format(path, type(game)), 0)
  end
  local known = {}
  for _, name in ipairs(KEYS) do
    local wanted, given = name == "schema" and "table" or "function", type(game[name])
    if given ~= wanted and (given ~= "nil" or name == "schema") then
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
