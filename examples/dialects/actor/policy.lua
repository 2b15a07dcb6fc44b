---@type tidelock.Policy
return {
  view = { radius = 1000 },
  tiers = {
    { name = "near", within = 100, rate = 60 },
    { name = "medium", within = 500, rate = 30 },
    { name = "far", rate = 10 },
  },
  writes = {
    player = {
      fields = { "position", "yaw" },
      bounds = { position = { min = -10000, max = 10000 } },
      max_speed = 20,
      on_leave = "despawn",
    },
  },
}
