---@meta cli.native
-- Types of what bindings/host/command gives the commands.

---@class Crowd
local Crowd = {}

---Moves everyone by a sixtieth of a second.
---@param host tidelock.Host
function Crowd:step(host) end

---@param number integer from 1
---@return integer id
function Crowd:id(number) end

local native = {}

---From here on the first SIGINT or SIGTERM only makes `interrupted` true.
function native.catch_interrupts() end

---@return boolean
function native.interrupted() end

---@return number seconds on a steady clock
function native.now() end

---@param wanted integer
---@return integer allowed
function native.allow_open_files(wanted) end

---@param a string
---@param b string
---@return boolean
function native.same_file(a, b) end

---Writes a new file that only its owner can read.
---@param path string
---@param text string
---@return true?
---@return string? message
function native.create_secret(path, text) end

---@param host tidelock.Host
---@param count integer
---@return Crowd
function native.crowd(host, count) end

---@param value any
---@return string
function native.json(value) end

---@param host tidelock.Host
---@param crowd Crowd
---@param clients integer
---@return table<string, any> figures
---@return number[] tick_seconds
---@return table<string, number[]> errors by tier
function native.bench(host, crowd, clients) end

return native
