local Scene = require("spec.support.scene")

local POSED = { position = "position", yaw = { type = "angle", orients = true } }

-- A ship sails past a player at 10 m/s. No packet arrives around the tick on which `board` runs. Returns the longest
-- move of the player in a frame.
local function longest_move(board)
  local scene, is_lost = Scene.new({ schema = { ship = POSED, player = POSED } }), false
  finally(function() scene:close() end)
  local host = scene.host
  local ship, player = host:spawn("ship", { yaw = 90 }), host:spawn("player", { position = { 20, 3, 0 } })
  local client = scene.sim:connect({ latency = 0.05, tap = function() return not is_lost end })
  local longest, last = 0, { 20, 3 }
  scene:run(4, function(time)
    host:set(ship, { position = { 10 * time, 0, 0 } })
    is_lost = time > 1.95 and time < 2.2
    if math.abs(time - 2) < 0.001 then board(host, player, ship) end
  end, function()
    local at = (client:sample(player) or {}).world_position or last
    longest, last = math.max(longest, math.sqrt((at[1] - last[1]) ^ 2 + (at[2] - last[2]) ^ 2)), at
  end)
  assert.equal(ship, client:sample(player).parent)
  Scene.assert_between(
    0,
    0.01,
    math.abs(client:sample(player).world_yaw - client:sample(ship).world_yaw - client:sample(player).yaw) % 360,
    "the yaw's error"
  )
  return longest
end

describe("a change of parent that comes late", function()
  it("fades if the entity kept its place", function()
    Scene.assert_between(
      0.16,
      0.35,
      longest_move(function(host, player, ship) host:set_parent(player, ship) end),
      "the move"
    )
  end)

  it("is a cut if the entity did not", function()
    Scene.assert_between(
      15,
      25,
      longest_move(function(host, player, ship) host:set(player, { parent = ship }) end),
      "the move"
    )
  end)
end)
