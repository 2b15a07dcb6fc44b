---@meta
-- Types of the buffer for animation packets, which docs/formats.md explains.

---@class tidelock.AnimationBufferOptions
---@field delay? number 0 to 10; 0.15 by default
---@field depth? integer packets that may wait for one entity: up to 256; 16 by default
---@field max_entities? integer up to 65,536; 1,024 by default

---@class tidelock.BufferedPacket
---@field entity_id integer
---@field timestamp integer microseconds
---@field state integer
---@field state_name? string given, and never read
---@field frame? integer
---@field loop? boolean

---@class tidelock.AnimationBufferStats
---@field entities integer
---@field waiting integer
---@field received integer
---@field released integer
---@field duplicates integer
---@field stale integer
---@field overflowed integer
---@field refused integer
---@field cleared integer
---@field late integer
---@field mistimed integer
---@field malformed integer
---@field evicted integer

---@class tidelock.AnimationBuffer
local Buffer = {}

---@param packet tidelock.BufferedPacket
---@param now number seconds, on any clock
function Buffer:push(packet, now) end

---@param bytes string a packet or a batch
---@param now number
---@return true? taken
---@return string? message
function Buffer:receive(bytes, now) end

---Releases the oldest packet whose time has come.
---@param now number
---@param into? table filled in place of a new one
---@return tidelock.BufferedPacket?
---@return ("first"|"change"|"replay"|"refresh")?
function Buffer:pop(now, into) end

---@param entity_id tidelock.Id
---@param into? table
---@return tidelock.BufferedPacket? packet the last that was released
function Buffer:current(entity_id, into) end

---@param entity_id tidelock.Id
function Buffer:clear(entity_id) end

---Also forgets the sender's clock.
function Buffer:clear_all() end

---@return tidelock.AnimationBufferStats
function Buffer:stats() end

function Buffer:close() end

---@class tidelock
local tl = {}

---@param options? tidelock.AnimationBufferOptions
---@return tidelock.AnimationBuffer
function tl.animation_buffer(options) end
