-- Loads a user's game script or bot script.
local attempt = require("cli.support.attempt")

---Runs a user's script, which can require the files beside it.
---@param path string
---@return any result
return function(path)
  local folder = path:match("^(.*)/") or "."
  package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(folder, folder, package.path)
  return attempt(attempt(loadfile, path, "t"))
end
