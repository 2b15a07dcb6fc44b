-- Reads a text file as UTF-8 with plain line feeds, however it was saved.
local unicode = require("cli.support.unicode")

---@param bytes string
---@param is_big_endian boolean
---@return string
local function from_utf16(bytes, is_big_endian)
  local characters, high = {}, 0
  for at = 1, #bytes - 1, 2 do
    local first, second = bytes:byte(at, at + 1)
    local unit = is_big_endian and first * 256 + second or second * 256 + first
    if unit < 0xD800 or unit > 0xDFFF then
      characters[#characters + 1] = unicode.char(unit)
    elseif unit < 0xDC00 then
      high = unit - 0xD800
    else
      characters[#characters + 1] = unicode.char(0x10000 + high * 0x400 + unit - 0xDC00)
    end
  end
  return table.concat(characters)
end

---@param path string
---@return string
return function(path)
  local file, cause = io.open(path, "rb")
  if not file then error(cause, 0) end
  local text, failure = file:read("a")
  file:close()
  if not text then error(("%s: %s"):format(path, failure), 0) end
  -- Without a byte order mark, UTF-16 shows in the zero half of its first letter.
  local first, second = text:byte(1, 2)
  if text:find("^\255\254") or first ~= 0 and second == 0 then
    text = from_utf16(text, false)
  elseif text:find("^\254\255") or first == 0 and second and second ~= 0 then
    text = from_utf16(text, true)
  end
  if text:find("\0", 1, true) then error(path .. ": not a text file; save it as CSV in UTF-8", 0) end
  return (text:gsub("^\u{FEFF}", ""):gsub("\26$", ""):gsub("\r\r?\n", "\n"):gsub("\r", "\n"))
end
