-- A token, a listener and a client on loopback. The second argument is the transport, or "tls".
local equal = require("spec.support.equal")
local hunger = require("spec.allocation.support.hunger")
local stage = require("spec.allocation.support.stage")
local tl = hunger.tl

local folder, transport = ...
local is_secure, key = transport == "tls", tl.key()
local host = stage.host({ tick_rate = 500, events = { note = { text = "string" } } })
local id = host:spawn("crate", { label = ("large"):rep(600) })
local listening = { address = "127.0.0.1:0", key = key, transport = is_secure and "tcp" or transport }
if is_secure then
  listening.certificate, listening.private_key = folder .. "/host.pem", folder .. "/host.key"
end
local address = assert(host:listen(listening))

local function token() return tl.token({ key = key, address = address, identity = "ada", timeout = 1 }) end
local function dial()
  local route = { token = token(), transport = listening.transport, tls = is_secure, trusted = listening.certificate }
  route.renew = token
  return assert(tl.connect(route))
end

local client = dial()
local function is_equal()
  if stage.is_cut_off(client) then client = dial() end
  return equal(host:get(id), client:get(id))
end
stage.await("the world", is_equal)
host:set(id, { label = "small" })
client:send("note", { text = "hello" })
stage.await("the change", is_equal)
