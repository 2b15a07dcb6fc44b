-- "Keyframes" in docs/protocol.md. A keyframe holds its header by name and its fields by number.
local Reader = require("spec.core.protocol.support.decoder.reader")
local word = require("spec.support.word")

local floor, length = math.floor, Reader.length
local OTHER_MODES = {
  resting = { "gliding", "stepping" },
  stepping = { "resting", "gliding" },
  gliding = { "resting", "stepping" },
}
local HEADER = { { "tier", 1 }, { "period", 2 }, { "audience", 2 } }
local BLANK_FIELD = { 0, 0, 0, 0, mode = "resting", grain = 1, bytes = "" }

local keyframe = {}

keyframe.blank = { tick = 0, tier = 0, period = 0, audience = 0, owner = 0, parent = 0, jumped = -math.huge }

local function half(value) return floor(value / 2) end
local function divide(value, divisor) return floor((value + half(divisor)) / divisor) end
local function turn(value, circle) return circle == 0 and value or (value + half(circle)) % circle - half(circle) end
local function clamp(value, low, high) return math.min(math.max(value, low), high) end

function keyframe.glide(field, lane, age, shift)
  if field.mode ~= "gliding" then return 0 end
  return divide(field.velocities[lane] * field.grain * math.min(age, 32768), 2 ^ shift)
end

local function read_form(reader, b)
  local mode = reader:bit() and OTHER_MODES[b.mode][reader:u(1) + 1] or b.mode
  if mode == "resting" then return mode, 1 end
  return mode, 1 + (b.mode == "resting" and reader:number(2) or reader:changed(2, b.grain - 1))
end

-- For each lane, the move in the base's grains and the order of its miss. `o` is given only where there is a trend.
local function forecast(context, field, b, o)
  local moves, orders, largest = {}, {}, 0
  for i = 1, field.width do
    if b.mode == "gliding" then
      moves[i] = divide(b.velocities[i] * math.min(context.age, 32768), 2 ^ context.shift)
      orders[i] = b.velocities[i] == 0 and 0 or math.min(field.width, 2)
    elseif o then
      local span = math.min(context.base.tick - context.older.tick, 32768)
      local ratio = floor(math.min(context.age, 4096) * (field.circle > 0 and 32768 or 65536) / (span * b.grain))
      local stride = turn(turn(b[i] - o[i], field.circle), 2 ^ 32)
      moves[i], orders[i] = divide(stride * ratio, 65536), stride == 0 and 0 or nil
      largest = math.max(largest, math.abs(moves[i]))
    else
      moves[i], orders[i] = 0, 3
    end
  end
  for i = 1, field.width do
    orders[i] = orders[i] or math.max(half(length(largest) + 1), 2)
  end
  return moves, orders
end

local function read_velocities(reader, context, new, b, misses, afresh)
  local goes_on = not afresh and new.mode == b.mode
  local is_new = not goes_on and new.mode ~= "resting"
  local stated, velocities = is_new and (#misses == 1 and 3 or reader:number(2)), {}
  for i, miss in ipairs(misses) do
    velocities[i] = is_new and reader:signed(miss == 0 and 0 or stated) or 0
    if goes_on and new.mode == "gliding" then
      local m, gain = clamp(miss, -64, 64), floor(384 * 2 ^ context.shift / clamp(context.age, 2, 32768))
      velocities[i] = divide(b.velocities[i] * b.grain, new.grain)
        + divide(m * gain, 256)
        + reader:signed(half(length(math.abs(m)) + 1))
    end
  end
  return velocities
end

local read = {}

function read.smooth(reader, field, listed, b, context, o)
  if not listed and b.mode == "resting" then return b end
  local base, older = context.base, context.older
  local trend = b.mode == "stepping" and o and o.mode == "stepping"
  trend = trend and base.jumped <= older.tick and older.tick < base.tick
  local afresh = context.jumps or b.mode == "resting"
  local new, misses, moves, orders = { mode = b.mode, grain = b.grain }, {}, {}, {}
  if listed then
    new.mode, new.grain = read_form(reader, b)
  end
  local circle, added = floor(field.circle / new.grain), math.max(length(b.grain) - length(new.grain), 0)
  if afresh then
    added = circle > 0 and length(floor(circle / 8)) or reader:number(2)
  else
    moves, orders = forecast(context, field, b, trend and o)
  end
  for i = 1, field.width do
    misses[i] = reader:signed(math.min((orders[i] or 0) + added, 50))
    local grains = divide(b[i] + (moves[i] or 0) * b.grain, new.grain) + misses[i]
    new[i] = (circle > 0 and grains % circle or grains) * new.grain
  end
  new.velocities = read_velocities(reader, context, new, b, misses, afresh)
  return new
end

function read.discrete(reader, field, listed, b)
  if not listed then return b end
  if field.type == "bool" then return { 1 - b[1] } end
  if field.type == "ref" then return { reader:id() } end
  if field.type == "flags" then return { word.value(word.bxor(word.of(b[1]), reader:wide_number(2))) } end
  if field.type == "animation" then
    return { b[1] + reader:signed(2), age = reader:number(1), is_logged = reader:bit() }
  end
  return { word.value(word.of(b[1]) + Reader.unzigzag(1 + reader:wide_number(field.type == "int" and 3 or 1))) }
end

function read.bulk(reader, _, listed, b)
  if not listed then return b end
  return reader:bit() and { is_apart = true, bytes = "" } or { bytes = reader:difference(b.bytes) }
end

local function read_list(reader, kind, is_visible)
  local listed = {}
  for first = 1, #kind, 8 do
    local group = {}
    for f = first, math.min(first + 7, #kind) do
      if is_visible(kind[f]) then group[#group + 1] = f end
    end
    if group[1] and (#kind <= 8 or reader:bit()) then
      for _, f in ipairs(group) do
        listed[f] = reader:bit()
      end
    end
  end
  return listed
end

-- `context` has kind, tick, shift, base and older.
function keyframe.read(reader, context, is_plain)
  local base, older = context.base, context.older or {}
  local key, has_header = { tick = context.tick, jumped = base.jumped }, not is_plain and reader:bit()
  for _, item in ipairs(HEADER) do
    key[item[1]] = has_header and reader:changed(item[2], base[item[1]]) or base[item[1]]
  end
  key.owner = has_header and reader:bit() and reader:client_id() or base.owner
  key.parent = has_header and reader:bit() and reader:id() or base.parent
  context.age, context.jumps = key.tick - base.tick, has_header and reader:bit()
  if context.jumps then key.jumped = key.tick - reader:number(0) end
  local function is_visible(field) return field.to ~= 3 and word.band(key.audience, field.to) == field.to end
  local listed = is_plain and {} or read_list(reader, context.kind, is_visible)
  for _, class in ipairs({ "smooth", "discrete", "bulk" }) do
    for f, field in ipairs(context.kind) do
      if field.class == class and is_visible(field) then
        key[f] = read[class](reader, field, listed[f], base[f] or BLANK_FIELD, context, older[f])
      end
    end
  end
  return key
end

return keyframe
