-- A top-down game, where a player sees one screenful. docs/policy.md explains every key.
-- For a free camera, the game calls host:set_viewpoints with the camera's place.

-- What the screen shows, in the game's own unit.
local WIDTH, DEPTH = 80, 45
-- Things are sent this far before they scroll in, so that they never pop up on screen.
local LEAD = 8

---@type tidelock.Policy
return {
  view = { box = { WIDTH + 2 * LEAD, DEPTH + 2 * LEAD }, margin = 4 },

  tiers = {
    -- A player's own units stay known off screen, for the minimap.
    { name = "mine", owned = true, always = true, rate = 30, tolerance = { position = 0.05 }, weight = 2 },
    -- With a kind called "building", this leaves those once seen on the map:
    -- { name = "explored", kind = "building", keep = true, rate = 2 },
    -- From above, everything is the same size, so one tier does for the whole screen.
    { name = "screen", rate = 30, tolerance = { position = 0.05 } },
  },

  throttle = { budget = 32000, packet_rate = 30 },

  -- With the twelve stock states; default.lua shows how to name others.
  animation = {
    rules = { { faster_than = 5, state = "run" }, { faster_than = 1, state = "walk" }, { state = "idle" } },
    override = false, -- a state that the game sets stands
  },
}
