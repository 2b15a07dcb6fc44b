---@meta
-- The methods for clients' writes. Each of a client's gives a sequence number, or nil and a message.

---@class tidelock.Client
local Client = {}

---@param id tidelock.Id
---@param fields table<string, any>
---@return integer? sequence
---@return string? message
function Client:set(id, fields) end

---@param kind string
---@param fields? table<string, any>
---@return integer? sequence
---@return string? message
function Client:spawn(kind, fields) end

---@param id tidelock.Id
---@return integer? sequence
---@return string? message
function Client:despawn(id) end

---@param id tidelock.Id
---@return integer? sequence
---@return string? message
function Client:request(id) end

---@param id tidelock.Id
---@return integer? sequence
---@return string? message
function Client:release(id) end

---@class tidelock.Decision
---@field id integer
---@field field string
---@field strategy "timestamp"|"priority"|"last_write"|"function"
---@field outcome "kept"|"replaced"|"merged"
---@field held_by? integer nil for the host
---@field written_by integer
---@field time number

---@class tidelock.Host
local Host = {}

---@param id tidelock.Id
---@return integer version
---@return integer? writer nil for the host
function Host:version(id) end

---Drains the latest conflicts.
---@return tidelock.Decision[]
function Host:decisions() end
