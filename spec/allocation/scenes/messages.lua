-- Events both ways, inputs, prediction, one-shots and rewind.
local equal = require("spec.support.equal")
local hunger = require("spec.allocation.support.hunger")
local stage = require("spec.allocation.support.stage")
local tl = hunger.tl

local heard, told = {}, {}
local function step(avatar, _, move) return { position = { avatar.position[1] + move.x, 0, 0 } } end
local host = stage.host({
  inputs = { move = { x = "int" } },
  events = { note = { number = "int", text = { type = "string", max = 3000 } }, ping = { number = "int" } },
  step = step,
  event = function(_, _, name, fields)
    if name == "note" then heard[#heard + 1] = fields.number end
  end,
})
local sim = tl.sim(host)
local hero, target = host:spawn("player"), host:spawn("player", { position = { 5, 0, 0 } })
local client = assert(sim:connect({ avatar = hero, latency = 0.03, jitter = 0.03, loss = 0.1 }))
client:predict(step)
sim:step(10)

local function listen()
  for _, event in ipairs(client:events()) do
    if event.name == "note" then told[#told + 1] = event.fields.number end
  end
end

local sent, said = {}, {}
for number = 1, 10 do
  local note = { number = number, text = ("x"):rep(number == 4 and 2500 or 5) }
  local options = { about = number % 2 == 0 and client:get(target) and target or nil }
  if host:send("note", note, options) then sent[#sent + 1] = number end
  if client:send("note", note) then said[#said + 1] = number end
  host:send("ping", { number = number }, { unreliable = true })
  client:send("ping", { number = number }, { unreliable = true })
  client:input("move", { x = 1 })
  host:set(target, { position = { 5, number, 0 } })
  if number % 4 == 0 then host:play(target, "attack", { speed = number % 3 }) end
  sim:step()
  client:sample(hero)
  client:sample(target)
  host:get_past(target, 0.1)
  host:raycast({ from = { 0, 0, 0 }, direction = { 1, 0, 0 }, radius = 20 })
  host:overlap({ from = { 0, 0, 0 }, radius = 50 })
end
sim:step(10)

hunger.finish()
sim:step(60)
local is_same = stage.converge(host, sim, client, function() return { hero, target } end) == client
listen()
hunger.expect(#sent == 10 and #said == 10 and host:get(hero).position[1] > 0, "messages flow")
if is_same then
  assert(equal(sent, told), "the host's events came as " .. table.concat(told, " "))
  -- An error in a callback loses that one event, and is raised.
  assert(equal(said, heard) or hunger.errors > 0, "the client's events came as " .. table.concat(heard, " "))
end
