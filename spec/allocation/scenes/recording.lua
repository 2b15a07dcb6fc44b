-- Recording a game, and playing the file back.
local equal = require("spec.support.equal")
local hunger = require("spec.allocation.support.hunger")
local stage = require("spec.allocation.support.stage")
local tl = hunger.tl

local path = ... .. "/game.tlr"
os.remove(path)
local types = { inputs = { move = { x = "int" } }, events = { note = { text = "string" } } }
local host = stage.host({ inputs = types.inputs, events = types.events })
local sim = tl.sim(host)
local hero, crate = host:spawn("player"), host:spawn("crate", { label = "old" })
assert(host:record(path))
local client = assert(sim:connect({ avatar = hero }))
for tick = 1, 8 do
  host:set(hero, { position = { tick, 0, 0 } })
  if tick == 4 then host:set(crate, { label = "new", bag = { gold = 2 }, parent = hero }) end
  if tick == 5 then host:despawn(host:spawn("crate")) end
  host:send("note", { text = "hello" })
  client:input("move", { x = 1 })
  sim:step()
end
local is_whole, cause = host:stop_recording()
assert(is_whole or cause:find("memory"), cause)

local recording = assert(tl.recording(path))
local about = recording:about()
if is_whole then assert(about.ending == "whole" and about.ticks >= 8, about.problem or "ticks were lost in silence") end
assert(recording:scan(function() end))
if not about.schema or about.ticks < 3 then return end
local stand = stage.host({ schema = about.schema, inputs = about.inputs, events = about.events })
assert(recording:seek(stand, 3))
assert(recording:advance(stand, 2.5))
assert(recording:seek(stand, 1))
assert(recording:advance(stand, 100))
for _, id in ipairs(is_whole and { hero, crate } or {}) do
  local truth, played = host:get(id), stand:get(id)
  truth.owner, played.owner = nil, nil
  assert(equal(truth, played), "the playback ends wrong")
end
