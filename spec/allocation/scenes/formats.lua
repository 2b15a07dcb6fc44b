-- The codecs of the fixed formats, the tracker and the animation buffer.
local compat = require("spec.support.compat")
local hunger = require("spec.allocation.support.hunger")
local tl = hunger.tl

local layouts = require("spec.bindings.dialects.support.layouts")

local formats = tl.formats
local SAMPLES = {
  { "anim_packet", layouts.animation(7, 1) },
  { "quant_sync", layouts.sync({ 1, 2, 3 }, 90, 1) },
  { "input_command", layouts.command("move", "\1\0", 1) },
  { "state_update", compat.binary.pack("<i8i8BI4I2s2s4", 1, 2, 1, 3, 1, "name", "ada") },
  { "actor", '{"clientId":"ada","clientVersion":"1","type":"client:ready"}' },
}
for _, sample in ipairs(SAMPLES) do
  assert(formats.encode(sample[1], assert(formats.decode(sample[1], sample[2]))) == sample[2], sample[1])
end

local TIME = "2024-01-02T03:04:05Z"
local state = { characterId = "cat", position = { x = 1, y = 2 }, animation = "nap", currentState = "asleep" }
state.gameStats, state.lastUpdate = { joy = 1 }, TIME
assert(formats.encode("peer_checksum", state))
local signed =
  formats.encode("peer_signed", { from = "ann", timestamp = TIME, state = state, key_seed = ("a"):rep(64) })
assert(formats.decode("peer_signed", signed).state.gameStats.joy == 1)

local tracker, buffer = formats.tracker(), tl.animation_buffer({ delay = 0 })
for id = 1, 20 do
  tracker:record(id, 1)
  buffer:push({ entity_id = id, timestamp = 0, state = 1 }, 0)
end
assert(buffer:receive(layouts.animation(21, 2), 0))
assert(buffer:stats().entities == 21 and not tracker:changed(20, 1))
for _ = 1, 21 do
  hunger.expect(buffer:pop(1), "each packet is released")
end
assert(buffer:current(21).state == 2)
