local Session = require("spec.core.protocol.support.decoded_session")
local compat = require("spec.support.compat")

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

local CRAFT = { position = "position", yaw = "angle", lean = "quat", drift = "vec2", heat = "float" }
local TOLERANT = [[return {
  tiers = { { name = "all", tolerance = { position = 0.05, angle = 3, quat = 0.01, vec2 = 0.02, float = 0.02 } } },
}]]
local EXACT = "return {}"

-- A craft circles, climbs, zigzags, shakes and stands by turns, with all its fields.
local function fly(host, id, seconds, style)
  local angle, bounce = seconds * 1.5, math.abs(seconds % 0.8 - 0.4) * 20
  local paths = {
    { 6 * math.cos(angle), 6 * math.sin(angle), 0 },
    { 1, 2, seconds * seconds },
    { bounce, -bounce, bounce + seconds },
    { random(), random(), 0 },
  }
  if not paths[style] then return end
  if style == 4 then angle = random() end
  local lean = { 0, 0, math.sin(angle / 2), math.cos(angle / 2) }
  local x, y = compat.unpack(paths[style])
  host:set(id, { position = paths[style], yaw = 90 * angle + 40 * math.sin(angle), lean = lean, drift = { x, y }, heat = x })
end

describe("a decoder that follows docs/protocol.md", function()
  local session

  after_each(function()
    if os.getenv("SEEN") then local t = {} for k, v in pairs(session.seen) do t[#t+1] = k .. "=" .. v end table.sort(t) print(table.concat(t, ", ")) end
    session:close() end)

  -- The checksums cover every slot in 8 s.
  local function settle(tick_rate)
    session:step(9 * tick_rate)
    for id in pairs(session.ids) do
      local expected = session.host:get(id)
      if not expected.owner then expected.gold = nil end
      assert.same(expected, session.decoder:get(id))
    end
    assert.equal(0, session.client:stats().desyncs)
  end

  for seed, tick_rate in ipairs({ 60, 20, 128 }) do
    seed = seed + tonumber(os.getenv("SEED") or 0)
    it(("reads every type of field and record under loss at %d Hz"):format(tick_rate), function()
      session = Session.new({ schema = SCHEMA, policy = POLICY, tick_rate = tick_rate }, seed)
      local host, ids = session.host, {}
      for i = 1, 10 do
        ids[i] = session:spawn("unit", { position = { i, 0, 0 } })
      end
      session:spawn("ledger", LEDGER)
      local client, spark = session:connect(ids[1], 0.06), nil
      session.loss = 0.2
      for tick = 1, 300 do
        move(host, ids, tick)
        change_something(host, ids, client)
        if spark then session:despawn(spark) end
        spark = tick % 10 == 1 and session:spawn("spark", { position = { 1, 2 } })
        session:step()
      end
      for i, id in ipairs(ids) do
        host:set(id, { position = { i * 1.01, -3, 0 } })
      end
      settle(tick_rate)
      assert.equal(client.id, session.decoder.id)
    end)

    for name, policy in pairs({ exact = EXACT, tolerant = TOLERANT }) do
      it(("reads %s motion of every smooth type at %d Hz"):format(name, tick_rate), function()
        session = Session.new({ schema = { craft = CRAFT }, policy = policy, tick_rate = tick_rate }, seed)
        local ids = {}
        for i = 1, 10 do
          ids[i] = session:spawn("craft")
        end
        session:connect(nil, 0.04)
        session.loss = 0.1
        for tick = 1, 4 * tick_rate do
          for i, id in ipairs(ids) do
            local seconds = tick / tick_rate + i
            fly(session.host, id, seconds, 1 + math.floor(seconds / 2) % 5)
          end
          session:step()
        end
        settle(tick_rate)
      end)
    end

    it(("reads new entities whose entries may be lost at %d Hz"):format(tick_rate), function()
      session = Session.new({ schema = { craft = CRAFT }, policy = TOLERANT, tick_rate = tick_rate }, seed)
      session:connect(nil, 0.15)
      session:step(tick_rate)
      session.loss = 0.25
      local ids = {}
      for tick = 1, 200 do
        if tick % 4 == 0 then table.insert(ids, 1, session:spawn("craft")) end
        if ids[9] then session:despawn(table.remove(ids)) end
        for _, id in ipairs(ids) do
          fly(session.host, id, tick / tick_rate, 1 + id % 4)
        end
        session:step()
      end
      settle(tick_rate)
    end)
  end
end)
