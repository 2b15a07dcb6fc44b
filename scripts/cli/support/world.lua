-- Creates a command's host, by default with the schema that the crowd and the traces use.
local attempt = require("cli.support.attempt")
local tl = require("tidelock")

local world = {}

world.schema = {
  player = {
    position = { type = "position", step = 0.01 },
    yaw = { type = "angle", step = 1 },
    animation = "animation",
    health = { type = "int", min = 0, max = 100 },
  },
}

---Creates a host, or fails with the cause alone.
---@param options table as for tl.host; the schema is the one above unless given
---@return tidelock.Host
function world.host(options)
  options.schema = options.schema or world.schema
  return attempt(tl.host, options)
end

return world
