---@meta
-- Types of peers, which docs/peers.md explains.

---@class tidelock.PeerOptions
---@field name string
---@field secret string from tl.key_pair
---@field peers table<string, { key: string, address?: string }> the 1 to 7 others, by name
---@field listen? string
---@field policy? string a path
---@field interval? number between full exchanges: 1 to 600; 30 by default
---@field max_age? number of a message; 300 by default
---@field expire_after? number how long a character outlasts its last write; for ever by default
---@field max_characters? integer by default `set` stops at 1,024, and there is room for that many a member
---@field log_decisions? boolean
---@field discovery? { listen: string, announce?: string, network?: string }
---@field manual? boolean no sockets and no clock: use `advance` and `receive`
---@field plain? boolean the fixed format with no encryption, for talking to programs that know no other

---@class tidelock.CharacterFields
---@field state? string needed in the first write
---@field animation? string
---@field position? number[] x and y
---@field stats? table<string, number>
---@field romance? table<string, number>

---@class tidelock.Character
---@field id string
---@field state string
---@field animation string
---@field position number[]
---@field stats table<string, number>
---@field romance table<string, number>
---@field writer string
---@field version integer counts the changes seen by this peer
---@field time number of the write, since 1970

---@class tidelock.PeerEvent
---@field type "change"|"expire"|"refusal"|"decision"|"link"|"policy"
---@field id? string
---@field peer? string
---@field code? string
---@field text? string
---@field field? string that has a strategy of its own

---@class tidelock.PeerStats
---@field address? string
---@field discovery_address? string
---@field characters integer
---@field character_bytes integer
---@field links integer
---@field held integer writes that are not due yet
---@field other_policies integer peers that say they run another policy
---@field sent integer
---@field received integer
---@field refused integer
---@field duplicates integer sound messages with nothing new
---@field lost_events integer
---@field policy_version integer
---@field conflicts table<string, { kept: integer, replaced: integer, merged: integer }> by strategy

---@class tidelock.Peer
local Peer = {}

--- Fields left out stay as shown; a map that is given replaces the whole map.
---@param id string
---@param fields tidelock.CharacterFields
function Peer:set(id, fields) end

---@param id string
---@return tidelock.Character?
function Peer:get(id) end

---@return string[] ids in no order
function Peer:characters() end

---@return tidelock.PeerEvent[] events since the last call
function Peer:events() end

---@return tidelock.PeerStats
function Peer:stats() end

---@return true? reloaded
---@return string? cause
function Peer:reload() end

--- Sets a manual peer's clock, and returns what it has to send.
---@param time number since 1970
---@return { to: string, message: string }[]
function Peer:advance(time) end

--- Hands a manual peer one message.
---@param message string
---@return true? taken
---@return string? code of the refusal
function Peer:receive(message) end

function Peer:close() end

---@class tidelock
local tl = {}

---@param options tidelock.PeerOptions
---@return tidelock.Peer? peer nil if the policy cannot be loaded or an address cannot be bound
---@return string? cause
function tl.peer(options) end

---@param secret? string by default a new one
---@return string secret in hex
---@return string key the public one, in hex
function tl.key_pair(secret) end
