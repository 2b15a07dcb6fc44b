-- Reads a UTF-8 text file, without its byte order mark and with plain line feeds.

local NOT_UTF8 = ': the file is UTF-16 ("Unicode text"), or not text; save it as CSV in UTF-8 ("CSV UTF-8" in Excel)'

---@param path string
---@return string
return function(path)
  local file, cause = io.open(path, "rb")
  if not file then error(cause, 0) end
  local text, failure = file:read("a")
  file:close()
  if not text then error(("%s: %s"):format(path, failure), 0) end
  if text:find("\0", 1, true) then error(path .. NOT_UTF8, 0) end
  return (text:gsub("^\u{FEFF}", ""):gsub("\26$", ""):gsub("\r\r?\n", "\n"):gsub("\r", "\n"))
end
