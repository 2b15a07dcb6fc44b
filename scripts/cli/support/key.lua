-- Reads and creates the key file. It holds the secret which a host shares with whoever issues its tokens.
local WholeFile = require("cli.support.whole_file")
local attempt = require("cli.support.attempt")
local native = require("cli.native")
local tl = require("tidelock")

local DIGITS = 64
local READ_MAX = 4096

local key = {}

---@param path string
---@return string hex
function key.read(path)
  local file, cause = io.open(path, "rb")
  if not file then error("--key: " .. cause, 0) end
  local bytes, failure = file:read(READ_MAX)
  file:close()
  if failure then error(("--key: %s: %s"):format(path, failure), 0) end
  -- A key that PowerShell saved has a byte order mark, and a zero byte beside each digit.
  local hex = (bytes or ""):gsub("^[\128-\255]+", ""):gsub("[^\1-\255]", ""):match("^%s*(%x+)%s*$")
  if not hex or #hex ~= DIGITS then error(("--key: %s does not hold %d hex digits"):format(path, DIGITS), 0) end
  return hex
end

---An empty file counts as none. If another process creates the key first, its key is used.
---@param path string
---@param log Log
---@return string hex
function key.read_or_create(path, log)
  if not native.same_file(path, path) or native.file_size(path) == 0 then
    local is_created, cause, exists = WholeFile.create(path, attempt(tl.key) .. "\n", "secret")
    if not (is_created or exists) then error("--key: " .. cause, 0) end
    if is_created then log:write("info", "created the key " .. path) end
  end
  return key.read(path)
end

return key
