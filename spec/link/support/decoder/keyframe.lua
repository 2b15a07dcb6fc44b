-- "Keyframes" in docs/protocol.md. A keyframe holds its header by name and its fields by number.
local Reader = require("spec.link.support.decoder.reader")

local length = Reader.length
local OTHER_MODES = {
  resting = { "gliding", "stepping" },
  stepping = { "resting", "gliding" },
  gliding = { "resting", "stepping" },
}
local HEADER = { { "tier", 1 }, { "period", 2 }, { "audience", 2 }, { "owner", 6 }, { "parent", 10 } }
local BLANK_FIELD = { 0, 0, 0, 0, mode = "resting", grain = 1, bytes = "" }

local keyframe = {}

keyframe.blank = { tick = 0, tier = 0, period = 0, audience = 0, owner = 0, parent = 0, jumped = -math.huge }

local function divide(value, divisor) return (value + divisor // 2) // divisor end
local function turn(value, circle) return circle == 0 and value or (value + circle // 2) % circle - circle // 2 end
local function clamp(value, low, high) return math.min(math.max(value, low), high) end

function keyframe.glide(field, lane, age, shift)
  if field.mode ~= "gliding" then return 0 end
  return divide(field.velocities[lane] * field.grain * math.min(age, 32768), 1 << shift)
end

local function read_form(reader, b)
  local mode = reader:bit() and OTHER_MODES[b.mode][reader:u(1) + 1] or b.mode
  if mode == "resting" then return mode, 1 end
  return mode, 1 + (b.mode == "resting" and reader:number(2) or reader:changed(2, b.grain - 1))
end

-- `o` is given only where there is a trend.
local function predict(context, field, b, o)
  local moves, largest = {}, 0
  for i = 1, field.width do
    local move = keyframe.glide(b, i, context.age, context.shift)
    if o then
      local span = context.base.tick - context.older.tick
      move = divide(turn(b[i] - o[i], field.circle) * math.min(context.age, 4096), span)
      if field.circle > 0 then move = move < 0 and -(-move // 2) or move // 2 end
    end
    moves[i] = context.jumps and 0 or move
    largest = math.max(largest, math.abs(moves[i]))
  end
  return moves, largest
end

local function read_velocity(reader, context, new, b, lane, miss, afresh)
  if new.mode == "gliding" and b.mode == "gliding" and not afresh then
    return divide(b.velocities[lane] * b.grain, new.grain)
      + divide(clamp(miss, -64, 64) * (2 << context.shift), clamp(context.age, 2, 32768))
      + reader:signed(2)
  end
  local has_hint = new.mode == "stepping" and (afresh or b.mode ~= "stepping")
  return (new.mode == "gliding" or has_hint) and reader:signed(3) or 0
end

local read = {}

function read.smooth(reader, field, listed, b, context, o)
  if not listed and b.mode == "resting" then return b end
  local base, older = context.base, context.older
  local trend = b.mode == "stepping" and o and o.mode == "stepping"
  trend = trend and base.jumped <= older.tick and older.tick < base.tick
  local afresh = context.jumps or b.mode == "resting"
  local new, misses = { mode = b.mode, grain = b.grain, velocities = {} }, {}
  if listed then
    new.mode, new.grain = read_form(reader, b)
  end
  local moves, largest = predict(context, field, b, trend and o)
  local stated = afresh and reader:number(2)
  for i, move in ipairs(moves) do
    new[i], misses[i] = b[i], 0
    if listed or not trend or b[i] ~= o[i] then
      local order = stated
        or b.mode == "gliding" and 2 + math.max(length(b.grain) - length(new.grain), 0)
        or clamp(length(divide(math.abs(move) + largest, new.grain)) - (field.circle > 0 and 1 or 3), 1, 48)
      misses[i] = reader:signed(order)
      local grains = divide(b[i] + move, new.grain) + misses[i]
      new[i] = (field.circle > 0 and grains % (field.circle // new.grain) or grains) * new.grain
    end
  end
  for i, miss in ipairs(misses) do
    new.velocities[i] = read_velocity(reader, context, new, b, i, miss, afresh)
  end
  return new
end

function read.discrete(reader, field, listed, b)
  if not listed then return b end
  if field.type == "bool" then return { 1 - b[1] } end
  if field.type == "ref" then return { reader:number(10) } end
  if field.type == "flags" then return { b[1] ~ reader:number(2) } end
  if field.type == "animation" then
    return { b[1] + reader:signed(2), age = reader:number(1), is_logged = reader:bit() }
  end
  return { b[1] + Reader.unzigzag(1 + reader:number(field.type == "int" and 3 or 1)) }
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
  context.age, context.jumps = key.tick - base.tick, has_header and reader:bit()
  if context.jumps then key.jumped = key.tick - reader:number(0) end
  local function is_visible(field) return field.to ~= 3 and key.audience & field.to == field.to end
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
