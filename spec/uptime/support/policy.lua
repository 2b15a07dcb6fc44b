return {
  view = { radius = 30, margin = 2 },
  tiers = {
    { name = "near", within = 10, rate = 30, tolerance = { position = 0.05, yaw = 3, health = 2 } },
    { name = "far", rate = 10, tolerance = { position = 0.2, yaw = 10 } },
  },
  classify = function(entity)
    if entity.hidden then return false end
  end,
  throttle = { budget = 64000 },
  animation = {
    states = { idle = { loop = true }, walk = { loop = true, speed = 1.5 }, attack = { length = 0.3 } },
    rules = { { faster_than = 0.5, state = "walk" }, { state = "idle" } },
  },
  writes = { player = { fields = { "mark" }, on_leave = "despawn" } },
}
