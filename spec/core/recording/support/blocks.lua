-- Takes a recording apart and seals it again, from docs/recording.md alone.
local binary = require("spec.support.compat").binary
local word = require("spec.support.word")

local blocks = {}

local xor = word.bxor
local function turn(wide, by) return word.bor(word.lshift(wide, by), word.rshift(wide, 64 - by)) end
local function constant(letters) return word.from_bytes(letters:reverse()) end

local function sip_hash(offset, bytes)
  local a, b = xor(constant("somepseu"), offset), constant("dorandom")
  local c, d = xor(constant("lygenera"), offset), constant("tedbytes")
  local function rounds(count)
    for _ = 1, count do
      a, c = a + b, c + d
      b, d, a = xor(turn(b, 13), a), xor(turn(d, 16), c), turn(a, 32)
      c, a = c + b, a + d
      b, d, c = xor(turn(b, 17), c), xor(turn(d, 21), a), turn(c, 32)
    end
  end
  bytes = bytes .. ("\0"):rep(7 - #bytes % 8) .. string.char(#bytes % 256)
  for at = 1, #bytes, 8 do
    local wide = word.from_bytes(bytes, at)
    d = xor(d, wide)
    rounds(2)
    a = xor(a, wide)
  end
  c = xor(c, 255)
  rounds(4)
  return word.to_bytes(xor(xor(a, b), xor(c, d))):sub(1, 4)
end

-- Most blocks are sealed over and over with no change.
local known = {}
local function checksum(offset, bytes)
  local key = offset .. " " .. bytes
  known[key] = known[key] or sip_hash(offset, bytes)
  return known[key]
end

function blocks.split(bytes)
  local list, at = {}, 17
  while at <= #bytes do
    local size = binary.unpack("<I4", bytes, at + 1)
    list[#list + 1] = { type = bytes:sub(at, at), contents = bytes:sub(at + 13, at + 12 + size), last = at + 12 + size }
    at = at + 13 + size
  end
  return list
end

function blocks.head(type, size, contents_checksum, offset)
  local head = type .. binary.pack("<I4", size) .. contents_checksum
  return head .. checksum(offset, head)
end

function blocks.join(list, version)
  local bytes = "\x89TLREC\r\n" .. binary.pack("<I4", version or 2)
  bytes = bytes .. checksum(0, bytes)
  for _, block in ipairs(list) do
    bytes = bytes
      .. blocks.head(block.type, #block.contents, checksum(#bytes, block.contents), #bytes)
      .. block.contents
  end
  return bytes
end

return blocks
