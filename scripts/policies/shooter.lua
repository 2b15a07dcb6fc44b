-- A small, fast match, where aim matters at any distance. docs/policy.md explains every key.

---@type tidelock.Policy
return {
  -- There is no view, since a sniper sees across the whole map.
  tiers = {
    { name = "mine", owned = true, rate = 60, weight = 2 },
    { name = "close", within = 40, rate = 60, tolerance = { position = 0.02, angle = 1 } },
    -- Still well inside a hit box. Add immediate = { "health" } to show hits without waiting for the rate.
    { name = "distant", rate = 30, tolerance = { position = 0.08, angle = 4 } },
  },

  -- What is never sent, no cheat can draw. With the fields `stealthed` and `team`, this hides cloaked enemies:
  -- classify = function(entity, viewer)
  --   if entity.stealthed and entity.team ~= viewer.team then return false end
  -- end,

  throttle = function(link)
    -- Spectators do not aim, so they can trade delay for smoothness and fewer packets.
    if link.role == "spectator" then return { budget = 32000, packet_rate = 20, delay = { min = 0.2 } } end
    -- A player would rather see a rare stutter than aim at the past.
    return { budget = 96000, delay = { max = 0.1 } }
  end,

  -- With the twelve stock states; default.lua shows how to name others.
  animation = {
    rules = { { faster_than = 5, state = "run" }, { faster_than = 1, state = "walk" }, { state = "idle" } },
    override = false, -- a state that the game sets stands
  },
}
