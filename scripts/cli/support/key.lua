-- The file that holds the secret which a host shares with whoever issues its tokens.
local Log = require("cli.support.log")
local attempt = require("cli.support.attempt")
local native = require("cli.native")
local tl = require("tidelock")

local DIGITS = 64
local READ_MAX = 4096
local NO_SUCH_FILE = 2

local key = {}

---@param path string
---@return string hex
function key.read(path)
  local file, cause = io.open(path, "rb")
  if not file then error("--key: " .. cause, 0) end
  local hex = (file:read(READ_MAX) or ""):gsub("^\239\187\191", ""):match("^%s*(%x+)%s*$")
  file:close()
  if not hex or #hex ~= DIGITS then error(("--key: %s does not hold %d hex digits"):format(path, DIGITS), 0) end
  return hex
end

---@param path string
---@param log? Log
---@return string hex
function key.read_or_create(path, log)
  local file, _, code = io.open(path, "rb")
  if file then
    file:close()
  elseif code == NO_SUCH_FILE then
    local is_created, cause = native.create_secret(path, attempt(tl.key) .. "\n")
    if not is_created then error("--key: " .. cause, 0) end
    log = log or Log.new("info", "text")
    log:write("info", "created the key " .. path)
  end
  return key.read(path)
end

return key
