---@meta
-- Types of host:explain, for editors and lua-language-server.

---@alias tidelock.Cause
---| "view"|"classify"|"layer"|"viewpoint"|"tier"|"avatar"|"spectator"|"everywhere"|"child"|"parent"|"pending"

---@class tidelock.Explanation
---@field visible boolean
---@field cause tidelock.Cause
---@field cause_line? string as "file:number"
---@field distance? number to the client's nearest viewpoint
---@field text string all of this, in sentences
---@field tier? string
---@field tier_line? string
---@field status? "sent"|"rest"|"tolerance"|"rate"|"budget"|"link"|"policy"
---@field last_sent? number seconds ago
---@field bytes_per_second number
---@field predicted boolean the client is told to predict it
---@field corrections table<string, integer> by field of its kind, as the client last reported

---@class tidelock.Host
local Host = {}

---Why the client has what it has of the entity, as of the last tick.
---@param id tidelock.Id
---@param client_id integer
---@return tidelock.Explanation
function Host:explain(id, client_id) end
