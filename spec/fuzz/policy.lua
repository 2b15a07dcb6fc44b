-- Opens every way in which a client can act, and uses every part of the protocol.
return {
  view = { radius = 60, margin = 2 },
  tiers = {
    { name = "near", within = 15, tolerance = { position = 0.05, yaw = 3 } },
    { name = "far", rate = 10, tolerance = { position = 0.5, yaw = 20 }, immediate = { "health" } },
  },
  classify = function(entity, viewer)
    if entity.hidden and entity.team ~= viewer.team then return false end
  end,
  throttle = { refresh = 1, delay = { min = 0.03, max = 0.2 } },
  prediction = { snap = 3, fade = 0.1 },
  animation = {
    states = { idle = { loop = true }, walk = { loop = true, speed = 1.5 }, attack = { length = 0.2, blend = 0.05 } },
    rules = { { faster_than = 1, state = "walk" }, { state = "idle" } },
  },
  writes = {
    player = { max_speed = 500, on_leave = "despawn", check = function() return true end },
    bolt = { fields = { "position", "target" }, spawn = 4, rate = 120, bounds = { position = { min = -9, max = 9 } } },
    chest = { request = true, check = function(_, changes) return changes.gold ~= 13 and changes end },
  },
  refusals = { kick = 30 },
  conflicts = {
    priorities = { host = 100 },
    kinds = { chest = { fields = { gold = function(a, b) return { value = math.max(a.value, b.value) } end } } },
  },
}
