-- One tier at every tick, for watching a trace.
return { tiers = { { name = "all", tolerance = { position = 0.05, yaw = 3 } } } }
