-- The arena's policy. Save it while the host runs, and it takes effect at once.

---@type tidelock.Policy
return {
  -- The view spans the diagonal, since the scoreboard lists only those who are seen.
  view = { radius = 57, margin = 3 },
  tiers = {
    { name = "near", within = 20, rate = 60, tolerance = { position = 0.05, yaw = 3 } },
    { name = "far", rate = 15, tolerance = { position = 0.2, yaw = 10 }, immediate = { "health" } },
  },
  animation = {
    states = {
      idle = { loop = true },
      walk = { loop = true, speed = 1.5 },
      run = { loop = true, speed = 6 },
      attack = { length = 0.3, blend = 0.05 },
      hit = { length = 0.2, blend = 0.05 },
      death = { length = 1, hold = true, priority = 1 },
    },
    rules = {
      { when = { health = 0 }, state = "death" },
      { faster_than = 4, state = "run" },
      { faster_than = 0.5, state = "walk" },
      { state = "idle" },
    },
  },
  prediction = {
    -- Beside its own player, a client predicts what that player can touch.
    kinds = { platform = true, crate = { within = 8 }, grenade = { owned = true } },
    -- A player whose inputs stop comes to rest, and the crate still cannot pass through them.
    missing_input = "neutral",
    -- A predicted position fades to where the host says it is, unless that is further off than `snap`.
    snap = 2,
    fade = 0.1,
  },
  -- A shot is judged by what its shooter saw, if that was no longer ago than this.
  rewind = { max = 0.5 },
}
