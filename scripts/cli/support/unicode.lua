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

return unicode
