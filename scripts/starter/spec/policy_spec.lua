-- What the policy must do, whatever else is tuned. Run `busted` in the project's folder.
-- A failure says why, with the line of the policy that is behind it.
local tl = require("tidelock")

describe("the policy", function()
  local meadow ---@type tidelock.Scenario
  local player ---@type tidelock.Client

  before_each(function()
    meadow = tl.scenario({ game = "game.lua", policy = "policy.lua" })
    player = meadow:join({ at = { 0, 0 }, link = "mobile" })
  end)

  it("shows a wolf nearby in full detail, and none from afar", function()
    local close = meadow.host:spawn("wolf", { position = { 5, 0 } })
    local distant = meadow.host:spawn("wolf", { position = { 200, 0 } })
    meadow:run(1)
    assert.sees(player, close)
    assert.tier(player, close, "near")
    assert.is_not.sees(player, distant)
  end)

  it("keeps a hiding wolf secret", function()
    local wolf = meadow.host:spawn("wolf", { position = { 5, 0 }, hiding = true })
    meadow:run(1)
    assert.is_not.sees(player, wolf)
  end)

  it("costs a player little", function()
    meadow:run(5)
    assert.bandwidth(player, 5000)
  end)

  it("leaves a player with the exact world once it stops", function()
    meadow:run(2)
    meadow:settle()
    assert.converged(player)
  end)
end)
