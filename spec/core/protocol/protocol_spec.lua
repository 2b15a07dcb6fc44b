local Decoder = require("spec.core.protocol.support.decoder.packets")
local Folder = require("spec.support.folder")
local compat = require("spec.support.compat")
local tl = require("tidelock")

local POLICY = [[return {
  view = { radius = 60 },
  tiers = {
    { name = "near", within = 25, rate = 60, tolerance = { position = 0.05, yaw = 3 } },
    { name = "far", rate = 10, tolerance = { position = 0.5, yaw = 20 } },
  },
}]]

local SCHEMA = {
  unit = {
    position = "position",
    yaw = { type = "angle", step = 1 },
    lean = "quat",
    heat = { type = "float", step = 0.25 },
    health = { type = "int", min = 0, max = 100 },
    gold = { type = "int", to = "owner" },
    alive = "bool",
    stance = { type = "enum", values = { "stand", "kneel", "lie" } },
    marks = { type = "flags", values = { "wet", "lit" } },
    animation = "animation",
    target = "ref",
    name = "string",
    path = { type = "list", of = "vec2" },
    notes = { type = "map", of = "string" },
  },
  spark = { position = { type = "position", dimensions = 2 } },
  ledger = {},
}

-- Enough inline text that one keyframe needs fragments.
local LEDGER = {}
for i = 1, 50 do
  SCHEMA.ledger["line" .. i], LEDGER["line" .. i] = "string", ("%30d"):format(i)
end

local random = math.random

local function change_something(host, ids, client)
  local id = ids[random(#ids)]
  local changes = {
    { health = random(0, 100), gold = compat.random_int64(), alive = random(2) == 1 },
    { stance = random(0, 2), marks = random(0, 3), animation = random(0, 11), target = ids[random(4)] },
    { name = ("a name that is mostly the same "):rep(random(2) == 1 and 2 or 60) .. random(99) },
    { path = { { random(9), -1.5 }, { 0, random(999) } }, notes = { a = "x", ["k" .. random(3)] = "note" } },
    { lean = { random(), random(), random(), 1 }, heat = random(-99, 99) },
    { owner = random(2) == 1 and client.id or 0 },
  }
  host:set(id, changes[random(#changes)])
end

-- Odd units sweep through both tiers and out of view; even ones twitch nearby.
local function move(host, ids, tick)
  for i = 2, #ids do
    local x, y = compat.unpack(host:get(ids[i]).position)
    if i % 2 == 1 then
      host:set(ids[i], { position = { 8 * i * math.sin(tick / 90 + i), i, 0 }, yaw = tick * (i - 6) })
    elseif random(60) == 1 then
      host:teleport(ids[i], { random(-9, 9), random(-9, 9), 1 })
    else
      host:set(ids[i], { position = { x + random() - 0.5, y + random() - 0.5, 1 }, yaw = random(360) })
    end
  end
end

describe("a decoder that follows docs/protocol.md", function()
  for seed, tick_rate in ipairs({ 60, 20, 128 }) do
    it(("ends with the host's states under loss at %d Hz"):format(tick_rate), function()
      math.randomseed(seed)
      local folder = Folder.new()
      local host =
        assert(tl.host({ schema = SCHEMA, policy = folder:write("policy.lua", POLICY), tick_rate = tick_rate }))
      finally(function()
        host:close()
        folder:remove()
      end)
      local sim, decoder, ids = tl.sim(host, { seed = seed }), Decoder.new(), {}
      for i = 1, 10 do
        ids[i] = host:spawn("unit", { position = { i, 0, 0 } })
      end
      local ledger = host:spawn("ledger", LEDGER)
      -- The tap does the losing, so that the built-in client acknowledges exactly what the decoder took.
      local function tap(bytes) return random() > 0.2 and (decoder:take(bytes) or true) end
      local client = sim:connect({ avatar = ids[1], latency = 0.06, tap = tap })

      local spark
      for tick = 1, 600 do
        move(host, ids, tick)
        change_something(host, ids, client)
        if spark then host:despawn(spark) end
        spark = tick % 10 == 1 and host:spawn("spark", { position = { 1, 2 } })
        sim:step()
      end
      for i, id in ipairs(ids) do
        host:set(id, { position = { i * 1.01, -3, 0 } })
      end
      sim:step(5 * tick_rate)

      assert.equal(client.id, decoder.id)
      assert.same(host:get(ledger), decoder:get(ledger))
      for _, id in ipairs(ids) do
        local expected = host:get(id)
        if not expected.owner then expected.gold = nil end
        assert.same(expected, decoder:get(id))
      end
      for form in ("resting stepping gliding plain listing late enter leave brief skip bulk fragment"):gmatch("%a+") do
        assert.is_true(decoder.seen[form], form)
      end
    end)
  end
end)
