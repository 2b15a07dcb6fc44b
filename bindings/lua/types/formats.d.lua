---@meta
-- Types of tl.formats, which docs/formats.md explains.

---@alias tidelock.Format
---| "anim_packet" | "anim_batch" | "state_update" | "input_command"
---| "comp_position" | "comp_velocity" | "comp_health" | "comp_stats" | "comp_team"
---| "comp_level" | "comp_input" | "comp_attack" | "comp_item"
---| "quant_position" | "quant_sync" | "quant_update" | "peer_checksum" | "peer_signed" | "actor"

---@class tidelock.FormatOptions
---@field step? number of quant_position; 100 by default
---@field quadrant? number of quant_position; 102,400 by default
---@field key? string the public key, in hex, that a peer_signed message must carry

---@class tidelock.Formats
---@field names tidelock.Format[]
---@field null lightuserdata JSON's null, in an actor message
local formats = {}

---Raises the cause if the format cannot hold the value.
---@param format tidelock.Format
---@param value table|string a string only for an actor message's JSON
---@param options? tidelock.FormatOptions
---@return string bytes
function formats.encode(format, value, options) end

---@param format tidelock.Format
---@param bytes string
---@param options? tidelock.FormatOptions
---@return table? value
---@return string? cause
function formats.decode(format, bytes, options) end

---@return tidelock.Tracker
function formats.tracker() end

---The change check of a sender of animation packets.
---@class tidelock.Tracker
local Tracker = {}

---@param entity_id tidelock.Id
---@param state integer
---@return boolean changed whether the entity is new, or its state differs from the one recorded
function Tracker:changed(entity_id, state) end

---@param entity_id tidelock.Id
---@param state integer
function Tracker:record(entity_id, state) end

---@param entity_id tidelock.Id
function Tracker:forget(entity_id) end
