-- The policy: what each player is sent, how often and how exactly. Distances are in metres, and angles in degrees.
-- Save it while `tidelock serve` runs and it takes effect at once. After a mistake, the old one stays.

---@type tidelock.Policy
return {
  -- A player sees this far. What is in view stays until it is `margin` further out, so that nothing flickers.
  view = { radius = 60, margin = 3 },

  -- Each entity in view takes the first tier that matches it.
  --
  --   within     matches only this close; `kind = "wolf"` or `when = { hiding = false }` would narrow it too
  --   rate       updates a second, at most
  --   tolerance  how far off a field may be before an update is sent; a field that is not listed is exact
  --
  -- A lower rate or a wider tolerance costs fewer bytes, and looks rougher.
  tiers = {
    { name = "near", within = 15, rate = 30, tolerance = { position = 0.02, yaw = 2 } },
    { name = "mid", within = 35, rate = 20, tolerance = { position = 0.05, yaw = 4 } },
    { name = "far", rate = 5, tolerance = { position = 0.1, yaw = 8 } },
  },

  -- For what a list cannot say. Return false to hide, a tier's name, or nothing to leave it to the list.
  -- What is hidden is never sent, so no cheat can reveal it.
  classify = function(entity)
    if entity.hiding then return false end
  end,

  -- The most bytes a second that one player is sent. When that is not enough, far things wait longest.
  throttle = { budget = 16000 },
}
