-- A state's `speed` is the one at which its clip was authored, so the play rate keeps feet from sliding.
return {
  tiers = { { name = "all", rate = 30, tolerance = { position = 0.05, yaw = 3 } } },
  animation = {
    states = {
      idle = { loop = true },
      run = { loop = true, speed = 4 },
      attack = { length = 0.6, blend = 0.05 },
      death = { length = 1.5, hold = true },
    },
    rules = { { faster_than = 1, state = "run" }, { state = "idle" } },
    kinds = {
      mount = {
        states = { idle = { loop = true }, gallop = { loop = true, speed = 10, blend = 0.8 } },
        rules = { { faster_than = 1, state = "gallop" }, { state = "idle" } },
      },
    },
  },
}
