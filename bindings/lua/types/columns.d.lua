---@meta
-- Types of writing many entities at once, which docs/lua-api.md explains.

---@class tidelock.Host
local Host = {}

---Sets numeric fields of many entities of one kind: all of them, or after an error none.
---@param ids tidelock.Id[]
---@param columns table<string, (number|boolean|string)[]> by field, a flat array with each entity's components in turn
function Host:set_columns(ids, columns) end
