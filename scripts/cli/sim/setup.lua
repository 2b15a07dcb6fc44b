-- The options that `sim` and `tune` share: what is played, to whom, and over which link.
local attempt = require("cli.support.attempt")
local native = require("cli.native")
local open_source = require("cli.trace.source")
local tl = require("tidelock")
local world = require("cli.support.world")

---@class SimSetup
---@field source Source
---@field tick_rate number
---@field link tidelock.SimClientOptions
---@field seed integer
---@field viewer? string

local setup = {}

local LINK = { "link", "latency", "jitter", "loss", "burst" }

---@param before Option[]
---@param after Option[]
---@return Option[]
function setup.options(before, after)
  local all = { { "--trace FILE", "a recording, or CSV of time, id, x, y, z and yaw", required = true } }
  local shared = {
    { "--link NAME", "lan, wifi, mobile, satellite or tor; the next four change it" },
    { "--latency S", "seconds each way", numbers = { 0, 60 } },
    { "--jitter S", "seconds more or less", numbers = { 0, 60 } },
    { "--loss SHARE", "of datagrams, each way", numbers = { 0, 1 } },
    { "--burst S", "loss comes in outages of this mean length", numbers = { 0, 60 } },
    { "--seed N", "of the network's chances", default = 1, integers = { 0, 2 ^ 53 } },
    { "--teleport D", "a longer step between rows is a teleport", default = 3, numbers = { 0, 1e15 } },
    { "--viewer ID", "see from this entity, or a recorded client's avatar, not as a spectator" },
  }
  for _, list in ipairs({ before, shared, after }) do
    table.move(list, 1, #list, #all + 1, all)
  end
  return all
end

---@param values table<string, any>
---@param usual_rate fun(source: Source): number the tick rate if none is given
---@return SimSetup
function setup.read(values, usual_rate)
  local source, link = open_source(values.trace, values.teleport), {}
  if values.viewer and not source.has(values.viewer) then
    error(('--viewer: the trace has no id "%s"'):format(values.viewer), 0)
  end
  for _, name in ipairs(LINK) do
    link[name] = values[name]
  end
  -- The library knows the links' names, and a wrong one should fail before any file is touched.
  local host = world.host({})
  local sim = tl.sim(host)
  attempt(sim.connect, sim, link)
  host:close()
  local tick_rate = values.tick_rate or usual_rate(source)
  return { source = source, tick_rate = tick_rate, link = link, seed = values.seed, viewer = values.viewer }
end

---@param self SimSetup
---@return string
function setup.describe(self)
  local link = { self.link.link and self.link.link .. " link" }
  for index = 2, #LINK do
    local value = self.link[LINK[index]]
    if value then link[#link + 1] = ("%s %g"):format(LINK[index], value) end
  end
  local viewer, network = tostring(self.viewer or "a spectator"):gsub("^%d+$", "id %0"), table.concat(link, ", ")
  return ("%g ticks a second, seen by %s; %s"):format(self.tick_rate, viewer, link[1] and network or "a perfect link")
end

---Fails if the policy does not load.
---@param self SimSetup
---@param policy string
---@return string[] paths of the policy, and of each file that it asks for
function setup.policy_files(self, policy)
  local host =
    world.host({ schema = self.source.schema, policy = policy, tick_rate = self.tick_rate, log = function() end })
  local paths = native.policy_files(host)
  host:close()
  return paths
end

return setup
