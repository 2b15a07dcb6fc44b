-- A program that joins a crowd by a link on which segments come one at a time. It prints what the client then has.
local Client = require("spec.bindings.dialects.support.component_client")
local socket = require("socket")
local tl = require("tidelock")

local CROWD = 600

local host = assert(tl.host({
  schema = { player = { position = "position", a = "string", b = "string" } },
  admit = function() return true end,
  log = function() end,
}))
for id = 1, CROWD do
  local text = ("x"):rep(id % 50 == 0 and 1000 or id % 7)
  host:spawn("player", { id = id, a = text, b = text })
end
local mapping = { kinds = { player = { position = "position", ["data.a"] = "a", ["data.b"] = "b" } } }
local bound = assert(host:listen({ dialect = "component", mapping = mapping, address = "127.0.0.1:0" }))
local tcp, client = assert(socket.connect("127.0.0.1", bound:match("%d+$"))), Client.new(socket.gettime)
while client.count < CROWD or not client.entities[CROWD].b do
  tl.run(0.001)
  client:read(tcp)
  client:frame()
end
print(client.count .. " entities")
tcp:close()
host:close()
