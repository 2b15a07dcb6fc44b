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

local CRAFT = { position = "position", yaw = "angle", lean = "quat", drift = "vec2", wind = "vec3", heat = "float" }
local EXACT = "return {}"
local TOLERANT = [[return {
  tiers = {
    { name = "all", tolerance = { position = 0.05, angle = 3.5, quat = 2, vec2 = 0.05, vec3 = 0.1, float = 0.05 } },
  },
}]]

local function zigzag(seconds) return math.abs(seconds % 2 - 1) * 3 end

-- Each takes seconds, and gives a place and a heading in radians.
local PATHS = {
  function(t) return { 3 * math.cos(t / 2), 3 * math.sin(t / 2), t / 10 }, t / 2 end,
  function(t) return { 1, 2, t * t / 4 }, math.sin(t) / 2 end,
  function(t) return { zigzag(t), -zigzag(t), zigzag(t) + t }, zigzag(t) / 4 end,
  function() return { random(), random(), 0 }, random() end,
  function(t) return { 2.4 * t, 0, 0 }, 1 end,
  function() return { 1, 1, 1 }, 0 end,
}

local function fly(host, id, path, seconds)
  local place, heading = PATHS[1 + path % #PATHS](seconds)
  local tilt, sine = path % 3 == 0 and 0.5 or 0, math.sin(heading / 2)
  local lean, drift = { tilt * sine, -tilt * sine, sine, math.cos(heading / 2) }, { place[1], place[3] }
  host:set(id, { position = place, yaw = math.deg(heading), lean = lean, drift = drift, wind = place, heat = place[2] })
end

describe("a decoder that follows docs/protocol.md", function()
  local session

  after_each(function() session:close() end)

  -- The checksums cover every slot in about 8 s.
  local function assert_converges(tick_rate)
    session:step(9 * tick_rate)
    for id in pairs(session.ids) do
      local expected = session.host:get(id)
      if not expected.owner then expected.gold = nil end
      assert.same(expected, session.decoder:get(id))
    end
    for _, slot in pairs(session.decoder.slots) do
      assert.is_true(session.ids[slot.id])
    end
    assert.equal(0, session.client:stats().desyncs)
    session:assert_reached("checksum, long head, no body")
  end

  local function spawn_crafts(count)
    local ids = {}
    for i = 1, count do
      ids[i] = session:spawn("craft")
    end
    return ids
  end

  for seed, tick_rate in ipairs({ 60, 20, 128 }) do
    describe(("at %d Hz under loss"):format(tick_rate), function()
      local function start(policy, schema, events)
        local options =
          { schema = schema or { craft = CRAFT }, events = events, policy = policy, tick_rate = tick_rate }
        session = Session.new(options, seed)
        return session.host
      end

      it("reads every type of field", function()
        local host, ids = start(POLICY, SCHEMA), {}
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
        assert_converges(tick_rate)
        assert.equal(client.id, session.decoder.id)
        session:assert_reached([[
          bool, int, enum, flags, ref, animation, bulk inline, bulk apart, bulk message, play message,
          short head, fragments, whole tick, report, input ack, checksum of a field apart,
          enter, repeated entry, brief, plain, listing, has ages, age of one, stated age,
          tier header, belonging header, audience, owner, jump, finer grain]])
      end)

      it("reads glides and steps of every smooth type", function()
        local host, ids = start(TOLERANT), spawn_crafts(#PATHS)
        session:connect(nil, 0.04)
        session.loss = 0.1
        for tick = 1, 8 * tick_rate do
          for i, id in ipairs(ids) do
            fly(host, id, i + math.floor(tick / tick_rate / 3) * (i % 2 == 0 and 1 or -2), tick / tick_rate)
          end
          session:step()
        end
        assert_converges(tick_rate)
        for name in ("position angle quat vec2 vec3 float"):gmatch("%w+") do
          session:assert_reached(("glide forecast of %s, step forecast of %s"):format(name, name))
        end
        session:assert_reached([[
          checksum of a glide, kept height, corrected height,
          acceleration, sharp turn, new velocity, erratic step, no forecast, still lane, level mask, stated mask,
          resting to resting, resting to gliding, stepping to resting, stepping to stepping,
          stepping to gliding, gliding to resting, gliding to stepping, gliding to gliding]])
      end)

      it("reads exact steps, whose slots it takes from earlier packets", function()
        local host, ids = start(EXACT), spawn_crafts(40)
        session:connect(nil, 0.04)
        session:step(tick_rate)
        session.loss = 0.1
        for tick = 1, 100 do
          for i = 1, #ids, 3 do
            local pauses = tick > 50 and (tick + 3 * i) % 70 > 55
            if not pauses then fly(host, ids[i], tick > 50 and i % 5 or 3, tick / tick_rate) end
            if tick > 50 and random(20) == 1 then host:teleport(ids[i], { random(), random(), 0 }) end
          end
          session:step()
        end
        assert_converges(tick_rate)
        session:assert_reached([[
          slots by gaps, same slot set, changed slot set, slot added, slot removed, all plain, not all plain, no ages,
          exact step, hint, jump, exact to stepping, exact to resting, still lane]])
      end)

      it("takes a follow record if it has the entry, and otherwise skips it", function()
        local host, ids = start(TOLERANT), {}
        session:connect(nil, 0.15)
        session:step(tick_rate)
        session.loss = 0.25
        for tick = 1, 160 do
          if tick % 4 == 0 then table.insert(ids, 1, session:spawn("craft")) end
          if ids[9] then session:despawn(table.remove(ids)) end
          for _, id in ipairs(ids) do
            fly(host, id, id, tick / tick_rate)
          end
          session:step()
        end
        session:step(2 * tick_rate)
        session:despawn(ids[1])
        assert_converges(tick_rate)
        session:assert_reached("follow taken, follow skipped, velocity since the entry, resting to stepping, leave")
      end)
    end)
  end

  it("has the built-in client's newest states on every tick", function()
    session = Session.new({ schema = { craft = CRAFT }, policy = TOLERANT }, 1)
    local ids, client = spawn_crafts(#PATHS), session:connect(nil, 0)
    session:step(30)
    for tick = 1, 240 do
      for i, id in ipairs(ids) do
        fly(session.host, id, i, tick / 60)
      end
      session:step()
      for _, id in ipairs(ids) do
        local expected, state = client:get(id), session.decoder:get(id)
        for lane = 1, 4 do
          assert.near(expected.lean[lane], state.lean[lane], 0.0001)
        end
        expected.lean, state.lean = nil, nil
        assert.same(expected, state)
      end
    end
    session:assert_reached("glide forecast of position, glide forecast of angle, glide forecast of quat")
  end)

  it("reads a tick beyond 16 bits, and the terms of prediction", function()
    local schema, inputs = { craft = CRAFT }, { move = { x = "float" } }
    session = Session.new({ schema = schema, inputs = inputs, step = function() end, policy = EXACT }, 1)
    session.sim:step(70000)
    session:connect(session:spawn("craft"), 0.04)
    assert_converges(60)
    assert.is_true(session.decoder.tick > 70000)
    assert.same({ 2, 100 }, { session.decoder.report.snap, session.decoder.report.fade_ms })
  end)

  it("reads slots beyond those of a slot set", function()
    session = Session.new({ schema = { craft = { heat = "float", count = "int" } }, policy = EXACT }, 1)
    spawn_crafts(600)
    session:connect(nil, 0.04)
    session:step(30)
    session.loss = 0.1
    for tick = 1, 60 do
      for index, slot in pairs(session.decoder.slots) do
        if index < 512 and index % 17 == 0 then session.host:set(slot.id, { heat = tick * tick + index }) end
        if index == 550 and tick % 20 < 10 then session.host:set(slot.id, { count = tick }) end
      end
      session:step()
    end
    assert_converges(60)
    session:assert_reached("same slot set, long gap")
  end)

  it("reads a change of parent that comes with a change of tier", function()
    session = Session.new({ schema = SCHEMA, policy = POLICY }, 1)
    local avatar, ship, rider = session:spawn("unit"), session:spawn("spark"), session:spawn("unit")
    session:connect(avatar, 0.04)
    session:step(30)
    session.host:set(rider, { parent = ship })
    session:step(30)
    session.host:set(rider, { parent = 0 })
    session.host:teleport(rider, { 50, 0, 0 })
    assert_converges(60)
    session:assert_reached("parent, whole header")
  end)

  it("reads events, a policy's animations, and the ends of entities that messages were about", function()
    local policy =
      [[return { animation = { states = { stand = { loop = true }, wave = { length = 0.6, fps = 12 } } } }]]
    local events = { call = { at = "vec3", count = "int", text = "string", who = "ref" } }
    session = Session.new({ schema = { mime = { act = "animation" } }, events = events, policy = policy }, 1)
    local stays, goes = session:spawn("mime"), session:spawn("mime")
    session:connect(nil, 0.04)
    session:step(30)
    local call = { at = { 1, -2, 0.5 }, count = -7, text = "here", who = stays }
    local speech = { at = { 0, 0, 0 }, count = 0, text = ("and so on "):rep(900), who = 0 }
    session.host:send("call", call, { unreliable = true })
    session.host:send("call", speech)
    session.host:play(stays, "wave")
    session:step(120)
    session.host:send("call", call, { about = goes })
    session:step()
    session:despawn(goes)
    assert_converges(60)
    assert.same({
      { name = "call", fields = call, about = 0, tick = 31 },
      { name = "call", fields = speech, about = 0, tick = 31 },
      { name = "call", fields = call, about = goes, tick = 151 },
    }, session.decoder.events)
    session:assert_reached(
      "unreliable messages, animations message, play message, part message, marker, marker message"
    )
  end)

  it("reads animation layers, speeds, renumbered states and the field that orients", function()
    local policy = [[return { animation = { layers = { arms = { states = {
      wave = { id = %d, length = 2 }, point = { id = %d, length = 2 } } } } } }]]
    local mime = { animation = "animation", arms = "animation", yaw = { type = "angle", orients = true } }
    session = Session.new({ schema = { mime = mime, prop = { mass = "int" } }, policy = policy:format(1, 2) }, 1)
    local id = session:spawn("mime")
    session:connect(nil, 0.04)
    session:step(30)
    session.host:play(id, "wave", { layer = "arms", speed = 1.5 })
    session:step(30)
    session.host:play(id, nil, { layer = "arms", speed = 0 })
    session.host:play(id, "run", { speed = 20 })
    session.folder:write("policy.lua", policy:format(2, 1))
    assert(session.host:reload())
    assert_converges(60)
    assert.is_true(session.decoder.kinds[1][1].orients)
    session:assert_reached("paced animation, full play message, change of speed, renumbered states")
  end)
end)
