-- What the policies of version 1 must do.
local fixtures = require("spec.pinned.support.fixtures")
local tl = require("tidelock")

local SCHEMA = {
  unit = {
    position = "position",
    velocity = "vec3",
    yaw = "angle",
    health = "int",
    team = "int",
    awake = "bool",
    stealthed = "bool",
    stance = { type = "enum", values = { "calm", "alert", "fighting" } },
    marks = { type = "flags", values = { "wet", "lit" } },
    name = "string",
    target = "ref",
    pose = "animation",
  },
  bird = { position = "position", pose = "animation" },
  boss = { position = "position" },
  bolt = { position = "position" },
  flag = { position = "position" },
  chest = { position = "position", label = "string" },
  door = { label = "string", points = "int", motto = "string", sign = "string" },
  board = { points = "int" },
}
local WALK = tl.walk({ input = "move" })

local scene, host, client, avatar

local function start(policy)
  scene = tl.scenario({
    schema = SCHEMA,
    inputs = { move = { x = "float", y = "float" } },
    step = WALK,
    policy = fixtures.path("version1", policy),
    join = function(game) return game:spawn("unit") end,
  })
  host = scene.host
  client, avatar = scene:join()
  scene:run(0.5)
end

local function spawn(kind, fields)
  local id = host:spawn(kind, fields)
  scene:run(0.5)
  return id
end

local function at(x, y, z) return { position = { x, y or 0, z or 0 } } end

local function move(id, x)
  host:set(id, at(x))
  scene:run(0.5)
end

local function stride(id, speed, seconds, each_tick)
  for _ = 1, seconds * 60 do
    host:set(id, at(host:get(id).position[1] + speed / 60))
    scene:run(1 / 60)
    if each_tick then each_tick() end
  end
end

-- How much a statistic of a client grows meanwhile.
local function growth_of(who, name, work)
  local before = who:stats()[name]
  work()
  return who:stats()[name] - before
end

-- The codes with which the host answers what a client has just asked.
local function answers(who)
  scene:run(0.6)
  local codes = {}
  for _, event in ipairs(who:events()) do
    codes[#codes + 1] = event.code or event.type == "created" and "created" or nil
  end
  return table.concat(codes, " ")
end

-- A moderator writes first, but a player's later write arrives before it.
local function race(kind, moderators, players)
  local id, moderator = host:spawn(kind), scene:join({ role = "moderator", latency = 0.2 })
  scene:run(3)
  moderator:set(id, moderators)
  scene:run(0.1)
  client:set(id, players)
  scene:run(0.5)
  return host:get(id)
end

describe("the policy of version 1", function()
  before_each(function() start("policy.lua") end)
  after_each(function() host:close() end)

  it("shows what is in each kind's view, and keeps it within the margin", function()
    local unit = spawn("unit", at(53))
    assert.is_not.sees(client, unit)
    move(unit, 49)
    move(unit, 54)
    assert.sees(client, unit)
    move(unit, 56)
    assert.is_not.sees(client, unit)
    assert.sees(client, spawn("boss", at(199)))
    assert.is_not.sees(client, spawn("boss", at(201)))
    assert.sees(client, spawn("bird", at(9, 4, 1)))
    assert.is_not.sees(client, spawn("bird", at(0, 6)))
    assert.is_not.sees(client, spawn("bird", at(0, 0, 3)))
  end)

  it("matches each kind of condition", function()
    for _, case in ipairs({
      { "hurt", { health = 20, awake = true } },
      { "near", { health = 21, awake = true } },
      { "near", { health = 20 } },
      { "angry", { stance = "fighting" } },
      { "burning", { marks = { "wet", "lit" } } },
      { "named", { name = "Rex", target = avatar } },
      { "near", { name = "Rex" } },
      { "turned", { yaw = 90 } },
      { "turned", { yaw = 355 } },
      { "dancing", { name = "Fred" } },
      { "far", at(21) },
    }) do
      assert.tier(client, spawn("unit", case[2]), case[1])
    end
    assert.tier(client, spawn("flag", { position = { 900, 0 }, owner = client.id }), "mine")
    assert.tier(client, spawn("flag", {}), "theirs")
    assert.tier(client, spawn("door", {}), "theirs")
    local chest, unit = spawn("chest", {}), spawn("unit", {})
    assert.tier(client, chest, "found")
    move(unit, 23)
    assert.tier(client, unit, "near")
    move(avatar, 900)
    assert.same({ true, false }, { client:get(chest) ~= nil, client:get(unit) ~= nil })
  end)

  it("sends at a tier's rate and within its tolerance, but immediate fields at once", function()
    local unit, seen, count = spawn("unit", at(30)), nil, 0
    for health = 100, 12000, 100 do
      host:set(unit, { health = health })
      scene:run(1 / 60)
      if client:get(unit).health ~= seen then
        seen, count = client:get(unit).health, count + 1
      end
    end
    assert.near(4.5, count, 1)
    host:set(unit, { name = "now" })
    scene:run(2 / 60)
    assert.equal("now", client:get(unit).name)
    local near = spawn("unit", {})
    stride(near, 3, 1)
    stride(near, 3, 1, function() assert.near(host:get(near).position[1], client:get(near).position[1], 0.36) end)
    assert.equal("tolerance", host:explain(near, client.id).status)
  end)

  it("hides and promotes by classify", function()
    local admin, owl = scene:join({ role = "admin" }), scene:join({ identity = "owl" })
    local enemy, friend = spawn("unit", { stealthed = true, team = 2 }), spawn("unit", { stealthed = true })
    assert.is_not.sees(client, enemy)
    assert.sees(admin, enemy)
    assert.sees(owl, enemy)
    host:set(avatar, { target = friend })
    scene:run(0.5)
    assert.tier(client, friend, "target")
  end)

  it("throttles each client by its function", function()
    local guest, distant = scene:join({ role = "guest" }), scene:join({ latency = 0.4 })
    scene:run(6)
    assert.near(4, growth_of(distant, "packets", function() stride(avatar, 1, 2) end), 1)
    for index = 1, 40 do
      host:spawn("unit", { name = ("%d "):format(index):rep(30) })
    end
    scene:run(1)
    assert.bandwidth(guest, 1000)
    assert.is_not.bandwidth(client, 1000)
  end)

  it("chooses animation states, and plays them as described", function()
    local unit, bird = spawn("unit", {}), spawn("bird", {})
    stride(unit, 6, 1)
    local pose = client:sample(unit).pose
    assert.same({ "run", true, math.floor(pose.time * 10) }, { pose.state, pose.loop, pose.frame })
    assert.near(1.5, pose.rate, 0.05)
    stride(unit, 4, 0.5)
    assert.equal("run", host:get(unit).pose)
    stride(unit, 3, 0.5)
    assert.equal("walk", host:get(unit).pose)
    assert.equal("perch", host:get(bird).pose)
    stride(bird, 3, 0.5)
    assert.equal("fly", host:get(bird).pose)

    host:play(unit, "attack")
    scene:run(0.2)
    assert.same({ "attack", 1 }, { client:sample(unit).pose.state, client:sample(unit).pose.blend })
    scene:run(0.4)
    assert.equal("idle", host:get(unit).pose)
    host:play(unit, "faint")
    scene:run(1)
    assert.is_false(host:play(unit, "attack"))
    assert.equal("faint", client:sample(unit).pose.state)
  end)

  it("gives a state its id in a dialect", function()
    local dancer, states = spawn("unit", { name = "Fred" }), {}
    local function take(bytes)
      local packet = assert(tl.formats.decode("anim_packet", bytes))
      states[tonumber(packet.entity_id)] = packet.state
    end
    assert(host:attach({ dialect = "animation", mapping = { kinds = { unit = { state = "pose" } } }, send = take }))
    scene:run(0.1)
    assert.equal(8, states[dancer])
  end)

  it("fades or snaps a wrong prediction", function()
    client:predict(WALK)
    scene:run(0.5)
    move(avatar, 4)
    assert.near(4 * (1 - math.exp(-0.5)), client:sample(avatar).position[1], 0.2)
    move(avatar, 20)
    assert.equal(20, client:sample(avatar).position[1])
  end)

  it("looks back no further than its cap", function()
    local unit = spawn("unit", {})
    stride(unit, 6, 2)
    assert.near(host:get(unit).position[1] - 6, host:get_past(unit, 3).position[1], 0.15)
  end)

  it("checks writes, and kicks for too many refusals", function()
    local board = spawn("board", {})
    client:set(avatar, { position = { 1, 0, 0 }, health = 50 })
    assert.equal("", answers(client))
    client:set(board, { points = 500 })
    assert.same({ "CLAMPED", 100 }, { answers(client), host:get(board).points })
    for _, wrong in ipairs({ { name = "x" }, { health = 101 }, at(1, 0, 2), at(40), { health = 13 } }) do
      client:set(avatar, wrong)
      assert.equal("INVALID_STATE", answers(client))
    end
    assert.same({ { 1, 0, 0 }, 50 }, { host:get(avatar).position, host:get(avatar).health })
    client:set(avatar, { health = 13 })
    scene:run(2)
    assert.equal("KICKED", client:stats().reason)
  end)

  it("lets clients spawn and request, and deals with what they leave", function()
    local flag = spawn("flag", {})
    for _ = 1, 3 do
      client:spawn("bolt", {})
    end
    assert.equal("created created RATE_LIMITED", answers(client))
    client:request(flag)
    assert.same({ "", client.id }, { answers(client), host:get(flag).owner })
    for x = 1, 4 do
      client:set(flag, at(x))
    end
    assert.matches("RATE_LIMITED", answers(client))
    local entities = host:stats().entities
    client:close()
    scene:run(0.1)
    assert.same({ entities - 2 }, { host:stats().entities, host:get(flag).owner })
  end)

  it("decides conflicts by each strategy, within its window", function()
    assert.equal("first", race("chest", { label = "first" }, { label = "second" }).label)
    assert.equal(2, race("board", { points = 1 }, { points = 2 }).points)
    local door = race(
      "door",
      { label = "a", points = 9, motto = "a", sign = "a" },
      { label = "b", points = 3, motto = "b", sign = "b" }
    )
    assert.same({ "a", 9, "b+moderator50", "b" }, { door.label, door.points, door.motto, door.sign })
    host:set(door.id, { label = "host" })
    for _, expected in ipairs({ "host", "late" }) do
      scene:run(1.2)
      client:set(door.id, { label = "late" })
      scene:run(0.1)
      assert.equal(expected, host:get(door.id).label)
    end
  end)
end)

describe("the other forms of version 1", function()
  before_each(function() start("other_forms.lua") end)
  after_each(function() host:close() end)

  it("give a box for a view, and functions for all animation and all conflicts", function()
    assert.sees(client, spawn("unit", at(19, 9, 500)))
    assert.is_not.sees(client, spawn("unit", at(0, 11)))
    assert.equal("crouch", client:get(spawn("unit", { name = "Fred" })).pose)
    assert.equal("second", race("chest", { label = "first" }, { label = "second" }).label)
    assert.equal(1, host:stats().conflicts["function"].kept)
  end)

  it("give a table for a throttle", function()
    local unit = spawn("unit", {})
    scene:run(3)
    assert.near(0.45, client:stats().delay, 0.06)
    assert.is_true(growth_of(client, "updates", function() scene:run(3) end) >= 4)
    assert.near(20, growth_of(client, "packets", function() stride(unit, 1, 2) end), 1)
    assert.near(10, growth_of(client, "packets_sent", function() stride(unit, 1, 2) end), 1)
  end)
end)
