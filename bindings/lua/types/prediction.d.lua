---@meta
-- Types of steps and of the world that they are given, for editors and lua-language-server.

---Gives the avatar's fields that one input changes.
---@alias tidelock.Step userdata
---| fun(state: tidelock.State, name: string, fields: table, dt: number, world: tidelock.World): table?

---Gives the entity's fields that one tick changes.
---@alias tidelock.Simulate fun(state: tidelock.State, dt: number, world: tidelock.World): table?

---It lasts until the function returns. On a client it changes only the entities that are predicted.
---@class tidelock.World
---@field tick integer the host's tick that is being run
local World = {}

---@param id tidelock.Id
---@return tidelock.State?
function World:get(id) end

---@param id tidelock.Id
---@return number[]? position in the world
---@return number[]? rotation a quaternion
function World:pose(id) end

---The other entities within that distance of a place in the world, sorted.
---@param position number[]
---@param radius number
---@param kind? string
---@return integer[] ids
function World:near(position, radius, kind) end

---@param id tidelock.Id
---@param fields table<string, any>
function World:set(id, fields) end

---Keeps the entity's place and facing in the world.
---@param id tidelock.Id
---@param parent tidelock.Id|false
function World:set_parent(id, parent) end

---@param kind string
---@param fields? table<string, any>
---@return integer? id nil on a client that does not predict this spawn, and on a host that is full
function World:spawn(kind, fields) end

---@param id tidelock.Id
function World:despawn(id) end

---@param id tidelock.Id
---@param state string? nil to change only the speed
---@param options? { layer?: string, speed?: number }
function World:play(id, state, options) end

---Sends a reliable event, by default about the entity that is being stepped.
---@param name string
---@param fields? table<string, any>
---@param options? { about?: tidelock.Id }
function World:send(name, fields, options) end
