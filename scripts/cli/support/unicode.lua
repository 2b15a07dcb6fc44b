-- Writes and checks UTF-8, for which LuaJIT has no library.
local unicode = {}

-- The well-formed sequences of several bytes: none is overlong, a surrogate or beyond U+10FFFF.
local SEQUENCES = {
  "^[\194-\223][\128-\191]()",
  "^\224[\160-\191][\128-\191]()",
  "^[\225-\236\238\239][\128-\191][\128-\191]()",
  "^\237[\128-\159][\128-\191]()",
  "^\240[\144-\191][\128-\191][\128-\191]()",
  "^[\241-\243][\128-\191][\128-\191][\128-\191]()",
  "^\244[\128-\143][\128-\191][\128-\191]()",
}

---@param point integer
---@return string
function unicode.char(point)
  if point < 0x80 then return string.char(point) end
  local tail, room = "", 0x40
  while point >= room do
    tail, point, room = string.char(0x80 + point % 0x40) .. tail, math.floor(point / 0x40), math.floor(room / 2)
  end
  return string.char(0x100 - 2 * room + point) .. tail
end

---@param text string
---@return integer? at the first byte that is no part of a character
function unicode.find_fault(text)
  local at = text:find("[\128-\255]")
  while at do
    local after
    for _, sequence in ipairs(SEQUENCES) do
      after = after or text:match(sequence, at)
    end
    if not after then return at end
    at = text:find("[\128-\255]", after)
  end
end

---@param text string
---@return integer characters or bytes, if it is not UTF-8
function unicode.length(text) return unicode.find_fault(text) and #text or #text:gsub("[\128-\191]", "") end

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

---@param text string in UTF-8 or UTF-16
---@return string utf8 with no byte order mark
function unicode.decode(text)
  -- Without a byte order mark, UTF-16 shows in the zero half of its first letter.
  local first, second = text:byte(1, 2)
  if text:find("^\255\254") or first ~= 0 and second == 0 then
    text = from_utf16(text, false)
  elseif text:find("^\254\255") or first == 0 and second and second ~= 0 then
    text = from_utf16(text, true)
  end
  return (text:gsub("^\u{FEFF}", ""))
end

return unicode
