local Stage = require("spec.bindings.policy.support.stage")
local spawn_at, settles_on = Stage.spawn_at, Stage.settles_on

local POLICY = [[return { view = { radius = 50 }, tiers = {
  { name = "boss", kind = "boss", always = true }, { name = "near", within = 20 }, { name = "far" } } }]]

describe("a client's viewpoints", function()
  it("add to its avatar's, follow entities, and can be taken away", function()
    Stage.play(POLICY, function(scene, host, client, avatar)
      local home, scout = spawn_at(host, "chest", 10), spawn_at(host, "player", 500)
      local first, second, ward =
        spawn_at(host, "chest", 510), spawn_at(host, "chest", 700), spawn_at(host, "chest", -900)
      host:set_viewpoints(client.id, { scout, { -890, 0 } })
      settles_on(scene, client, { avatar, home, scout, first, ward })
      host:set(scout, { position = { 690, 0, 0 } })
      settles_on(scene, client, { avatar, home, scout, second, ward })
      host:despawn(scout)
      settles_on(scene, client, { avatar, home, second, ward })
      host:set_viewpoints(client.id, {})
      settles_on(scene, client, { avatar, home })
    end)
  end)

  it("choose a tier by the nearest of them", function()
    Stage.play(POLICY, function(scene, host, client)
      local id = spawn_at(host, "chest", 40)
      for _, case in ipairs({ { 80, "far" }, { 45, "near" }, { 300, "far" } }) do
        host:set_viewpoints(client.id, { { case[1], 0, 0 } })
        assert.equal(case[2], Stage.tier_of(scene, id))
      end
    end)
  end)

  it("are all that a client without an avatar sees from", function()
    Stage.play(POLICY, function(scene, host)
      local far, below = spawn_at(host, "chest", 900), spawn_at(host, "chest", 900, { layer = 3 })
      local boss, score = spawn_at(host, "boss", 5000), host:spawn("score", {})
      for _, avatar in ipairs({ false, score }) do
        local client = scene:connect({ avatar = avatar or nil })
        settles_on(scene, client, { boss, score })
        local late = { spawn_at(host, "boss", 0), spawn_at(host, "chest", 0), spawn_at(host, "boss", 0, { layer = 3 }) }
        settles_on(scene, client, { boss, score, late[1] })
        for _, id in ipairs(late) do
          host:despawn(id)
        end
        host:set_viewpoints(client.id, { { 900, 0, 0 } })
        settles_on(scene, client, { far, boss, score })
        host:set_viewpoints(client.id, { { 900, 0, 0, layer = 3 } })
        settles_on(scene, client, { below, score })
        host:set_viewpoints(client.id, {})
        settles_on(scene, client, { boss, score })
      end
    end)
  end)

  it("choose only the layers of a spectator, which sees beyond the view until the game takes that away", function()
    Stage.play(POLICY, function(scene, host, _, avatar)
      local far, below = spawn_at(host, "chest", 900), spawn_at(host, "chest", 900, { layer = 3 })
      local spectator = scene:connect({})
      host:set_spectator(spectator.id, true)
      settles_on(scene, spectator, { avatar, far })
      host:set_viewpoints(spectator.id, { { 0, 0, 0, layer = 3 } })
      settles_on(scene, spectator, { below })
      local late = spawn_at(host, "chest", -900, { layer = 3 })
      settles_on(scene, spectator, { below, late })
      host:set_viewpoints(spectator.id, {})
      settles_on(scene, spectator, { avatar, far })
      host:set_spectator(spectator.id, false)
      settles_on(scene, spectator, {})
    end)
  end)

  it("show nothing of where a leap lands, or of what it leaves behind", function()
    local leaps = {
      function(host, _, _, id) host:set(id, { position = { 70, 0, 0 } }) end,
      function(host, _, avatar) host:set(avatar, { position = { -70, 0, 0 } }) end,
      function(host, client) host:set_viewpoints(client.id, { { -70, 0, 0 } }) end,
    }
    Stage.play(POLICY, function(scene, host, client, avatar)
      for round = 0, 17 do
        local way, id = round % 3 + 1, spawn_at(host, "chest", 10)
        host:teleport(avatar, { way == 3 and -500 or 0, 0, 0 })
        host:set_viewpoints(client.id, { way == 3 and { 0, 0, 0 } or nil })
        scene:run(0.5 + round / 60)
        leaps[way](host, client, avatar, id)
        host:set(id, { health = 1 })
        scene:run(0.5, nil, function() assert.equal(0, (client:get(id) or { health = 0 }).health) end)
        host:despawn(id)
      end
    end, 1)
  end)

  it("are refused whole when one is wrong", function()
    Stage.play(POLICY, function(scene, host, client, avatar)
      local far = spawn_at(host, "chest", 900)
      for message, viewpoints in pairs({
        ["at most 8 viewpoints"] = { far, far, far, far, far, far, far, far, far },
        ["must be finite"] = { far, { 0 / 0, 0 } },
        ["2 or 3 numbers"] = { far, { 1 } },
        ["needs a position"] = { far, host:spawn("score", { layer = 9 }) },
        ["an entity's id or a position"] = { far, "camera" },
        ["777"] = { far, 777 },
      }) do
        assert.error_matches(function() host:set_viewpoints(client.id, viewpoints) end, message)
      end
      settles_on(scene, client, { avatar })
    end, 1)
  end)
end)

describe("layers", function()
  it("keep instances apart, even from `always`, and share what has no position in layer 0", function()
    Stage.play(POLICY, function(scene, host, client, avatar)
      local shared, private = host:spawn("score", {}), host:spawn("score", { layer = 2 })
      local outside, inside = spawn_at(host, "boss", 900), spawn_at(host, "boss", 900, { layer = 2 })
      local chest = spawn_at(host, "chest", 1)
      settles_on(scene, client, { avatar, shared, outside, chest })
      host:set(avatar, { layer = 2 })
      settles_on(scene, client, { avatar, shared, private, inside })
      host:set(chest, { layer = 2 })
      settles_on(scene, client, { avatar, shared, private, inside, chest })
      host:set_viewpoints(client.id, { { 0, 0 } })
      settles_on(scene, client, { avatar, shared, private, inside, chest, outside })
    end)
  end)
end)
