---@meta
-- Types of host:inspect, for editors and lua-language-server.

---@class tidelock.Host
local Host = {}

---Switches the inspector on. Its address must be on loopback, and is by default a free port there.
---@param options? { address?: string }
---@return string? url of the page, with its token
---@return string? message if the address cannot be bound
function Host:inspect(options) end
