local Stage = require("spec.policy.support.stage")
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

  it("narrow a spectator, who otherwise sees all of layer 0", function()
    Stage.play(POLICY, function(scene, host, _, avatar)
      local far, below = spawn_at(host, "chest", 900), spawn_at(host, "chest", 900, { layer = 3 })
      local spectator = scene:connect({})
      settles_on(scene, spectator, { avatar, far })
      host:set_viewpoints(spectator.id, { { 900, 0, 0 } })
      settles_on(scene, spectator, { far })
      host:set_viewpoints(spectator.id, { { 900, 0, 0, layer = 3 } })
      settles_on(scene, spectator, { below })
      host:set_viewpoints(spectator.id, {})
      settles_on(scene, spectator, { avatar, far })
    end)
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
