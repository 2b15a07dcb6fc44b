-- Loads a user's game script or bot script, and checks what it returns.
local attempt = require("cli.support.attempt")
local native = require("cli.native")

local KEYS = {}
local NAMES = "schema inputs events step simulate history bodies start tick join leave input event admit dialects"
for name in NAMES:gmatch("%S+") do
  KEYS[#KEYS + 1] = name
end
local LIMITS = native.game_limits()
table.move(LIMITS, 1, #LIMITS, #KEYS + 1, KEYS)

-- The other keys are limits or functions, except `step`, whose type tl.host checks.
local TYPES = {
  schema = "table",
  inputs = "table",
  events = "table",
  history = "boolean",
  bodies = "table",
  simulate = "table",
  dialects = "table",
}

local user_script = {}

---A script can require the files beside it.
---@param path string
---@return any result
local function run_script(path)
  local folder = path:match("^(.*)/") or "."
  package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(folder, folder, package.path)
  return attempt(attempt(loadfile, path, "t"))
end

---@param path string
---@return tidelock.BotScript
function user_script.load_bot(path)
  local script = run_script(path)
  if type(script) == "function" then return script end
  error(("%s: a bot script returns a function of the client, not %s"):format(path, type(script)), 0)
end

---@param path string
---@return tidelock.Game
function user_script.load_game(path)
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

return user_script
