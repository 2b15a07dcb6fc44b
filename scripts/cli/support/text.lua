-- Reads a text file as UTF-8 with plain line feeds, however it was saved.
local unicode = require("cli.support.unicode")

---@param path string
---@return string
return function(path)
  local file, cause = io.open(path, "rb")
  if not file then error(cause, 0) end
  local text, failure = file:read("a")
  file:close()
  if not text then error(("%s: %s"):format(path, failure), 0) end
  text = unicode.decode(text)
  if text:find("\0", 1, true) then error(path .. ": not a text file; save it as CSV in UTF-8", 0) end
  return (text:gsub("\26$", ""):gsub("\r\r?\n", "\n"):gsub("\r", "\n"))
end
