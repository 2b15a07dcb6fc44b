---@meta
-- Types of the dialects and of the game's own transport, for editors and lua-language-server.

---@alias tidelock.Dialect "component"|"actor"|"quantized"|"animation"

---In each table, the game's fields by the format's, by the name of a kind, an input or an event.
---@class tidelock.Mapping
---@field kinds? table<string, table<string, string>>
---@field inputs? table<string, table<string, string>>
---@field events? table<string, table<string, string>>
---@field step? number of quantized positions
---@field quadrant? number of quantized positions
---@field queue? integer messages that a client can hold until its next frame

---The game may change `identity` and `role`.
---@class tidelock.Admission
---@field dialect tidelock.Dialect
---@field address string
---@field name? string what the client calls itself, unchecked
---@field identity string at first, the address
---@field role string

---@class tidelock.AttachOptions
---@field dialect? tidelock.Dialect with none, the client is Tidelock's own
---@field mapping? tidelock.Mapping
---@field identity? string
---@field role? string
---@field send fun(bytes: string) runs within a tick, and cannot use the host

---@class tidelock.Host
local Host = {}

---Adds a client on a transport of the game's own.
---@param options tidelock.AttachOptions
---@return integer? client_id nil if the host is full
---@return string? message
function Host:attach(options) end

---@param client_id integer
---@param bytes string one whole message
---@return true? taken
---@return string? message
function Host:receive(client_id, bytes) end

---@param client_id integer
---@return true? detached
---@return string? message
function Host:detach(client_id) end

---@class tidelock.Client
local Client = {}

---Gives a client with `send` one packet from its host.
---@param bytes string
---@return true? taken nil if it is over 1,200 bytes
---@return string? message
function Client:receive(bytes) end
