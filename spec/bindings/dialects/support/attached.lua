-- A simulated host with attached clients, whose messages a spec reads by the format's layout alone.
local Folder = require("spec.support.folder")
local tl = require("tidelock")

local Attached = {}
Attached.__index = Attached

-- `options` are those of tl.host, but `policy` is Lua source.
function Attached.new(options)
  local self = setmetatable({ folder = Folder.new(), avatars = {} }, Attached)
  options.policy = self.folder:write("policy.lua", options.policy or "return {}")
  options.join = options.join
    or function(host, client)
      self.avatars[client.id] = host:spawn("player")
      return self.avatars[client.id]
    end
  self.host = assert(tl.host(options))
  self.sim = tl.sim(self.host, { seed = 1 })
  return self
end

-- The client's `take` steps the world, and returns what it was sent meanwhile, each message through `decode`.
function Attached:attach(dialect, mapping, decode)
  local inbox = {}
  local id = assert(self.host:attach({
    dialect = dialect,
    mapping = mapping,
    send = function(bytes) table.insert(inbox, decode(bytes)) end,
  }))
  local client = { id = id, avatar = self.avatars[id] }
  function client.say(bytes) assert(self.host:receive(id, bytes)) end
  function client.take(ticks)
    self.sim:step(ticks or 1)
    local taken = inbox
    inbox = {}
    return taken
  end
  return client
end

function Attached:close()
  self.host:close()
  self.folder:remove()
end

return Attached
