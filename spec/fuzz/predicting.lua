-- Has clients predict bolts, the chest and each other, and the host make up their missing inputs.
return {
  view = { radius = 60 },
  tiers = { { name = "all", tolerance = { position = 0.05, yaw = 3 } } },
  prediction = {
    kinds = { bolt = { owned = true }, player = { within = 15 }, chest = true },
    missing_input = "repeat",
    catch_up = 0.5,
  },
  animation = { states = { idle = { loop = true }, attack = { length = 0.2 } }, rules = { { state = "idle" } } },
  writes = { player = {}, bolt = { spawn = 4 }, chest = { request = true } },
}
