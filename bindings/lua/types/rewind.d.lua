---@meta
-- Types of lag compensation and of poses in the world, which docs/rewind.md and docs/hierarchy.md explain.

---Exactly one of the three shapes.
---@class tidelock.Part
---@field sphere? { radius: number }
---@field capsule? { radius: number, height: number } along z, from tip to tip
---@field box? number[] the full lengths of its sides
---@field offset? number[]

---One shape, or else named parts.
---@class tidelock.Body: tidelock.Part
---@field parts? table<string, tidelock.Part>

---@class tidelock.Query
---@field from? number[] by default where the client saw its avatar
---@field offset? number[] from that avatar, turning with it
---@field radius? number how near an entity's body, or else its position, must be; 0 by default
---@field client? integer search what this client was drawing at its last input; without it, the present
---@field kind? string
---@field layer? integer by default that of the client's avatar, or 0

---@class tidelock.Ray: tidelock.Query
---@field direction number[] of any length
---@field range? number

---@class tidelock.Hit
---@field id integer
---@field kind string
---@field distance number along the ray, or from the centre
---@field position number[] in the world, at the time searched
---@field point? number[] on the body, if the kind has one
---@field normal? number[] out of the body
---@field part? string

---@class tidelock.Host
local Host = {}

---@param ray tidelock.Ray
---@return tidelock.Hit[] hits nearest first
function Host:raycast(ray) end

---@param query tidelock.Query
---@return tidelock.Hit[] hits nearest first
function Host:overlap(query) end

---@param id tidelock.Id
---@param seconds number before the last tick
---@return tidelock.State?
function Host:get_past(id, seconds) end

---@param client_id integer
---@return number seconds before the last tick, at which a query for that client looks
function Host:lag(client_id) end

---Where a query for that client takes an entity to be.
---@param id tidelock.Id
---@param client_id integer
---@return number[]? position nil if the entity did not exist then
---@return number[]? rotation a quaternion
function Host:seen_pose(id, client_id) end

---@param id tidelock.Id
---@param seconds? number before the last tick; without it, the present
---@return number[]? position nil if the entity did not exist then
---@return number[]? rotation a quaternion
function Host:world_pose(id, seconds) end

---Keeps the entity's place and facing in the world.
---@param id tidelock.Id
---@param parent tidelock.Id|false
function Host:set_parent(id, parent) end
