-- Tells standard error how a long job is going. A short job prints nothing.
local native = require("cli.native")

local INTERVAL_SECONDS = 3

---@return fun(format: string, ...: any)
return function()
  local due = native.now() + INTERVAL_SECONDS
  return function(format, ...)
    if native.now() < due then return end
    due = native.now() + INTERVAL_SECONDS
    io.stderr:write(format:format(...), "\n")
  end
end
