local Scene = require("spec.support.scene")
local action = require("spec.core.simulation.support.action")

describe("a player who boards a predicted ship", function()
  it("does not jump when an outage holds that input up for long", function()
    Scene.each_seed(action.options({ prediction = "kinds = { ship = true }" }), function(scene, host)
      local ship, is_cut = host:spawn("ship", {}), false
      local client, avatar = action.join(
        scene,
        { latency = 0.05, tap_up = function() return not is_cut end },
        { 10, 0, 0 }
      )
      local last, longest = client:sample(avatar).world_position, 0
      local function stand()
        client:input("move", {})
        local at = client:sample(avatar).world_position
        last, longest = at, math.max(longest, action.distance(at, last))
      end
      scene:run(0.5, stand)
      is_cut = true
      client:input("board", { ship = ship })
      scene:run(0.85, stand)
      is_cut = false
      scene:run(2, stand)
      assert.equal(ship, host:get(avatar).parent)
      -- The deck moves 0.13 m in a tick.
      Scene.assert_between(0.1, 0.3, longest, "the longest move")
    end)
  end)
end)
