local Attached = require("spec.bindings.dialects.support.attached")
local compat = require("spec.support.compat")
local json = require("dkjson")

local SCHEMA = {
  player = {
    position = { type = "position", step = 0.01 },
    yaw = "angle",
    health = "int",
    name = "string",
    gold = { type = "int", to = "owner" },
    secret = { type = "int", to = "host" },
    pet = "ref",
    path = { type = "list", of = "vec2" },
    bag = { type = "map", of = "int" },
    mood = { type = "flags", values = { "wet", "hot" } },
  },
  crate = { position = "position", label = { type = "string", max = 4000 }, hidden = "bool" },
  trigger = { position = "position" },
}
local INPUTS = {
  move = {
    right = "bool",
    jump = "bool",
    aim = { type = "vec2", min = -100, max = 100 },
    buttons = "int",
    seconds = { type = "float", step = 0.0001 },
  },
}
local MAPPING = {
  kinds = {
    player = { position = "position", rotation = "yaw", name = "name", ["properties.hp"] = "health" },
    crate = { position = "position", name = "label" },
  },
  inputs = {
    move = {
      ["keys.KeyD"] = "right",
      ["actions.jump"] = "jump",
      ["mouse.position"] = "aim",
      ["mouse.buttons"] = "buttons",
      deltaTime = "seconds",
    },
  },
}
for _, name in ipairs({ "gold", "secret", "pet", "path", "bag", "mood" }) do
  MAPPING.kinds.player["properties." .. name] = name
end
local POLICY = [[return {
  view = { radius = 1000 },
  tiers = { { name = "near", within = 100 }, { name = "far", rate = 2 } },
  classify = function(entity) if entity.hidden then return false end end,
  writes = { player = {
    fields = { "position", "yaw", "name", "pet", "path", "bag", "mood" },
    bounds = { position = { min = -500, max = 500 } },
    check = function(_, changes)
      if changes.position[2] <= 50 then return true end
      return { position = { changes.position[1], 50, 0 }, yaw = changes.yaw }
    end,
    on_leave = "despawn",
  } },
}]]

describe("the actor dialect", function()
  local scene, host, heard
  before_each(function()
    heard = {}
    scene = Attached.new({
      schema = SCHEMA,
      inputs = INPUTS,
      policy = POLICY,
      log = function() end,
      step = function(avatar, _, move) return { position = { avatar.position[1] + (move.right and 1 or 0), 0 } } end,
      input = function(_, _, _, fields) table.insert(heard, fields) end,
    })
    host = scene.host
  end)
  after_each(function() scene:close() end)

  local function decode(text)
    assert(compat.utf8.len(text) and #text <= 2 ^ 20)
    local message, rest = json.decode(text, 1, json.null)
    assert(message and rest == #text + 1, text)
    return message
  end

  local function attach(name)
    local client = scene:attach("actor", MAPPING, decode)
    client.actor = tostring(client.avatar)
    function client.send(message) client.say(json.encode(message)) end
    function client.about(type, sequence, message)
      message.type, message.clientTimestamp, message.sequence = type, 0, sequence
      message.actorId, message.ownerId = message.actorId or client.actor, message.ownerId or name
      client.send(message)
    end
    function client.move(sequence, x, more)
      more = more or {}
      local state = { position = { x = x, y = more.y or 0 }, rotation = more.rotation or 0, deltaState = more.delta }
      client.about("client:actor:update", sequence, { state = state, actorId = more.actorId, ownerId = more.ownerId })
    end
    function client.press(sequence, ...) client.about("client:input", sequence, { inputs = { ... } }) end
    return client
  end

  local function by_id(snapshot)
    local actors = {}
    for _, actor in ipairs(snapshot.actors) do
      actors[actor.actorId] = actor
    end
    return actors
  end

  local function join(...)
    local clients = {}
    for index, name in ipairs({ ... }) do
      clients[index] = attach(name)
      clients[index].send({ type = "client:ready", clientId = name, clientVersion = "1" })
    end
    for _, client in ipairs(clients) do
      client.greeting = client.take(3)
      client.actors = by_id(client.greeting[1])
    end
    return compat.unpack(clients)
  end

  local function outline(messages)
    local words = {}
    for index, message in ipairs(messages) do
      words[index] = message.code or message.type
    end
    return table.concat(words, " ")
  end

  local function input(pressed, released, more)
    more = more or {}
    more.timestamp, more.deltaTime, more.keys = 0, 0.016, { pressed = pressed or {}, released = released or {} }
    return more
  end

  it("says nothing before ready, and then a snapshot and an ack", function()
    local client = attach("ada")
    host:set(client.avatar, { position = { 1.5, -2, 9 }, yaw = 90, name = "Ada", health = 7, mood = { hot = true } })
    assert.same({}, client.take(5))
    client.move(1, 1)
    assert.equal("MALFORMED_MESSAGE", outline(client.take()))
    client.send({ type = "client:ready", clientId = "ada", clientVersion = "1" })
    local messages = client.take(5)
    assert.equal("world:snapshot ack", outline(messages))
    local properties = { hp = 7, gold = 0, pet = json.null, path = {}, bag = {}, mood = { hot = true } }
    local state =
      { position = { x = 1.5, y = -2 }, rotation = math.pi / 2, layer = 0, name = "Ada", properties = properties }
    assert.same(
      { { actorId = client.actor, actorType = "player", ownerId = "ada", state = state } },
      messages[1].actors
    )
    client.send({ type = "ack", sequence = 0 })
    assert.same({}, client.take(5))
  end)

  it("spawns, batches what changed, and despawns", function()
    local ada = join("ada")
    local a, b = host:spawn("crate", { label = "a" }), host:spawn("crate")
    local messages = ada.take(3)
    assert.equal("actor:spawn actor:spawn", outline(messages))
    assert.equal(json.null, messages[1].ownerId)
    assert.is_true(messages[1].initialState.shouldReplicate)
    host:set(a, { position = { 1, 2, 0 } })
    host:set(b, { label = "b" })
    messages = ada.take(30)
    assert.equal("actor:update", outline(messages))
    local updates, sequence = messages[1].updates, messages[1].updates[1].sequence
    table.sort(updates, function(x, y) return x.actorId < y.actorId end)
    -- A client reads the position and rotation of every update.
    assert.same({ actorId = tostring(a), sequence = sequence, position = { x = 1, y = 2 }, rotation = 0 }, updates[1])
    assert.same({
      actorId = tostring(b),
      sequence = sequence,
      position = { x = 0, y = 0 },
      rotation = 0,
      deltaState = { name = "b" },
    }, updates[2])
    host:despawn(a)
    messages = ada.take(3)
    assert.same({ "actor:despawn", tostring(a) }, { outline(messages), messages[1].actorId })
  end)

  it("acknowledges an owner's update and relays it, with its rotation normalized", function()
    local ada, bob = join("ada", "bob")
    ada.move(7, 3, { rotation = -math.pi / 2 })
    local messages = ada.take(30)
    assert.same({ "ack", 7 }, { outline(messages), messages[1].sequence })
    assert.equal(270, host:get(ada.avatar).yaw)
    local update = { actorId = ada.actor, sequence = 7, position = { x = 3, y = 0 }, rotation = 1.5 * math.pi }
    assert.same({ update }, bob.take()[1].updates)
  end)

  it("tells an owner what the game changes, and never its own writes", function()
    local ada = join("ada")
    for step = 1, 20 do
      ada.move(step, step + 0.004, { delta = { name = "n" .. step, hp = step % 2 == 0 and 999 or nil } })
      host:set(ada.avatar, { health = step })
      local update = ada.take()[2].updates[1]
      assert.same(
        { hp = step },
        { update.position, update.rotation, update.deltaState.name, hp = update.deltaState.hp }
      )
    end
    host:set(ada.avatar, { position = { 0, 0, 0 } })
    assert.same({ x = 0, y = 0 }, ada.take()[1].updates[1].position)
    host:set(ada.avatar, { position = { 20, 0, 0 } })
    assert.same({ x = 20, y = 0 }, ada.take()[1].updates[1].position)
  end)

  it("does not echo an older write from a slow tier", function()
    local ada = join("ada")
    local pawn = host:spawn("player", { position = { 300, 0, 0 }, owner = ada.id })
    ada.take(3)
    for step = 1, 90 do
      ada.move(step, 300 + step, { actorId = tostring(pawn) })
      assert.equal("ack", outline(ada.take()))
    end
    assert.same({}, ada.take(90))
    ada.move(91, 600, { actorId = tostring(pawn) })
    assert.equal(390, ada.take()[2].updates[1].position.x)
  end)

  it("corrects an owner whose update is refused or clamped", function()
    local ada, bob = join("ada", "bob")
    ada.move(1, 600)
    local messages = ada.take(3)
    assert.same({ "INVALID_STATE actor:update", "1" }, { outline(messages), messages[1].relatedMessageId })
    assert.same({ 1, { x = 0, y = 0 } }, { messages[2].updates[1].sequence, messages[2].updates[1].position })
    assert.same({}, bob.take())
    ada.move(2, 4, { y = 70 })
    messages = ada.take(3)
    assert.equal("ack actor:update", outline(messages))
    assert.same({ x = 4, y = 50 }, messages[2].updates[1].position)
  end)

  it("takes a rider's position as the world's, as it is told", function()
    local ada, bob = join("ada", "bob")
    host:set(ada.avatar, { parent = host:spawn("crate", { position = { 10, 0, 0 } }) })
    ada.take(3)
    ada.move(1, 12)
    assert.equal("ack", outline(ada.take(3)))
    local messages = bob.take()
    assert.equal(12, messages[#messages].updates[1].position.x)
  end)

  it("carries properties of every shape both ways, and refuses a wrong one", function()
    local ada, bob = join("ada", "bob")
    local delta = { pet = bob.actor, path = { { x = 1, y = 2 } }, bag = { ['a"b'] = 3 }, mood = { wet = true } }
    ada.move(1, 0, { delta = delta })
    assert.equal("ack", outline(ada.take(3)))
    assert.same(delta, bob.take()[1].updates[1].deltaState)
    for index, wrong in ipairs({ { bag = { a = { {} } } }, { path = { { x = 1 } } }, { name = 5 }, { pet = "x" } }) do
      ada.move(1 + index, 9, { delta = wrong })
      assert.equal("INVALID_STATE actor:update", outline(ada.take()))
    end
    ada.move(9, 0, { delta = { pet = json.null } })
    assert.same({ pet = json.null }, bob.take()[1].updates[1].deltaState)
  end)

  it("checks shape, existence, ownership, sequence and bounds, in that order", function()
    local ada, bob = join("ada", "bob")
    ada.move(5, 1)
    ada.move(5, "far", { actorId = "999" })
    ada.move(5, 600, { actorId = "999", ownerId = "bob" })
    ada.move(5, 600, { actorId = bob.actor, ownerId = "bob" })
    ada.move(5, 600, { ownerId = "bob" })
    ada.move(5, 600)
    ada.move(6, 600)
    local messages = ada.take()
    assert.equal(
      "ack MALFORMED_MESSAGE UNKNOWN_ACTOR INVALID_OWNERSHIP INVALID_OWNERSHIP "
        .. "INVALID_SEQUENCE INVALID_STATE actor:update",
      outline(messages)
    )
    assert.equal("client:actor:update: state.position.x must be a number", messages[2].message)
    assert.same({ 1, 0 }, { host:get(ada.avatar).position[1], host:get(bob.avatar).position[1] })
  end)

  it("answers whatever is not a client's message", function()
    local ada = join("ada")
    local despawn = '{"type":"actor:despawn","timestamp":0,"actorId":"1"}'
    local renaming = '{"type":"client:ready","clientId":"eve","clientVersion":""}'
    for _, text in ipairs({ "", "{", "[]", '{"type":"\255"}', ("["):rep(999), despawn, renaming }) do
      ada.say(text)
      assert.equal("MALFORMED_MESSAGE", outline(ada.take()))
    end
  end)

  it("replays inputs, and sends everyone the result under the client's sequence", function()
    local ada, bob = join("ada", "bob")
    local inputs = { input({ "KeyD" }) }
    for index = 2, 20 do
      inputs[index] = input()
    end
    ada.press(41, compat.unpack(inputs))
    local mine, theirs = ada.take(30), bob.take()
    assert.equal("actor:update", outline(mine))
    for _, update in ipairs({ mine[1].updates[1], theirs[#theirs].updates[1] }) do
      assert.same({ 41, 20 }, { update.sequence, update.position.x })
    end
    ada.press(42, input({}, { "KeyD" }, { actions = { "jump" }, mouse = { position = { x = 3, y = 4 }, buttons = 5 } }))
    local update = ada.take()[1].updates[1]
    assert.same({ 42, 20 }, { update.sequence, update.position.x })
    assert.same({ right = false, jump = true, aim = { 3, 4 }, buttons = 5, seconds = 0.016 }, heard[21])
    ada.press(43, input({ "KeyD" }, { "KeyD" }), input())
    assert.equal(21, ada.take(3)[1].updates[1].position.x)
  end)

  it("lets go of a key that is no longer listed, if its client lists all that are down", function()
    local ada = join("ada")
    ada.press(1, input({ "KeyD" }), input({ "KeyD" }), input(), input(), input())
    ada.take(10)
    assert.same({ 5, 2 }, { #heard, host:get(ada.avatar).position[1] })
  end)

  for _, rate in ipairs({ 60, 75, 144, 240 }) do
    it(("keeps up with a display of %d frames a second, and loses no tap"):format(rate), function()
      local ada, frames, answered = join("ada"), 0, 0
      for tick = 1, 180 do
        local inputs = {}
        while frames < tick * rate / 60 do
          frames = frames + 1
          local frame = input({ "KeyD" }, {}, { actions = { frames % rate == 7 and "jump" or nil } })
          frame.deltaTime = (frames % 2 == 0 and 0.95 or 1.05) / rate
          table.insert(inputs, frame)
        end
        ada.press(tick, compat.unpack(inputs))
        for _, message in ipairs(ada.take()) do
          answered = message.sequence or message.updates[1].sequence
        end
        assert.is_true(tick - answered <= 1)
      end
      local jumps, seconds = 0, 0
      for _, move in ipairs(heard) do
        jumps, seconds = jumps + (move.jump and 1 or 0), seconds + move.seconds
      end
      assert.equal(3, jumps)
      assert.near(3, seconds, 0.03)
      assert.near(180, host:get(ada.avatar).position[1], 1)
    end)
  end

  it("applies none of a message's inputs if one is invalid", function()
    local ada = join("ada")
    local crate = host:spawn("crate", { owner = ada.id })
    ada.take(3)
    ada.press(1, input({ "KeyD" }), input({}, {}, { mouse = { position = { x = 1e9, y = 0 }, buttons = 0 } }))
    ada.about("client:input", 2, { actorId = tostring(crate), inputs = { input() } })
    assert.equal("INVALID_INPUT INVALID_INPUT actor:update", outline(ada.take(5)))
    assert.same({}, heard)
    ada.press(3, input())
    assert.equal(0, ada.take()[1].updates[1].position.x)
  end)

  it("allows 120 messages a second with a burst, and corrects a client that went over", function()
    local ada = join("ada")
    ada.take(60)
    for sequence = 1, 125 do
      ada.move(sequence, sequence / 100)
    end
    local messages = ada.take(60)
    assert.equal(("ack "):rep(120) .. ("RATE_LIMITED "):rep(5) .. "actor:update", outline(messages))
    assert.equal(1.2, messages[126].updates[1].position.x)
    for tick = 100, 400 do
      ada.move(2 * tick, 1)
      ada.move(2 * tick + 1, 2)
      assert.equal("ack ack", outline(ada.take()))
    end
  end)

  it("grants one snapshot a second, however many are asked for", function()
    local far = host:spawn("crate", { position = { 700, 0, 0 } })
    local ada, snapshots = join("ada"), 0
    for _ = 1, 150 do
      ada.send({ type = "request_snapshot" })
      for _, message in ipairs(ada.take()) do
        assert.is_table(by_id(message)[tostring(far)])
        snapshots = snapshots + 1
      end
    end
    assert.equal(2, snapshots)
    assert.equal("world:snapshot", outline(ada.take(120)))
  end)

  it("spawns what does not fit in a snapshot", function()
    for _ = 1, 300 do
      host:spawn("crate", { label = ("x"):rep(4000) })
    end
    local messages = join("ada").greeting
    assert.matches("^world:snapshot ack actor:spawn", outline(messages))
    assert.equal(301, #messages[1].actors + #messages - 2)
  end)

  for name, text in pairs({ malformed = "{", flooding = '{"type":"ack","sequence":0}' }) do
    it("drops a " .. name .. " client, and despawns its actor", function()
      local eve, bob = join("eve", "bob")
      for _ = 1, name == "malformed" and 70 or 250 do
        eve.say(text)
      end
      local messages = bob.take(3)
      assert.same({ "actor:despawn", eve.actor }, { outline(messages), messages[1].actorId })
      assert.equal(1, host:stats().clients)
    end)
  end

  it("shows a client its own id on its own actors alone", function()
    local native = scene.sim:connect({})
    scene.sim:step(30)
    local avatar, ada = native:entities()[1], join("ada")
    local twin, mimic, bob = join("ada", "#" .. ada.id, "bob")
    for client, name in pairs({ [twin] = "ada", [mimic] = "#" .. ada.id, [bob] = "bob" }) do
      local owners = {}
      for id, actor in pairs(client.actors) do
        assert.is_nil(owners[actor.ownerId])
        owners[actor.ownerId] = id
      end
      assert.equal(client.actor, owners[name])
    end
    assert.equal("ada", bob.actors[ada.actor].ownerId)
    assert.equal("#" .. native.id, bob.actors[tostring(avatar)].ownerId)
    twin.move(1, 5, { actorId = ada.actor })
    assert.equal("INVALID_OWNERSHIP", outline(twin.take()))
  end)

  it("spawns an actor again when its owner changes", function()
    local crate = host:spawn("crate")
    local ada = join("ada")
    host:set_owner(crate, ada.id)
    local messages = ada.take(3)
    assert.same({ "actor:despawn actor:spawn", "ada" }, { outline(messages), messages[2].ownerId })
    assert.same({ tostring(crate), tostring(crate) }, { messages[1].actorId, messages[2].actorId })
  end)

  it("gives away neither hidden entities nor private fields", function()
    local unseen = { host:spawn("crate", { hidden = true }), host:spawn("crate", { position = { 5000, 0, 0 } }) }
    unseen[3] = host:spawn("trigger")
    local ada, bob = join("ada", "bob")
    for index, id in ipairs(unseen) do
      assert.is_nil(ada.actors[tostring(id)])
      ada.move(index, 0, { actorId = tostring(id) })
      assert.equal("UNKNOWN_ACTOR", outline(ada.take()))
    end
    assert.is_nil(bob.actors[ada.actor].state.properties.gold)
    host:set(ada.avatar, { gold = 5, secret = 6, pet = unseen[1], health = 1 })
    assert.same({ gold = 5, hp = 1 }, ada.take(3)[1].updates[1].deltaState)
    assert.same({ hp = 1 }, bob.take()[1].updates[1].deltaState)
  end)

  it("keeps any string from breaking a message", function()
    local crate = host:spawn("crate", { label = 'a\0"\\\n\255é\226\130' })
    assert.equal('a\0"\\\n\u{FFFD}é\u{FFFD}\u{FFFD}', join("ada").actors[tostring(crate)].state.name)
  end)
end)
