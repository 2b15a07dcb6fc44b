---@meta
-- Types of tl.scenario and its assertions, for editors and lua-language-server.

---It also takes what tl.host does, which then replaces the game's own.
---@class tidelock.ScenarioOptions: tidelock.Callbacks
---@field game? string|tidelock.Game a game script's path, or what one returns
---@field schema? tidelock.Schema instead of a game
---@field policy? string a file's path
---@field seed? integer of the network's luck
---@field tick_rate? number

---@class tidelock.JoinOptions: tidelock.SimClientOptions
---@field at? number[] where to put the avatar

---@class tidelock.Scenario
---@field host tidelock.Host
---@field sim tidelock.Sim
local Scenario = {}

---Adds a player.
---@param options? tidelock.JoinOptions
---@return tidelock.Client client
---@return integer avatar nil for a spectator
function Scenario:join(options) end

---Lets time pass. It fails if one of the policy's functions does.
---@param seconds number
function Scenario:run(seconds) end

---Lets time pass without the game's `tick`, so that everything comes to rest.
---@param seconds? number 3 by default
function Scenario:settle(seconds) end

---Each has its opposite under `assert.is_not`.
---@class luassert.internal
local assertions = {}

---The host shows the entity to the client, and it has arrived.
---@param client tidelock.Client
---@param id tidelock.Id? as spawn gives it
function assertions.sees(client, id) end

---The entity is visible to the client, in that tier.
---@param client tidelock.Client
---@param id tidelock.Id? as spawn gives it
---@param name string
function assertions.tier(client, id, name) end

---The client has exactly the host's state of all that it may see, or of one entity.
---@param client tidelock.Client
---@param id? tidelock.Id
function assertions.converged(client, id) end

---The client received at most this much during the last `run` or `settle`.
---@param client tidelock.Client
---@param bytes_per_second number on the wire
function assertions.bandwidth(client, bytes_per_second) end
