-- Satellite and poor mobile links, with round trips of up to 5 seconds. docs/policy.md explains every key.

---@type tidelock.Policy
return {
  -- Entering the view costs an entity's whole state, so a wide margin saves sending it twice.
  view = { radius = 60, margin = 20 },

  -- With loose tolerances, steady movement costs almost nothing: the client predicts it.
  tiers = {
    { name = "mine", owned = true, rate = 10, tolerance = { position = 0.1, angle = 5 }, weight = 2 },
    { name = "near", within = 20, rate = 10, tolerance = { position = 0.25, angle = 10 } },
    { name = "far", rate = 2, tolerance = { position = 1, angle = 45 } },
  },

  -- Asked about twice a second for each player. Every packet has a header, so fewer of them leave more for the world.
  -- A longer delay lets late packets arrive before they are drawn.
  throttle = function(link)
    if link.rtt > 1.5 then return { budget = 2000, packet_rate = 5, delay = { min = 0.5, max = 2 } } end
    if link.rtt > 0.4 or link.loss > 0.1 then return { budget = 4000, packet_rate = 10, delay = { min = 0.25 } } end
    return { budget = 8000, packet_rate = 20 }
  end,

  -- With the twelve stock states; default.lua shows how to name others.
  animation = {
    rules = { { faster_than = 5, state = "run" }, { faster_than = 1, state = "walk" }, { state = "idle" } },
    override = false, -- a state that the game sets stands
  },
}
