local Attached = require("spec.bindings.dialects.support.attached")
local Client = require("spec.bindings.dialects.support.component_client")
local binary = require("spec.support.compat").binary
local layouts = require("spec.bindings.dialects.support.layouts")

local KINDS = { player = { position = "position", attack = "target", ["data.a"] = "a", ["data.b"] = "b" } }

describe("a component client with a small queue and a read deadline", function()
  local world, host, client, avatar, ticks, rate

  local function start(options)
    options = options or {}
    ticks, rate = 0, options.tick_rate or 60
    world = Attached.new({
      policy = options.policy,
      tick_rate = rate,
      schema = { player = { position = "position", target = "ref", a = "string", b = "string" } },
      events = { note = { number = "int" } },
    })
    host, client = world.host, Client.new(function() return ticks / rate end, options.queue)
    local mapping = { kinds = KINDS, events = { note = { item = "number" } } }
    mapping.queue = options.queue
    avatar = world:attach("component", mapping, function(bytes) return client:deliver(bytes) or true end).avatar
  end
  after_each(function() world:close() end)

  local function crowd(count, x, fields)
    local ids = {}
    fields = fields or {}
    fields.position = { x, 0, 0 }
    for index = 1, count do
      ids[index] = host:spawn("player", fields)
    end
    return ids
  end

  -- The client draws 30 frames a second. Returns how many updates each entity had.
  local function play(seconds, before_tick)
    local counts = {}
    for _ = 1, seconds * rate do
      if before_tick then before_tick() end
      ticks = ticks + 1
      world.sim:step(1)
      for _, update in ipairs(ticks * 30 % rate < 30 and client:frame() or {}) do
        counts[update.id] = (counts[update.id] or 0) + 1
      end
    end
    return counts
  end

  local function shake(ids, x)
    for _, id in ipairs(ids) do
      host:set(id, { position = { x + ticks / 16, 0, 0 } })
    end
  end

  for _, tick_rate in ipairs({ 20, 60, 240 }) do
    it(("gets all of a crowd that it joins or teleports into, at %d ticks a second"):format(tick_rate), function()
      start({ policy = "return { view = { radius = 100 } }", tick_rate = tick_rate })
      local here, there = crowd(600, 10), crowd(700, 1000)
      play(0.5)
      assert.same({ 601, 0 }, { client.count, client.dropped })
      host:teleport(avatar, { 1000, 0, 0 })
      play(1)
      assert.same({ 701, 0, 1000 }, { client.count, client.dropped, client:x_of(there[700]) })
      assert.is_nil(client.entities[here[1]])
    end)
  end

  it("is sent faster if the mapping says that its queue is longer", function()
    start({ queue = 2048 })
    crowd(1000, 0)
    play(2 / 60)
    assert.same({ 1001, 0 }, { client.count, client.dropped })
  end)

  it("has its queue shared by the policy's weights", function()
    start({ policy = 'return { tiers = { { name = "near", within = 50, weight = 4 }, { name = "far" } } }' })
    local near, far = crowd(300, 10), crowd(300, 100)
    local function move()
      shake(near, 10)
      shake(far, 100)
    end
    play(0.5, move)
    local counts, sums = play(2, move), { 0, 0 }
    for index = 1, 300 do
      assert.is_true(counts[far[index]] >= 3)
      sums[1], sums[2] = sums[1] + counts[near[index]], sums[2] + counts[far[index]]
    end
    assert.near(4, sums[1] / sums[2], 0.5)
    assert.same({ 0, true }, { client.dropped, sums[1] + sums[2] > 2 * 3800 })
  end)

  it("gets a flood of events in order, and state beside them", function()
    start()
    local ids = crowd(20, 0)
    play(0.1)
    for number = 1, 1500 do
      assert(host:send("note", { number = number }))
    end
    local counts = play(0.3, function() shake(ids, 0) end)
    assert.is_true(#client.events < 1500 and counts[ids[20]] >= 8)
    play(0.5)
    assert.same({ 1500, 0 }, { #client.events, client.dropped })
    for number, event in ipairs(client.events) do
      assert.equal(number, (binary.unpack("<i8", event.item)))
    end
  end)

  it("gets a burst of unreliable events over the next ticks", function()
    start()
    play(0.1)
    for number = 1, 200 do
      assert(host:send("note", { number = number }, { unreliable = true }))
    end
    play(0.2)
    assert.equal(200, #client.events)
  end)

  it("gets a large entity as several updates, each of which counts", function()
    start()
    local ids = crowd(600, 0, { a = ("a"):rep(4050), b = ("b"):rep(4050) })
    assert.equal(3, play(1)[ids[600]])
    assert.same({ 601, 0, ("b"):rep(4050) }, { client.count, client.dropped, client.entities[ids[600]].b })
  end)

  it("is healed of the changes and leaves that it dropped in a long frame", function()
    start()
    local ids = crowd(600, 0)
    play(1)
    client.capacity = 0
    shake(ids, 50)
    local x = host:get(ids[1]).position[1]
    host:despawn(table.remove(ids))
    play(0.5)
    assert.equal(601, client.count)
    client.capacity = 256
    play(5)
    assert.equal(600, client.count)
    for _, id in ipairs(ids) do
      assert.equal(x, client:x_of(id))
    end
  end)

  it("does not have its changes held up by the refresh of a large view", function()
    start({ queue = 32 })
    local ids = crowd(3000, 0)
    play(9)
    local counts = play(2, function() shake({ ids[1] }, 0) end)
    assert.is_true(counts[ids[1]] > 110, counts[ids[1]])
    counts = play(20)
    for _, id in ipairs(ids) do
      assert.is_number(counts[id])
    end
  end)

  it("never has a leave fall on a later entity of that id", function()
    start()
    local function spawn_all(fields)
      for id = 1001, 1300 do
        fields.id = id
        host:spawn("player", fields)
      end
    end
    spawn_all({ a = "old" })
    for wait = 0, 1 do
      play(0.5)
      for id = 1300, 1001, -1 do
        host:set(id, { a = "dying" })
        host:despawn(id)
      end
      play(wait / 60)
      spawn_all({ a = "new" })
      host:set(avatar, { target = 1001 + wait })
      play(0.5)
      assert.same({ 301, binary.pack("<i8", 1001 + wait) }, { client.count, client.entities[avatar].attack })
    end
    play(11, function() assert.equal(301, client.count) end)
  end)

  it("is fed in an empty world, with what its own server sends", function()
    start()
    host:despawn(avatar)
    assert.equal(15, play(31)[0])
    assert.same({ 0, {} }, { client.count, client.events })
    assert.is_true(client.longest_silence < 2.1)
  end)

  it("is fed while a small budget pays off a large update, which still gets through", function()
    start({ policy = "return { throttle = { budget = 200 } }" })
    host:set(avatar, { a = ("a"):rep(4000) })
    play(40)
    assert.same({ 4000, true }, { #client.entities[avatar].a, client.longest_silence < 2.1 })
  end)
end)

describe("a client of a dialect on UDP", function()
  for dialect, fields in pairs({ quantized = { position = "position" }, animation = { state = "animation" } }) do
    it("is sent 128 " .. dialect .. " updates at once, and at most 3,840 a second", function()
      local world = Attached.new({ schema = { player = { position = "position", animation = "animation" } } })
      finally(function() world:close() end)
      local sent = 0
      local client = world:attach(dialect, { kinds = { player = fields } }, function(bytes)
        sent = sent + (dialect == "animation" and #layouts.animations(bytes) or 1)
        return true
      end)
      for _ = 1, 5000 do
        world.host:spawn("player")
      end
      client.take()
      assert.equal(128, sent)
      client.take(60)
      assert.equal(128 + 3840, sent)
    end)
  end
end)
