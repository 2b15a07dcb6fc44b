---@type tidelock.Policy
return {
  view = { radius = 10000 },
  tiers = { { name = "near", within = 2000, rate = 30 }, { name = "far", rate = 10, tolerance = { position = 200 } } },
  writes = { player = { fields = { "position", "yaw", "animation" }, max_speed = 1000 } },
  -- The format has no id for sneaking, so its clients see a walk.
  animation = { states = { walk = { loop = true }, sneak = { loop = true, formats = { quantized = 1 } } } },
  throttle = { refresh = 2 },
}
