-- Turns a failed call into the one line that the command prints.

---Calls a function that raises on misuse or returns nil and a message, and fails with the cause alone: a user has no
---use for the command's own file and line, nor for a traceback.
---@param action function
---@param ... any
---@return any
return function(action, ...)
  local has_returned, result, message = pcall(action, ...)
  if has_returned and not (result == nil and message) then return result end
  local cause = tostring(has_returned and message or result)
  error((cause:gsub("\nstack traceback:.*", ""):gsub("%s*\n%s*", " ")), 0)
end
