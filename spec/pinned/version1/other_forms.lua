-- The forms that policy.lua cannot have beside its own.
return {
  view = { box = { 40, 20 } },
  throttle = { budget = 32000, packet_rate = { down = 10, up = 5 }, refresh = 1, delay = { min = 0.4, max = 0.5 } },
  animation = { rules = function(entity) return entity.name == "Fred" and "crouch" or "idle" end },
  writes = { chest = { fields = { "label" }, shared = true } },
  conflicts = { default = function(held, incoming) return held.time > incoming.time and held or incoming end },
}
