-- The crowd's policy with tolerances.
return {
  view = { radius = 100, margin = 0 },
  tiers = {
    { name = "near", within = 20, rate = 60, tolerance = { position = 0.05, yaw = 3 } },
    { name = "mid", within = 50, rate = 30, tolerance = { position = 0.15, yaw = 8 } },
    { name = "far", rate = 10, tolerance = { position = 0.5, yaw = 20 } },
  },
}
