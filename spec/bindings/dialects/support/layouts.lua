-- The fixed formats' bytes, read and written without the engine's codecs.
local binary = require("spec.support.compat").binary

local layouts = {}

function layouts.state_update(bytes)
  local update, count, at = { components = {}, size = #bytes }
  update.timestamp, update.id, update.priority, update.sequence, count, at = binary.unpack("<i8i8BI4I2", bytes)
  for _ = 1, count do
    local name, data
    name, data, at = binary.unpack("<s2s4", bytes, at)
    update.components[name] = data
  end
  assert(at == #bytes + 1)
  return update
end

function layouts.command(name, data, sequence, player)
  return binary.pack("<i8i8I4s2s4", player or 0, 0, sequence or 0, name, data)
end

function layouts.quantized_update(bytes)
  local f = { binary.unpack("<BI2I4i2i2i2i2i2fi2i2i2I2I4", bytes) }
  assert(#bytes == 33 and f[1] == 4 and f[2] == 4)
  return {
    id = f[3],
    steps = { f[4], f[5], f[6] },
    quadrant = { f[7], f[8] },
    yaw = f[9],
    velocity = { f[10], f[11], f[12] },
    animation = f[13],
    flags = f[14],
  }
end

function layouts.sync(steps, yaw, animation)
  return binary.pack("<BI2i2i2i2i2i2fi2i2i2I2B", 4, 1, steps[1], steps[2], steps[3], 0, 0, yaw, 0, 0, 0, animation, 0)
end

-- A packet reads as a batch of one, which says that it is not.
function layouts.animations(bytes)
  local packets = { is_batch = #bytes ~= 20 }
  assert(#bytes == 20 or #bytes == 10 + 20 * binary.unpack("<I2", bytes))
  for at = packets.is_batch and 11 or 1, #bytes, 20 do
    local id, state, frame, timestamp, loop = binary.unpack("<i8BI2i8B", bytes, at)
    table.insert(packets, { id = id, state = state, frame = frame, timestamp = timestamp, loop = loop })
  end
  return packets
end

function layouts.animation(id, state) return binary.pack("<i8BI2i8B", id, state, 0, 0, 1) end

return layouts
