local Attached = require("spec.bindings.dialects.support.attached")
local binary = require("spec.support.compat").binary
local layouts = require("spec.bindings.dialects.support.layouts")

local MAPPING = {
  kinds = {
    player = {
      position = "position",
      ["health.current"] = "health",
      ["health.max"] = "most",
      item = "gold",
      attack = "target",
      ["data.title"] = "name",
    },
  },
  inputs = { move = { ["input.dx"] = "x", ["input.dy"] = "y" } },
  events = { hit = { attack = "victim" } },
}

local function pair(a, b) return binary.pack("<dd", a, b) end

describe("the component dialect", function()
  local world, host
  local function start(policy, mapping)
    world = Attached.new({
      policy = policy,
      schema = {
        player = {
          position = "position",
          velocity = "vec2",
          health = "int",
          most = "float",
          gold = { type = "int", to = "owner" },
          target = "ref",
          name = "string",
          secret = "bool",
        },
        rock = { position = "position" },
      },
      inputs = { move = { x = { type = "int", min = -1, max = 1 }, y = "int" } },
      events = { hit = { victim = "int" }, other = { n = "int" } },
      input = function(_, client, _, fields)
        local at = host:get(client.avatar).position
        host:set(client.avatar, { position = { at[1] + fields.x, at[2] + fields.y, 0 } })
      end,
    })
    host = world.host
    return world:attach("component", mapping or MAPPING, layouts.state_update)
  end
  after_each(function() world:close() end)

  local function about(id, updates)
    local found = {}
    for _, update in ipairs(updates) do
      if update.id == id then table.insert(found, update) end
    end
    return found
  end

  it("sends each mapped component at first, then those that change, and nothing until a refresh", function()
    local client = start()
    host:spawn("rock")
    host:set(client.avatar, { position = { 1.5, -2, 9 }, health = 7, most = 10, gold = 3, name = "ada" })
    local updates = client.take(5)
    assert.equal(1, #updates)
    assert.same({ client.avatar, 128, 0 }, { updates[1].id, updates[1].priority, updates[1].sequence })
    assert.near(os.time(), updates[1].timestamp / 1e9, 5)
    local none = binary.pack("<i8", 0)
    local all =
      { position = pair(1.5, -2), health = pair(7, 10), item = binary.pack("<i8", 3), attack = none, title = "ada" }
    assert.same(all, updates[1].components)
    host:set(client.avatar, { health = 6, secret = true })
    updates = client.take(100)
    assert.same({ 1, 1, { health = pair(6, 10) } }, { #updates, updates[1].sequence, updates[1].components })
    host:set(client.avatar, { secret = false })
    assert.same({}, client.take(5))
  end)

  it("keeps to the view, hides what the policy hides, and says when an entity has gone", function()
    local client =
      start("return { view = { radius = 10 }, classify = function(e) if e.secret then return false end end }")
    local near = host:spawn("player", { position = { 5, 0, 0 }, gold = 9 })
    local far, hidden = host:spawn("player", { position = { 50, 0, 0 } }), host:spawn("player", { secret = true })
    host:set(near, { target = hidden })
    local updates = client.take(30)
    assert.same({ {}, {} }, { about(far, updates), about(hidden, updates) })
    assert.is_nil(about(near, updates)[1].components.item)
    assert.equal(binary.pack("<i8", 0), about(near, updates)[1].components.attack)
    host:set(near, { position = { 40, 0, 0 } })
    assert.same({}, table.remove(about(near, client.take(30))).components)
    host:set(near, { health = 1 })
    assert.same({}, client.take(30))
  end)

  it("holds to a tier's rate, treats its tolerance as a dead band, and ends exact", function()
    local client = start([[return { tiers = { { name = "all", rate = 10, tolerance = { position = 1 } } } }]])
    local native = world.sim:connect({ avatar = host:spawn("player") })
    local fast, slow = host:spawn("player"), host:spawn("player")
    client.take(10)
    local fast_count, slow_count, shown, worst = 0, 0, 0, 0
    for tick = 1, 600 do
      host:set(fast, { position = { tick, 0, 0 } })
      host:set(slow, { position = { tick / 50, 0, 0 } })
      local updates = client.take()
      fast_count, slow_count = fast_count + #about(fast, updates), slow_count + #about(slow, updates)
      if about(slow, updates)[1] then shown = binary.unpack("<d", about(slow, updates)[1].components.position) end
      worst = math.max(worst, tick / 50 - shown)
    end
    assert.near(100, fast_count, 2)
    assert.near(12, slow_count, 1)
    assert.is_true(worst < 1.1)
    -- The native client still glides, so it needs far fewer.
    assert.is_true(native:stats().updates < 20)
    assert.equal(pair(12, 0), table.remove(about(slow, client.take(60))).components.position)
  end)

  it("measures a velocity if asked for the position's, and says when it stops", function()
    local client = start(nil, { kinds = { player = { position = "position", velocity = "position" } } })
    local last
    for tick = 1, 10 do
      host:set(client.avatar, { position = { tick / 10, 0, 0 } })
      last = client.take()[1].components.velocity or last
    end
    assert.near(6, (binary.unpack("<d", last)), 0.01)
    assert.equal(pair(0, 0), table.remove(client.take(60)).components.velocity)
  end)

  it("keeps within a budget, and starves nobody", function()
    local client, ids, seen = start("return { throttle = { budget = 4000 } }"), {}, {}
    for index = 1, 50 do
      ids[index] = host:spawn("player")
    end
    for second = 1, 4 do
      local bytes = 0
      for tick = 1, 60 do
        for _, id in ipairs(ids) do
          host:set(id, { position = { tick, second, 0 } })
        end
        for _, update in ipairs(client.take()) do
          bytes, seen[update.id] = bytes + update.size, second
        end
      end
      assert.is_true(bytes <= 4000 and bytes > 3000, bytes)
    end
    for _, id in ipairs(ids) do
      assert.is_true(seen[id] >= 3)
    end
  end)

  it("gives a rider's place in the world, as its mount moves", function()
    local client = start()
    local mount = host:spawn("rock", { position = { 10, 0, 0 } })
    local rider = host:spawn("player", { position = { 0, 1, 0 }, parent = mount })
    assert.equal(pair(10, 1), about(rider, client.take(3))[1].components.position)
    host:set(mount, { position = { 12, 0, 0 } })
    assert.same({ position = pair(12, 1) }, about(rider, client.take(3))[1].components)
  end)

  it("binds commands to their connection, and acknowledges each beside its outcome", function()
    local client = start([[return { tiers = { { name = "all", rate = 1 } } }]])
    local other = world:attach("component", MAPPING, layouts.state_update)
    client.take(2)
    for step = 1, 3 do
      client.say(layouts.command("move", "\1\255", 40 + step, other.id))
      local update = about(client.avatar, client.take())[1]
      assert.same(
        { pair(step, -step), binary.pack("<I4", 40 + step) },
        { update.components.position, update.components.input_sequence }
      )
    end
    assert.same({ { 3, -3, 0 }, { 0, 0, 0 } }, { host:get(client.avatar).position, host:get(other.avatar).position })
    assert.is_nil(table.remove(about(client.avatar, other.take(70))).components.input_sequence)
  end)

  it("counts bad commands, and applies none", function()
    local client = start()
    local good = layouts.command("move", "\1\1")
    for _, bytes in ipairs({
      good:sub(1, -2),
      "",
      layouts.command("move", "\1"),
      layouts.command("move", "\2\0"),
      layouts.command("move\0", "\1\1"),
      layouts.command("fly", ""),
    }) do
      client.say(bytes)
    end
    client.take(10)
    assert.same({ 6, { 0, 0, 0 } }, { host:stats().malformed, host:get(client.avatar).position })
  end)

  it("takes a command that is named for a component as a write", function()
    local client = start([[return { writes = { player = { fields = { "position" } } } }]])
    host:set(client.avatar, { position = { 0, 0, 5 } })
    client.take(2)
    client.say(layouts.command("position", pair(3, 4)))
    client.say(layouts.command("health", pair(99, 99)))
    client.take(2)
    assert.same({ { 3, 4, 5 }, 0 }, { host:get(client.avatar).position, host:get(client.avatar).health })
    assert.equal(1, host:stats().refusals.INVALID_STATE)
  end)

  it("broadcasts and unicasts the events that are mapped", function()
    local first = start()
    local second = world:attach("component", MAPPING, layouts.state_update)
    first.take(2)
    second.take()
    assert(host:send("hit", { victim = 1 }))
    assert(host:send("other", { n = 1 }))
    assert(host:send("hit", { victim = 2 }, { to = second.id }))
    assert(host:send("hit", { victim = 3 }, { about = first.avatar }))
    local function summary(client)
      local words = {}
      for index, update in ipairs(client.take()) do
        words[index] = update.id .. ":" .. binary.unpack("<i8", update.components.attack)
      end
      return table.concat(words, " ")
    end
    local third = first.avatar .. ":3"
    assert.same({ "0:1 " .. third, "0:1 0:2 " .. third }, { summary(first), summary(second) })
  end)
end)
