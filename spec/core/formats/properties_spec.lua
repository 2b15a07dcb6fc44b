-- Seeded values of each format, against its layout written again with string.pack.
local compat = require("spec.support.compat")
local formats = require("tidelock").formats
local lines = require("spec.core.formats.support.lines")
local word = require("spec.support.word")

local STATES = { [0] = "idle", "walk", "run", "attack", "cast", "hit", "death", "jump", "crouch", "use" }
local CHARACTERS = { "a", "Z", "\0", "\n", '"', "\\", "<", "é", "\u{2028}", "\u{1F9A6}" }
local SECRET = ("5e"):rep(32)
local random, pack = math.random, compat.binary.pack

local function unsigned() return random(0, 0xFFFFFFFF) end
local function wide() return random(2) == 1 and compat.random_int64() or unsigned() end
local function short() return random(-32768, 32767) end
local function single(number) return (compat.binary.unpack("f", pack("f", number))) end
local function double()
  local number = compat.binary.unpack("d", pack("i8", compat.random_int64()))
  return random(8) == 1 and ({ -0.0, 1 / 0, -1 / 0 })[random(3)] or number == number and number or 1.0
end
local function repeated(most, make)
  local pieces = {}
  for index = 1, random(0, most) do
    pieces[index] = make()
  end
  return table.concat(pieces)
end
local function data()
  return repeated(40, function() return string.char(random(0, 255)) end)
end
local function text()
  return repeated(12, function() return CHARACTERS[random(#CHARACTERS)] end)
end

-- Each gives a value, and its bytes if it knows them.
local samples = {}

function samples.anim_packet()
  local p =
    { entity_id = wide(), state = random(0, 9), frame = random(0, 65535), timestamp = word.value(-word.of(wide())) }
  p.state_name, p.loop = STATES[p.state], random(2) == 1
  return p, pack("<i8BI2i8B", p.entity_id, p.state, p.frame, p.timestamp, p.loop and 1 or 0)
end

function samples.anim_batch()
  local batch, body = { timestamp = wide(), states = {} }, {}
  for index = 1, random(0, 5) do
    batch.states[index], body[index] = samples.anim_packet()
  end
  return batch, pack("<I2i8", #body, batch.timestamp) .. table.concat(body)
end

function samples.state_update()
  local u = { timestamp = wide(), entity_id = wide(), priority = random(0, 255), sequence = unsigned() }
  local body = {}
  u.components = {}
  for index = 1, random(0, 4) do
    u.components[index] = { type = text(), data = data() }
    body[index] = pack("<s2s4", u.components[index].type, u.components[index].data)
  end
  return u, pack("<i8i8BI4I2", u.timestamp, u.entity_id, u.priority, u.sequence, #body) .. table.concat(body)
end

function samples.input_command()
  local c = { player_id = wide(), timestamp = wide(), sequence = unsigned(), input_type = text(), data = data() }
  return c, pack("<i8i8I4s2s4", c.player_id, c.timestamp, c.sequence, c.input_type, c.data)
end

for name, layout in pairs({
  position = { "<d", double, "x", "y" },
  velocity = { "<d", double, "vx", "vy" },
  health = { "<d", double, "current", "max" },
  stats = { "<d", double, "attack", "defense", "magic_power" },
  team = { "<i8", wide, "team_id" },
  level = { "<I4", unsigned, "level", "xp" },
  input = { "b", function() return random(-128, 127) end, "dx", "dy" },
  attack = { "<i8", wide, "target_id" },
  item = { "<i8", wide, "item_id" },
}) do
  samples["comp_" .. name] = function()
    local value, bytes = {}, ""
    for index = 3, #layout do
      value[layout[index]] = layout[2]()
      bytes = bytes .. pack(layout[1], value[layout[index]])
    end
    return value, bytes
  end
end

local function motion()
  local m = { qx = short(), qy = short(), qz = short(), quadrant_x = short(), quadrant_y = short(), velocity = {} }
  m.yaw, m.animation, m.velocity_raw = single(random() * 720 - 360), random(0, 65535), { short(), short(), short() }
  local bytes = pack("<hhhhhf", m.qx, m.qy, m.qz, m.quadrant_x, m.quadrant_y, m.yaw)
  for axis, steps in ipairs(m.velocity_raw) do
    m.velocity[axis], bytes = single(steps * single(0.1)), bytes .. pack("<h", steps)
  end
  return m, bytes .. pack("<I2", m.animation)
end

function samples.quant_sync()
  local sync, body = motion()
  sync.is_falling = random(2) == 1
  return sync, "\4\1\0" .. body .. (sync.is_falling and "\1" or "\0")
end

function samples.quant_update()
  local update, body = motion()
  update.entity_id, update.flags = unsigned(), unsigned()
  return update, pack("<BI2I4", 4, 4, update.entity_id) .. body .. pack("<I4", update.flags)
end

function samples.quant_position()
  local x, y, z, column, row = random(0, 1023), random(0, 1023), short(), short(), short()
  local world = { x = column * 102400.0 + x * 100, y = row * 102400.0 + y * 100, z = z * 100.0 }
  return world, pack("<hhhhh", x, y, z, column, row)
end

function samples.peer_signed()
  local state = { characterId = "c" .. text(), animation = text(), currentState = "s" .. text(), romanceStats = {} }
  state.position = { x = single(random() * 1e4), y = single(-random() * 1e-7) }
  state.gameStats = { [text():gsub("%z", "")] = random() * 10 ^ random(-30, 30) }
  state.lastUpdate = ("2031-05-%02dT01:02:03.%d1+05:45"):format(random(31), random(9999))
  return { type = "state_sync", from = text(), to = text(), timestamp = "2031-06-01T00:00:00Z", state = state }
end

function samples.actor()
  local delta = { [text():gsub("%z", "")] = { text(), wide(), random() + 1, formats.null, {}, false } }
  local update = { actorId = "a" .. text(), sequence = random(1000), deltaState = delta }
  return { type = "actor:update", timestamp = unsigned(), updates = { update } }
end

local function encode(format, value)
  value.key_seed = format == "peer_signed" and SECRET or nil
  local bytes = formats.encode(format, value)
  value.key_seed = nil
  return bytes
end

local function describe_round_trips(format)
  describe(format, function()
    local count = format == "peer_signed" and 20 or 200
    before_each(function() math.randomseed(7) end)

    it("has its layout, and comes back from it through Lua and through the command", function()
      local hexes = {}
      for index = 1, count do
        local value, expected = samples[format]()
        local bytes = encode(format, value)
        hexes[index] = lines.hex(bytes)
        if expected then assert.equal(lines.hex(expected), hexes[index]) end
        assert.same(lines.exact(value), lines.exact(formats.decode(format, bytes)))
      end
      local texts = lines.answers({ "decode", format }, hexes)
      for index, line in ipairs(format == "peer_signed" and texts or {}) do
        texts[index] = ('{"key_seed":"%s",%s'):format(SECRET, line:sub(2))
      end
      assert.same(hexes, lines.answers({ "encode", format }, texts))
    end)

    it("is refused when cut short at any byte", function()
      for _ = 1, count / 20 do
        local bytes = encode(format, (samples[format]()))
        for size = 0, #bytes - 1 do
          local value, cause = formats.decode(format, bytes:sub(1, size))
          assert.is_nil(value)
          assert(
            cause:find("^truncated")
              or cause:find("^wrong length")
              or cause:find("JSON")
              or cause:find("UTF")
              or size == 0,
            cause
          )
        end
      end
    end)

    it("gives a cause, or a value that it can encode, when a byte is changed", function()
      for _ = 1, count do
        local bytes = encode(format, (samples[format]()))
        local at = random(#bytes)
        local value, cause =
          formats.decode(format, bytes:sub(1, at - 1) .. pack("B", random(0, 255)) .. bytes:sub(at + 1))
        assert.is_string(value and encode(format, value) or cause)
      end
    end)
  end)
end

for _, format in ipairs(formats.names) do
  -- A checksum cannot be decoded.
  if format ~= "peer_checksum" then describe_round_trips(format) end
end

describe("the quadrant quantizer", function()
  it("errs by half a step at most, on any grid", function()
    math.randomseed(7)
    for _, grid in ipairs({
      { step = 100 },
      { step = 4 },
      { step = 1, quadrant = 32767 },
      { step = 0.25, quadrant = 64 },
    }) do
      for _ = 1, 500 do
        local world = { x = (random() - 0.5) * 4e6, y = (random() - 0.5) * 1e3, z = short() * random() * grid.step }
        local back = formats.decode("quant_position", formats.encode("quant_position", world, grid), grid)
        for axis, given in pairs(world) do
          assert.near(given, back[axis], grid.step / 2)
        end
      end
    end
  end)
end)

describe("the change check", function()
  it("agrees with a table of the last states recorded", function()
    math.randomseed(7)
    local tracker, last = formats.tracker(), {}
    for _ = 1, 20000 do
      local id, state, action = random(-150, 150) * 0x10000000000, random(0, 2), random(4)
      assert(tracker:changed(id, state) == (last[id] ~= state))
      if action == 1 then
        last[id] = nil
        tracker:forget(id)
      elseif action == 2 then
        last[id] = state
        tracker:record(id, state)
      end
    end
  end)
end)
