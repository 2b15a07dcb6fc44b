-- Opens the listeners that `serve` was asked for.
local attempt = require("cli.support.attempt")
local native = require("cli.native")

local listeners = {}

local DIALECTS = { "component", "actor", "quantized", "animation" }
local NEEDS_WEB = { "files", "origins", "public_guests", "no_guests" }

---@param values table<string, any>
local function check(values)
  for _, name in ipairs(NEEDS_WEB) do
    if values[name] and not values.web and not (name == "origins" and values.actor) then
      error(("--%s needs --web"):format((name:gsub("_", "-"))), 0)
    end
  end
  if values.public_guests and values.no_guests then error("--public-guests and --no-guests exclude each other", 0) end
  if
    (values.certificate or values.private_key) and not (values.tcp or values.web or values.component or values.actor)
  then
    error("--certificate and --private-key need a listener on a stream, such as --web", 0)
  end
  if values.files and not native.same_file(values.files, values.files .. "/.") then
    error(("--files: %s is not a folder"):format(values.files), 0)
  end
end

---@param values table<string, any>
---@return table options for host:listen, but for the keys
local function web_options(values)
  local beside_game = values.operand and (values.operand:match("^.*/") or "") .. "web"
  return {
    transport = "websocket",
    address = values.web,
    files = values.files or beside_game,
    origins = values.origins and { values.origins },
    guests = values.public_guests and "any" or not values.no_guests and "local" or nil,
  }
end

---@param host tidelock.Host
---@param values table<string, any>
---@param name tidelock.Dialect
---@param mapping? tidelock.Mapping
---@return string address
local function open_dialect(host, values, name, mapping)
  if not mapping then error(("--%s needs a game script with dialects = { %s = { ... } }"):format(name, name), 0) end
  local options = { dialect = name, mapping = mapping, address = values[name] }
  if name == "component" or name == "actor" then
    options.certificate, options.private_key = values.certificate, values.private_key
    options.origins = name == "actor" and values.origins and { values.origins } or nil
  end
  return attempt(host.listen, host, options)
end

---@param host tidelock.Host
---@param values table<string, any>
---@param secret string
---@param mappings table<string, tidelock.Mapping> by dialect
---@return string public_address the one that tokens name
---@return string[] lines that say where it listens
function listeners.open(host, values, secret, mappings)
  check(values)
  local bound =
    attempt(host.listen, host, { address = values.listen, public_address = values.public_address, key = secret })
  local lines = { "listening on " .. bound }
  local function open_stream(options)
    options.key, options.certificate, options.private_key = secret, values.certificate, values.private_key
    native.allow_open_files(2 * values.max_clients + 2048)
    return attempt(host.listen, host, options)
  end
  if values.tcp then table.insert(lines, "tcp on " .. open_stream({ transport = "tcp", address = values.tcp })) end
  if values.web then
    table.insert(
      lines,
      ("web on %s://%s/"):format(values.certificate and "https" or "http", open_stream(web_options(values)))
    )
  end
  for _, name in ipairs(DIALECTS) do
    if values[name] then
      table.insert(lines, ("%s on %s"):format(name, open_dialect(host, values, name, mappings[name])))
    end
  end
  if values.inspect or values.inspect_address then
    table.insert(lines, "inspector on " .. attempt(host.inspect, host, { address = values.inspect_address }))
  end
  return ((values.public_address or bound):gsub(":0$", bound:match(":%d+$"))), lines
end

return listeners
