-- Opens the listeners that the options of `serve` or `replay` ask for, and handles their SIGHUP.
local attempt = require("cli.support.attempt")
local native = require("cli.native")

local listeners = {}

local DIALECTS = { "component", "actor", "quantized", "animation" }
local NEEDS_WEB = { "files", "origins", "guests" }
local NEEDS_STREAM = { "certificate", "private_key", "tls_proxy", "trusted_proxies" }

local COUNT, SECONDS = { 1, 2 ^ 31 - 1 }, { 0.001, 1e9 }
-- None has a default here, as each kind of listener has its own.
---@type Option[]
local LIMITS = {
  { "--max-handshakes N", "connections not yet admitted", integers = COUNT },
  { "--max-per-address N", "connections from one address", integers = COUNT },
  { "--max-message BYTES", "the longest message on a stream", integers = COUNT },
  { "--max-rate N", "messages a second from one client", integers = COUNT },
  { "--read-timeout S", "for a stream's handshake, and for each message", numbers = SECONDS },
  { "--write-timeout S", "for a stream's client to read", numbers = SECONDS },
  { "--ping-interval S", "between pings on a stream", numbers = SECONDS },
}

---@param options Option[] a command's
function listeners.add_limits(options) table.move(LIMITS, 1, #LIMITS, #options + 1, options) end

---@param values table<string, any>
local function check(values)
  for _, name in ipairs(NEEDS_WEB) do
    if values[name] and not values.web and not (name == "origins" and values.actor) then
      error(("--%s needs --web"):format((name:gsub("_", "-"))), 0)
    end
  end
  for _, name in ipairs(NEEDS_STREAM) do
    if values[name] and not (values.tcp or values.web or values.component or values.actor) then
      error(("--%s needs a listener on a stream, such as --web"):format((name:gsub("_", "-"))), 0)
    end
  end
  if values.files and not native.same_file(values.files, values.files .. "/.") then
    error(("--files: %s is not a folder"):format(values.files), 0)
  end
end

---@param values table<string, any>
---@param secret string
---@return table options for host:listen
local function web_options(values, secret)
  local beside_game = values.operand and (values.operand:match("^.*/") or "") .. "web"
  return {
    transport = "websocket",
    address = values.web,
    key = secret,
    files = values.files or beside_game,
    origins = values.origins and { values.origins },
    guests = values.guests and "any",
  }
end

---Adds the options that all listeners share.
---@param host tidelock.Host
---@param values table<string, any>
---@param options table
---@param is_stream boolean
---@return string address
local function listen(host, values, options, is_stream)
  for _, limit in ipairs(LIMITS) do
    local name = limit[1]:match("%w%S*"):gsub("-", "_")
    options[name] = (is_stream or name ~= "max_message") and values[name] or nil
  end
  if is_stream then
    options.certificate, options.private_key = values.certificate, values.private_key
    options.tls_proxy = values.tls_proxy
    options.trusted_proxies = values.trusted_proxies and { values.trusted_proxies }
  end
  return attempt(host.listen, host, options)
end

---@param host tidelock.Host
---@param values table<string, any>
---@param name tidelock.Dialect
---@param mapping? tidelock.Mapping
---@return string address
local function open_dialect(host, values, name, mapping)
  if not mapping then error(("--%s needs a game script with dialects = { %s = { ... } }"):format(name, name), 0) end
  local options = { dialect = name, mapping = mapping, address = values[name] }
  options.origins = name == "actor" and values.origins and { values.origins } or nil
  return listen(host, values, options, name == "component" or name == "actor")
end

---A token must name a public address, which a host behind NAT may not reach itself, so the bound one comes first.
---@param bound string
---@param public? string
---@return string addresses with a comma between
local function own_address(bound, public)
  if not public then return bound end
  local own = bound:gsub("^0%.0%.0%.0:", "127.0.0.1:"):gsub("^%[::%]:", "127.0.0.1:")
  return own .. "," .. public:match("[^, ]+"):gsub(":0$", bound:match(":%d+$"))
end

---@param host tidelock.Host
---@param values table<string, any>
---@param secret string
---@param mappings table<string, tidelock.Mapping> by dialect
---@return string address for the tokens of clients in this process
---@return string[] lines that say where it listens
function listeners.open(host, values, secret, mappings)
  check(values)
  local public = values.public_address and table.concat(values.public_address, ",")
  local udp = { address = values.listen, public_address = public, key = secret, token_lifetime = values.token_lifetime }
  local bound = listen(host, values, udp, false)
  local lines = { "listening on " .. bound }
  local tcp = values.tcp and listen(host, values, { transport = "tcp", address = values.tcp, key = secret }, true)
  if tcp then table.insert(lines, "tcp on " .. tcp) end
  local web = values.web and listen(host, values, web_options(values, secret), true)
  if web then table.insert(lines, ("web on %s://%s/"):format(values.certificate and "https" or "http", web)) end
  for _, name in ipairs(DIALECTS) do
    if values[name] then
      table.insert(lines, ("%s on %s"):format(name, open_dialect(host, values, name, mappings[name])))
    end
  end
  if values.inspect or values.inspect_address then
    table.insert(lines, "inspector on " .. attempt(host.inspect, host, { address = values.inspect_address }))
  end
  return own_address(bound, public), lines
end

---Rereads the certificates and the policy, if SIGHUP has come since the last call.
---@param host tidelock.Host
---@param policy? string
---@param log Log
function listeners.answer_hangup(host, policy, log)
  if not native.take_hangup() then return end
  native.reread_certificates(host)
  if not policy then return end
  local version, cause = host:reload()
  if version then return log:write("info", ("%s: reloaded as version %d"):format(policy, version)) end
  log:write("error", ("%s (version %d stays)"):format(cause, host:policy_version()))
end

return listeners
