---@meta
-- Types of lag compensation, which docs/rewind.md explains.

---@class tidelock.Query
---@field from number[]
---@field radius number how near an entity's position must be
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
