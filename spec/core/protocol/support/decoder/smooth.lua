-- "Smooth fields" in docs/protocol.md. A field holds its lanes by number, and its form and `velocities` by name.
local arithmetic = require("spec.core.protocol.support.decoder.arithmetic")

local abs, max, min = math.abs, math.max, math.min
local clamp, divide, length = arithmetic.clamp, arithmetic.divide, arithmetic.length
local power, quotient, turn = arithmetic.power, arithmetic.quotient, arithmetic.turn

local GLIDING_SHARES, OTHER_SHARES = { [0] = 0, 64, 48, 48, 48 }, { [0] = 0, 128, 90, 73, 64 }
-- What the bits 0, 1 0 and 1 1 stand for, by the base's mode.
local NEXT_MODES = {
  exact = { "stepping", "resting", "gliding" },
  resting = { "gliding", "stepping", "resting" },
  stepping = { "resting", "stepping", "gliding" },
  gliding = { "resting", "gliding", "stepping" },
}

local smooth = {}

function smooth.is_moving(form, lane) return arithmetic.has_bit(form.moving, lane - 1) end

local is_moving = smooth.is_moving

local function grain_of(form)
  local count, is_gliding = 0, form.mode == "gliding"
  for lane = 1, 4 do
    if is_moving(form, lane) then count = count + 1 end
  end
  local share = (is_gliding and GLIDING_SHARES or OTHER_SHARES)[count]
  return max(quotient(form.tolerance * share + (is_gliding and 32 or 0), 64), 1)
end

function smooth.glide(value, lane, age, shift)
  if value.mode ~= "gliding" then return 0 end
  return divide(value.velocities[lane] * value.grain * min(age, 32768), power(shift))
end

local function around(field, unit) return quotient(field.circle + unit - 1, unit) end

local function read_form(reader, field, b, new, context)
  local row = b.mode == "resting" and new.tolerance == 0 and "exact" or b.mode
  new.mode = NEXT_MODES[row][reader:bit() and 2 + reader:u(1) or 1]
  context.note(row .. " to " .. new.mode)
  if new.mode == "resting" then
    new.moving = 0
  elseif field.width == 1 or not reader:bit() then
    new.moving = power(field.width) - 1
  elseif field.width == 3 and not reader:bit() then
    new.moving = 3
    context.note("level mask")
  else
    new.moving = reader:u(field.width)
    context.note("stated mask")
  end
end

local function forecast_glide(lanes, b, context)
  for i, lane in ipairs(lanes) do
    lane.move = smooth.glide(b, i, context.age, context.shift)
    lane.order = lane.was_moving and 1 or 0
  end
end

local function forecast_step(lanes, field, b, o, context)
  local erratic, sizes = b.tolerance ~= 0 and 1 or 0, 0
  local span = min(context.base.tick - context.older.tick, 32768)
  local ratio = quotient(min(context.age, 4096) * 16384 * (field.circle > 0 and 3 - erratic or 4), span)
  for i, lane in ipairs(lanes) do
    lane.stride = turn(turn(b[i] - o[i], field.circle), power(32))
    lane.move = divide(lane.stride * ratio, 65536)
    sizes = arithmetic.bor(sizes, abs(lane.move))
  end
  local n = length(arithmetic.bor(divide(sizes, b.grain), 4)) + (erratic == 1 and 1 or field.width > 1 and -1 or 0)
  local common = max(quotient(n, 2), length(quotient(ratio, 65536) + 1) - 1)
  for _, lane in ipairs(lanes) do
    lane.order = lane.stride ~= 0 and common or 0
  end
  context.note(erratic == 1 and "erratic step" or "exact step")
end

-- Returns which forecast applied, if any.
local function forecast(lanes, field, b, o, context)
  local base, older = context.base, context.older
  if context.far then return nil end
  if b.mode == "gliding" then
    forecast_glide(lanes, b, context)
    return "glide"
  end
  if b.mode ~= "stepping" or not o or o.mode ~= "stepping" then return nil end
  if base.jumped > older.tick or older.tick >= base.tick then return nil end
  forecast_step(lanes, field, b, o, context)
  return "step"
end

local function adjust_orders(lanes, b, context)
  for _, lane in ipairs(lanes) do
    if lane.was_moving and b.grain > lane.unit then
      lane.order = lane.order + length(b.grain) - length(lane.unit)
      context.note("finer grain")
    end
    if lane.is_moving and not lane.was_moving then lane.order = 1 end
  end
end

-- Reads `sized(k)` into that member of the chosen lanes.
local function read_sized(reader, lanes, member, k, is_chosen)
  local size
  for i, lane in ipairs(lanes) do
    if is_chosen(lane, i) then
      size = size or reader:number(k)
      lane[member] = reader:zigzagged(size)
    end
  end
end

local function read_glide_misses(reader, lanes, field, b, new, context)
  local v = b.velocities
  local has_slow_height = field.width == 3 and 4 * abs(v[3]) <= max(abs(v[1]), abs(v[2]))
  if has_slow_height and new.mode == "gliding" and lanes[3].is_moving then
    lanes[3].is_kept = reader:bit()
    context.note(lanes[3].is_kept and "kept height" or "corrected height")
  end
  for _, lane in ipairs(lanes) do
    if lane.is_coded and not lane.is_kept then lane.miss = reader:near(lane.order) end
  end
end

local function read_step_misses(reader, lanes)
  for _, lane in ipairs(lanes) do
    if lane.is_coded then lane.miss = reader:signed(lane.order) end
  end
end

local function read_other_misses(reader, lanes, field, b, new, context)
  local function has_moved(lane) return lane.is_moving or lane.was_moving end
  if not context.far and (new.moving ~= 0 or b.moving ~= 0) then
    read_sized(reader, lanes, "miss", 1, has_moved)
    for _, lane in ipairs(lanes) do
      if lane.is_coded and not has_moved(lane) then lane.miss = reader:signed(0) end
    end
  elseif field.circle > 0 then
    lanes[1].miss = reader:signed(length(quotient(around(field, new.grain), 4)))
  elseif field.width == 3 then
    read_sized(reader, lanes, "miss", 3, function(lane, i) return lane.is_coded and i < 3 end)
    read_sized(reader, lanes, "miss", 0, function(lane, i) return lane.is_coded and i == 3 end)
  else
    read_sized(reader, lanes, "miss", 3, function(lane) return lane.is_coded end)
  end
end

local function read_changed_velocities(reader, lanes, b, new, context)
  local gain = quotient(256 * power(context.shift), clamp(context.age, 2, 32768))
  local path, least = #lanes > 1 and 2 or 1, 0
  for i, lane in ipairs(lanes) do
    if lane.is_moving then
      local m = clamp(lane.miss, -64, 64)
      local k = length(arithmetic.bor(quotient(gain * (4 + 9 * min(abs(m), 8)) * path, 2048), 1))
      local off = lane.is_kept and 0 or reader:near(max(k, least))
      if m ~= 0 then context.note("acceleration") end
      if m ~= 0 and least > k then context.note("sharp turn") end
      new.velocities[i] = divide(b.velocities[i] * b.grain, new.grain) + divide(3 * path * m * gain, 512) + off
      least = clamp(length(arithmetic.zigzag(off)) - 2, least, 32)
    end
  end
end

local function read_new_velocities(reader, lanes, b, new, context)
  local is_gliding = new.mode == "gliding"
  if not (is_gliding or reader:bit()) or new.moving == 0 then return end
  read_sized(reader, lanes, "velocity", 2, function(lane) return lane.is_moving end)
  local scale = is_gliding and power(context.shift) or 8
  local started = context.follows and not context.far and b.mode == "resting" and context.age > 0
  context.note(started and "velocity since the entry" or is_gliding and "new velocity" or "hint")
  for i, lane in ipairs(lanes) do
    local expected = started and divide(clamp(lane.miss, -power(20), power(20)) * scale, context.age) or 0
    if lane.is_moving then new.velocities[i] = lane.velocity + expected end
  end
end

-- `b` and `o` are the field in the base and in the keyframe before it.
function smooth.read(reader, field, listed, b, context, o, tolerance)
  local new = { tolerance = tolerance, mode = b.mode, moving = b.moving, velocities = {} }
  if listed then read_form(reader, field, b, new, context) end
  new.grain = grain_of(new)
  local lanes = {}
  for i = 1, field.width do
    local lane = { move = 0, order = 0, miss = 0, is_moving = is_moving(new, i), was_moving = is_moving(b, i) }
    lane.is_coded, lane.unit = listed or lane.is_moving, lane.is_moving and new.grain or 1
    lanes[i], new[i], new.velocities[i] = lane, b[i], 0
  end
  if not listed and b.mode == "resting" then return new end

  local applied = forecast(lanes, field, b, o, context)
  adjust_orders(lanes, b, context)
  local read_misses = applied == "glide" and read_glide_misses or applied and read_step_misses or read_other_misses
  read_misses(reader, lanes, field, b, new, context)
  context.note(applied and ("%s forecast of %s"):format(applied, field.type) or "no forecast")
  for i, lane in ipairs(lanes) do
    if lane.is_coded then
      local count = divide(b[i] + lane.move, lane.unit) + lane.miss
      new[i] = (field.circle > 0 and count % around(field, lane.unit) or count) * lane.unit
    else
      context.note("still lane")
    end
  end
  if new.mode == "gliding" and applied == "glide" then
    read_changed_velocities(reader, lanes, b, new, context)
  elseif new.mode ~= "resting" and (new.mode ~= b.mode or context.far) then
    read_new_velocities(reader, lanes, b, new, context)
  end
  return new
end

return smooth
