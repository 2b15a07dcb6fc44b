-- Joins the host, and says in words how that stands.
local has_module, tl = pcall(require, "tidelock")
local movement = require("movement")

local NO_MODULE = [[LÖVE needs the module built for LuaJIT. From the project's root:

cmake -S . -B build-luajit -DTIDELOCK_LUA=luajit
cmake --build build-luajit

Or name its folder in LUA_CPATH. %s]]
local HOW_TO_SERVE = "Start one from the project's root:\n\n"
  .. "build-luajit/tidelock serve examples/arena/game.lua --policy examples/arena/policy.lua --bots 6"
local REASONS = {
  NO_ANSWER = "No host with this key answers. " .. HOW_TO_SERVE,
  HOST_CLOSED = "The host has shut down.",
  SERVER_FULL = "The arena is full.",
  WRONG_VERSION = "The host runs another version of Tidelock.",
}
local TIMEOUT_SECONDS = 3

---@class Connection
---@field options table<string, string>
---@field client? tidelock.Client
---@field title? string nil while all is well
---@field advice string
---@field has_failed boolean
local Connection = {}
Connection.__index = Connection

---@param arguments string[]
---@return Connection
function Connection.new(arguments)
  local options = { ["--connect"] = "127.0.0.1:4000", ["--key"] = "tidelock.key", ["--name"] = "guest" }
  local self = setmetatable({ options = options }, Connection)
  for index = 1, #arguments, 2 do
    if not (options[arguments[index]] and arguments[index + 1]) then
      io.stderr:write("usage: love examples/love [--name NAME] [--connect ADDRESS] [--key FILE]\n")
      os.exit(1)
    end
    options[arguments[index]] = arguments[index + 1]
  end
  self:open()
  return self
end

---@param title string
---@param advice string
function Connection:fail(title, advice)
  io.stderr:write(title, "\n", advice, "\n")
  self.title, self.has_failed = title, true
  self.advice = advice .. (has_module and "\n\nPress Enter to try again." or "")
end

function Connection:open()
  self:close()
  if not has_module then
    return self:fail(
      "The tidelock module is missing",
      NO_MODULE:format(("(%s)"):format(tostring(tl):match("[^\n]*[^:\n]")))
    )
  end
  local file, cause = io.open(self.options["--key"])
  if not file then return self:fail("There is no key", ("%s. A host makes it. %s"):format(cause, HOW_TO_SERVE)) end
  local key = (file:read("*a") or ""):match("%x*")
  file:close()
  -- A real game keeps the key from its players, and fetches each token from its login service.
  local grant =
    { key = key, address = self.options["--connect"], identity = self.options["--name"], timeout = TIMEOUT_SECONDS }
  local function token() return assert(tl.token(grant)) end
  local is_open, result = pcall(function() return assert(tl.connect({ token = token(), renew = token })) end)
  if not is_open then return self:fail("Cannot connect", (tostring(result):gsub("^[^ ]*:%d+: ", ""))) end
  self.client, self.has_failed = result, false
  -- The host runs these same rules.
  self.client:predict(movement.step, movement.simulate)
end

-- Takes in what has arrived, and moves the playback to the present.
function Connection:update()
  if self.has_failed then return end
  tl.run(0)
  local stats, address = self.client:stats(), self.options["--connect"]
  if stats.connection == "disconnected" then
    self:fail("Not connected to " .. address, REASONS[stats.reason] or tostring(stats.reason))
  else
    self.title = ({ connecting = "Connecting", reconnecting = "Reconnecting" })[stats.connection]
    self.advice = "to " .. address
  end
end

function Connection:close()
  if self.client then self.client:close() end
  self.client = nil
end

return Connection
