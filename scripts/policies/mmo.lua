-- A large open world: a long view, with detail only where a player can tell. docs/policy.md explains every key.

---@type tidelock.Policy
return {
  view = { radius = 1000, margin = 50 },

  tiers = {
    -- A player's own character, pets and mounts are exact, and known wherever they are.
    { name = "mine", owned = true, always = true, rate = 60, weight = 2 },
    -- With a kind called "boss", this shows one across the whole map:
    -- { name = "boss", kind = "boss", always = true, rate = 30, weight = 4 },
    { name = "near", within = 100, rate = 60, tolerance = { position = 0.05, angle = 3 } },
    { name = "mid", within = 500, rate = 30, tolerance = { position = 0.5, angle = 10 } },
    -- Two units are about two pixels at this distance.
    { name = "far", rate = 10, tolerance = { position = 2, angle = 30 } },
  },

  -- In a packed city the far tier slows down first.
  throttle = { budget = 64000 },

  -- With the twelve stock states; default.lua shows how to name others.
  animation = {
    rules = { { faster_than = 5, state = "run" }, { faster_than = 1, state = "walk" }, { state = "idle" } },
    override = false, -- a state that the game sets stands
  },
}
