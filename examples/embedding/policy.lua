return { tiers = { { name = "all", rate = 20, tolerance = { position = 0.05 } } } }
