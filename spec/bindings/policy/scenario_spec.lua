local Folder = require("spec.support.folder")
local tl = require("tidelock")

local SCHEMA = {
  unit = {
    position = "position",
    animation = "animation",
    health = "int",
    hidden = "bool",
    target = "ref",
    friends = { type = "list", of = "ref" },
    secret = { type = "int", to = "host" },
    gold = { type = "int", to = "owner" },
  },
}

local POLICY = [[return {
  view = { radius = 50 },
  tiers = { { name = "near", within = 10 },
    { name = "far", rate = 2 } },
  classify = function(entity)
    if entity.hidden then return false end
    if entity.health == 13 then error("unlucky") end
  end }]]

describe("a scenario", function()
  local folder, scene, player, avatar, near, far
  setup(function() folder = Folder.new() end)
  teardown(function() folder:remove() end)

  before_each(function()
    scene = tl.scenario({ schema = SCHEMA, policy = folder:write("policy.lua", POLICY) })
    player, avatar = scene:join({ avatar = scene.host:spawn("unit"), at = { 100, 0 }, latency = 0.05 })
    near = scene.host:spawn("unit", { position = { 105, 0 }, secret = 1, gold = 2 })
    far = scene.host:spawn("unit", { position = { 0, 0 } })
    scene:run(1)
  end)

  local function failure(action)
    local has_passed, message = pcall(action)
    assert.is_false(has_passed)
    return tostring(message)
  end

  it("asserts what is seen, and explains a failure", function()
    assert.sees(player, near)
    assert.sees(player, avatar)
    assert.is_not.sees(player, far)
    assert.matches(
      "scenario_spec.lua:%d+: Expected client %d+ to see unit %d+%.\n.*100 away.*radius of 50 .*policy.lua:2",
      failure(function() assert.sees(player, far) end)
    )
    assert.matches('not to see unit .*Its tier is "near"', failure(function() assert.is_not.sees(player, near) end))
  end)

  it("gives no verdict on what is still on its way", function()
    local fresh = scene.host:spawn("unit", { position = { 101, 0 } })
    assert.matches("run the scenario first", failure(function() assert.is_not.sees(player, fresh) end))
    scene:run(1 / 60)
    assert.matches("run for longer", failure(function() assert.sees(player, fresh) end))
    assert.matches("run for longer", failure(function() assert.is_not.sees(player, fresh) end))
    scene.host:despawn(near)
    scene:run(1 / 60)
    assert.matches("The host has no entity", failure(function() assert.is_not.sees(player, near) end))
    scene:run(0.5)
    assert.is_not.sees(player, near)
  end)

  it("asserts tiers, and refuses one that the policy lacks", function()
    assert.tier(player, near, "near")
    assert.is_not.tier(player, near, "far")
    assert.matches(
      'in tier "far".*Its tier is "near".*policy.lua:3',
      failure(function() assert.tier(player, near, "far") end)
    )
    assert.matches('no tier "nera"', failure(function() assert.is_not.tier(player, near, "nera") end))
  end)

  it("converges on what the client may know", function()
    scene.host:set(near, { target = far, friends = { far, avatar } })
    scene:settle()
    assert.converged(player)
    assert.matches("Nothing differs", failure(function() assert.is_not.converged(player) end))
    assert.matches("outside the view", failure(function() assert.converged(player, far) end))
  end)

  it("names what has not converged", function()
    scene.sim:link(player, { loss = 1 })
    scene.host:set(near, { health = 7, target = avatar })
    scene.host:spawn("unit", { position = { 101, 0 } })
    scene:run(0.5)
    assert.converged(player, avatar)
    assert.is_not.converged(player, near)
    local message = failure(function() assert.converged(player) end)
    assert.matches("health is 0 on the client and 7 on the host; target is nothing on the client", message)
    assert.matches("differ: 2.*it has not reached the client", message)
  end)

  it("measures the last run's bytes, and names the costliest", function()
    for x = 1, 20 do
      scene.host:set(near, { position = { 100 + x % 7, 0 } })
      scene:run(1 / 60)
    end
    local before = player:stats().wire_bytes
    scene:run(0.5)
    local rate = (player:stats().wire_bytes - before) * 2
    assert.bandwidth(player, rate)
    assert.is_not.bandwidth(player, rate - 1)
    local message = failure(function() assert.bandwidth(player, 1) end)
    assert.matches(("It received %d.*by tier: near %%d+.*costliest:\n\nunit %d "):format(rate, near), message)
    assert.matches("No time has passed", failure(function() assert.bandwidth(scene:join(), 1e9) end))
  end)

  it("fails when the policy does, rather than pass for hiding", function()
    local lines = {}
    scene = tl.scenario({
      schema = SCHEMA,
      policy = folder.path .. "/policy.lua",
      log = function(_, line) lines[1] = line end,
    })
    scene:join({ avatar = scene.host:spawn("unit") })
    scene.host:spawn("unit", { health = 13 })
    assert.matches("policy.lua:7: unlucky", failure(function() scene:run(1) end))
    assert.matches("unlucky", lines[1])
  end)

  it("starts a game script and its own files afresh each time", function()
    folder:write("tally.lua", "return { ticks = 0 }")
    local game = folder:write(
      "game.lua",
      [[local tally = require("tally")
      local id
      return { schema = { unit = { ticks = "int" } },
        join = function(host) id = host:spawn("unit") return id end,
        tick = function(host) tally.ticks = tally.ticks + 1 host:set(id, { ticks = tally.ticks }) end }]]
    )
    for _ = 1, 2 do
      scene = tl.scenario({ game = game, tick_rate = 20 })
      player, avatar = scene:join()
      scene:run(1)
      scene:settle()
      assert.equal(20, player:get(avatar).ticks)
    end
  end)

  it("names a misuse", function()
    assert.matches("expected a client", failure(function() assert.is_not.sees(avatar, near) end))
    assert.matches("expected an entity's id", failure(function() assert.is_not.sees(player, nil) end))
    assert.matches("needs a game", failure(function() tl.scenario({}) end))
    assert.matches('unknown option "polcy"', failure(function() tl.scenario({ schema = SCHEMA, polcy = "" }) end))
    assert.matches("absent.lua", failure(function() tl.scenario({ schema = SCHEMA, policy = "absent.lua" }) end))
    assert.matches("no avatar", failure(function() scene:join({ at = { 0, 0 } }) end))
    assert.matches("seconds above 0", failure(function() scene:run() end))
  end)
end)
