-- Clients of the four fixed formats, attached to a simulated host.
local compat = require("spec.support.compat")
local files = require("spec.support.files")
local hunger = require("spec.allocation.support.hunger")
local stage = require("spec.allocation.support.stage")
local tl = hunger.tl

local layouts = require("spec.bindings.dialects.support.layouts")

local POLICY = 'return { writes = { player = { fields = { "position", "yaw", "name", "animation" } } } }'
local ACTOR = '{"type":"%s","clientTimestamp":0,"sequence":%d,"actorId":"%d","ownerId":"ada",%s}'
local MAPPINGS = {
  component = {
    kinds = { player = { position = "position", ["data.name"] = "name" } },
    inputs = { move = { ["input.dx"] = "x" } },
    events = { hit = { attack = "victim" } },
  },
  actor = {
    kinds = { player = { position = "position", rotation = "yaw", name = "name", ["properties.mood"] = "mood" } },
    inputs = { move = { ["keys.KeyD"] = "right" } },
  },
  quantized = { kinds = { player = { position = "position", yaw = "yaw" } } },
  animation = { kinds = { player = { state = "animation" } } },
}

local folder, avatars, gone = ..., {}, {}
hunger.finish()
local host = stage.host({
  policy = files.write(folder .. "/policy.lua", POLICY),
  inputs = { move = { x = "int", right = "bool" } },
  events = { hit = { victim = "int" } },
  leave = function(_, client) gone[client.id] = true end,
})
local sim = tl.sim(host)
for dialect in pairs(MAPPINGS) do
  avatars[dialect] = host:spawn("player")
end
hunger.begin()

local ids, inboxes = {}, {}
local function say(dialect, bytes) host:receive(ids[dialect], bytes) end
for _, dialect in ipairs({ "component", "actor", "quantized", "animation" }) do
  local inbox = {}
  local function send(bytes) inbox[#inbox + 1] = bytes end
  ids[dialect], inboxes[dialect] =
    assert(host:attach({ dialect = dialect, mapping = MAPPINGS[dialect], send = send })), inbox
  host:set_avatar(ids[dialect], avatars[dialect])
end
say("actor", '{"type":"client:ready","clientId":"ada","clientVersion":"1"}')
sim:step(3)
say("component", layouts.command("move", compat.binary.pack("<bb", 1, 0), 1))
say("quantized", layouts.sync({ 1, 2, 0 }, 90, 0))
say("animation", layouts.animation(avatars.animation, 1))
local state = '"state":{"position":{"x":4,"y":0},"rotation":0}'
say("actor", ACTOR:format("client:actor:update", 1, avatars.actor, state))
local press = '"inputs":[{"timestamp":0,"deltaTime":0.016,"keys":{"pressed":["KeyD"],"released":[]}}]'
say("actor", ACTOR:format("client:input", 2, avatars.actor, press))
host:send("hit", { victim = 3 })
local passing = host:spawn("player")
sim:step(3)
hunger.expect(host:get(avatars.actor).position[1] == 4 and host:get(avatars.quantized).yaw == 90, "writes apply")
host:set(avatars.component, { name = "renamed" })
host:despawn(passing)
host:detach(ids.animation)
sim:step(3)

hunger.finish()
sim:step(20)
-- A message that Lua had no memory to take is lost with an error.
for _, dialect in ipairs(hunger.errors == 0 and { "component", "actor" } or {}) do
  local has_heard = table.concat(inboxes[dialect]):find("renamed") or #inboxes[dialect] == 0 and dialect == "actor"
  assert(has_heard or gone[ids[dialect]], "the " .. dialect .. " client stays wrong")
end
