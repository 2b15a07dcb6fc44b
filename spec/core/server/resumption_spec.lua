local Scene = require("spec.support.scene")
local game = require("spec.support.game")
local tl = require("tidelock")

local WRITES = [[return {
  tiers = { { name = "all", rate = 60 } },
  writes = { unit = { fields = { "position", "health" }, max_speed = 8, rate = 70 } },
  refusals = { kick = 3 },
}]]

describe("a client whose connection drops", function()
  local heard = {}

  -- `host` adds to the options of tl.host, and `changes` to those of the scene.
  local function each_seed(host, changes, body)
    local options = game.options(heard, host)
    for key, value in pairs(changes) do
      options[key] = value
    end
    Scene.each_seed(options, body)
  end

  -- The client's new events by type, and the codes of the errors among them.
  local function sorted_events(client)
    local sorted = { event = {}, spawn = {}, despawn = {}, error = {} }
    for _, event in ipairs(client:events()) do
      table.insert(sorted[event.type], event.code or event)
    end
    return sorted
  end

  for _, link in ipairs({ "mobile", "tor" }) do
    it("has every event and write arrive once and in order on " .. link .. ", and keeps its entities", function()
      each_seed({}, { policy = WRITES }, function(scene, host, sim)
        local avatar, bystander, sent = host:spawn("unit"), host:spawn("unit"), 0
        local client = sim:connect({ link = link, avatar = avatar })
        scene:run(8)
        client:events()
        for _, seconds in ipairs({ 0, 0.3, 2, 0, 0, 25, 1 }) do
          sim:drop(client, seconds)
          scene:run(seconds + 0.05 + 2 * math.random(), function(time)
            host:set(bystander, { position = { math.sin(time), 0, 0 } })
            if math.random() > 0.2 then return end
            sent = sent + 1
            local note = { n = sent, text = ("x"):rep(sent % 20 == 0 and 3000 or 0) }
            assert(host:send("note", note, { about = sent % 2 == 0 and bystander or nil }))
            assert(client:send("note", note))
            assert.equal(sent, client:set(avatar, { health = sent }))
          end)
        end
        scene:run(20)
        local told, stats = sorted_events(client), client:stats()
        game.assert_in_order(sent, heard)
        game.assert_in_order(sent, told.event)
        assert.same({ {}, {}, {} }, { told.spawn, told.despawn, told.error })
        assert.same({ 7, 7, sent }, { stats.reconnections, stats.resumptions, stats.acknowledged })
        assert.equal(sent, host:get(avatar).health)
        scene:assert_mirrored(client, { avatar, bystander })
      end)
    end)
  end

  it("is sent nothing while it is away, and plays normally half a second after it is back by a better link", function()
    each_seed({}, { seeds = 20 }, function(scene, host, sim)
      local client, avatar = game.join(scene, { latency = 0.3, jitter = 0.1, bandwidth = 1500 })
      local function move(time) host:set(avatar, { position = { 5 * time, math.random(), 0 } }) end
      scene:run(10, move)
      sim:drop(client, 5)
      sim:link(client, { link = "lan" })
      local packets = host:stats().packets
      scene:run(4.9, move)
      assert.same({ "reconnecting", packets }, { client:stats().connection, host:stats().packets })
      scene:run(0.6, move)
      local stats = client:stats()
      Scene.assert_between(0, 0.04, stats.rtt, "the round trip")
      Scene.assert_between(0, 0.01, stats.loss, "the loss")
      Scene.assert_between(0, 0.08, sim:now() - client:sample(avatar).position[1] / 5, "the lag")
    end)
  end)

  it("hears of an entity that came and went meanwhile only if a reliable event is about it", function()
    each_seed({}, {}, function(scene, host, sim)
      local client, avatar = game.join(scene)
      sim:drop(client, 5)
      scene:run(1)
      local unheard_of = host:spawn("unit")
      scene:run(0.1)
      host:despawn(unheard_of)
      for n = 1, 20 do
        local quiet, loud = host:spawn("unit"), host:spawn("unit", { id = 1000 + n % 7 })
        scene:run(0.1)
        assert(host:send("note", { n = n }, { about = loud }))
        assert(host:send("note", { n = 0 }, { about = quiet, unreliable = true }))
        host:despawn(quiet)
        host:despawn(loud)
        scene:run(0.05)
      end
      scene:run(6)
      local told = sorted_events(client)
      game.assert_in_order(20, told.event)
      assert.same({ 20, 20 }, { #told.spawn, #told.despawn })
      scene:assert_mirrored(client, { avatar })
    end)
  end)

  it("hears of an entity that despawns on the very tick of its return", function()
    each_seed({}, { seeds = 1 }, function(scene, host, sim)
      local client = game.join(scene)
      sim:drop(client, 100)
      scene:run(1)
      local brief = host:spawn("unit")
      scene:run(0.1)
      assert(host:send("note", { n = 1 }, { about = brief }))
      host:despawn(brief)
      sim:drop(client, 0)
      scene:run(2)
      game.assert_in_order(1, sorted_events(client).event)
    end)
  end)

  it("gives up its stale inputs, and corrects its prediction without another", function()
    each_seed({ step = tl.walk() }, {}, function(scene, host, sim)
      local client, avatar = game.join(scene)
      client:predict(tl.walk())
      sim:link(client, { loss = 1 })
      scene:run(0.5, function() client:input("move", { x = 1 }) end)
      assert.is_true(client:sample(avatar).position[1] > 1)
      sim:drop(client, 2)
      sim:link(client, game.LINK)
      scene:run(1)
      assert.is_nil(client:input("move", { x = 1 }))
      scene:run(3)
      assert.same({ {}, { 0, 0, 0 } }, { heard, client:sample(avatar).position })
      scene:run(0.5, function() client:input("move", { x = 1 }) end)
      scene:run(1)
      assert.same({ 30, host:get(avatar).position }, { #heard, client:sample(avatar).position })
    end)
  end)

  it("keeps its inputs through a short drop", function()
    each_seed({}, {}, function(scene, _, sim)
      local client, sent = game.join(scene), 0
      scene:run(0.5, function()
        sent = sent + 1
        client:input("count", { n = sent })
      end)
      sim:drop(client, 0.3)
      scene:run(2)
      game.assert_in_order(sent, heard)
    end)
  end)

  it("has all the moves accepted that it wrote while away", function()
    each_seed({}, { policy = WRITES }, function(scene, host, sim)
      local client, avatar = game.join(scene)
      local x = 0
      local function walk()
        x = x + 0.125
        assert(client:set(avatar, { position = { x, 0, 0 } }))
      end
      scene:run(1, walk)
      sim:drop(client, 28)
      scene:run(32, walk)
      scene:run(2)
      assert.same({}, sorted_events(client).error)
      assert.near(x, host:get(avatar).position[1], 0.01)
    end)
  end)

  it("cannot name an entity that got another's id while it was away", function()
    each_seed({ events = { hit = { target = "ref" } } }, {}, function(scene, host, sim)
      local old, other = host:spawn("unit", { id = 500 }), host:spawn("unit", { id = 501 })
      local client = game.join(scene, { loss = 0 })
      sim:drop(client, 29)
      scene:run(1)
      assert(client:send("hit", { target = old }) and client:send("hit", { target = other }))
      host:despawn(old)
      host:spawn("unit", { id = old })
      scene:run(30)
      assert.same({ {}, { target = other } }, { heard[1].fields, heard[2].fields })
    end)
  end)

  for seconds, resumptions in pairs({ [40] = 1, [70] = 1, [270] = 0 }) do
    it(("comes back after %d,000 ticks"):format(seconds), function()
      each_seed({ grace = 600 }, { tick_rate = 1000, seeds = 1 }, function(scene, host, sim)
        local client, avatar = game.join(scene)
        local id = client.id
        sim:drop(client, seconds)
        sim:step(2)
        assert(host:send("note", { n = 1 }))
        sim:step(1000 * seconds)
        host:set(avatar, { position = { 1, 2, 3 } })
        scene:run(1)
        client:input("count", { n = 1 })
        scene:run(0.5)
        game.assert_in_order(1, heard)
        game.assert_in_order(1, sorted_events(client).event)
        assert.same({ id, resumptions }, { client.id, client:stats().resumptions })
        assert.near(sim:now(), client:stats().time, 0.2)
        scene:assert_mirrored(client, { avatar })
      end)
    end)
  end

  it("starts over in its place if its queue overflowed, and is told that events were lost", function()
    each_seed({}, { seeds = 1 }, function(scene, host, sim)
      local client, avatar = game.join(scene, Scene.CLEAN)
      local id, accepted = client.id, 0
      sim:drop(client, 1)
      sim:step()
      while host:send("note", { n = accepted + 1, text = ("x"):rep(200000) }) do
        accepted = accepted + 1
      end
      scene:run(15)
      local told = sorted_events(client)
      game.assert_in_order(accepted, told.event)
      assert.same({ id, { "STARTED_OVER", "EVENTS_LOST" } }, { client.id, told.error })
      scene:assert_mirrored(client, { avatar })
      sim:drop(client)
      scene:run(1)
      assert.equal(1, client:stats().resumptions)
    end)
  end)

  it("starts over as a new player after the grace period, or a kick", function()
    local left = {}
    local function leave(_, client) table.insert(left, client.id) end
    each_seed({ grace = 2, leave = leave }, { seeds = 1 }, function(scene, host, sim)
      local client, avatar = game.join(scene)
      local first = client.id
      sim:drop(client, 3)
      scene:run(1.9)
      assert(client:send("note", { n = 1 }))
      assert.same({}, left)
      scene:run(2.1)
      local told, second = sorted_events(client), client.id
      assert.same({ { first }, {}, { "STARTED_OVER" }, 1 }, { left, heard, told.error, #told.despawn })
      assert.not_equal(first, second)
      assert.equal(second, client:get(avatar).owner)
      sim:drop(client, 1)
      sim:step()
      assert(host:kick(second))
      scene:run(2)
      assert.same({ first, second }, left)
      assert.is_true(client.id ~= first and client.id ~= second)
    end)
  end)

  it("leaves when the grace period ends, if it is closed while away", function()
    each_seed({ grace = 2 }, { seeds = 1 }, function(scene, host, sim)
      local client = game.join(scene)
      sim:drop(client, 1)
      sim:step()
      client:close()
      scene:run(1.9)
      assert.equal(1, host:stats().clients)
      scene:run(0.2)
      assert.equal(0, host:stats().clients)
    end)
  end)
end)
