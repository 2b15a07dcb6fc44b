local function greater(held, incoming) return held.value >= incoming.value and held or incoming end
local function joined(held, incoming)
  return { value = held.value .. "+" .. incoming.writer .. math.floor(incoming.priority) }
end

return {
  view = { radius = 50, margin = 5, kinds = { boss = { radius = 200, margin = 0 }, bird = { box = { 20, 10, 4 } } } },
  tiers = require("tiers"),
  classify = function(entity, viewer, client)
    if client.role == "admin" or client.identity == "owl" then return end
    if entity.stealthed and entity.team ~= viewer.team then return false end
    if viewer.target == entity.id then return "target" end
  end,
  throttle = function(link, client)
    if link.rtt > 0.5 or link.loss > 0.9 or link.jitter > 1 then return { packet_rate = 2 } end
    if link.role == "guest" and client.id then return { budget = 1000 } end
  end,
  animation = {
    states = {
      idle = { loop = true },
      walk = { loop = true, speed = 1.5 },
      run = { loop = true, speed = 4, length = 1, fps = 10 },
      dance = { loop = true, id = 40, formats = { animation = 8, quantized = 300 } },
      attack = { length = 0.5, blend = 0.05 },
      faint = { length = 0.2, hold = true, priority = 10 },
    },
    rules = {
      { when = { name = "Fred" }, state = "dance" },
      { faster_than = 5, state = "run" },
      { faster_than = 1, state = "walk" },
      { state = "idle" },
    },
    hysteresis = 0.3,
    kinds = {
      bird = {
        states = { perch = { loop = true, id = 0 }, fly = { loop = true } },
        rules = function(entity) return entity.speed > 2 and "fly" or nil end,
        hysteresis = 0,
      },
    },
  },
  prediction = { snap = 5, fade = 1 },
  rewind = { max = 1 },
  writes = {
    unit = {
      fields = { "position", "health" },
      bounds = { health = { min = 0, max = 100 }, position = { min = { -90, -90, 0 }, max = { 90, 90, 1 } } },
      max_speed = 8,
      check = function(entity, changes, client) return changes.health ~= 13 and entity.owner == client.id end,
    },
    bolt = { fields = { "position" }, spawn = 2, on_leave = "despawn" },
    flag = { fields = { "position" }, spawn = true, rate = 2, request = true, on_leave = "return" },
    chest = { fields = { "label" }, shared = true },
    door = { fields = { "label", "points", "motto", "sign" } },
    board = function(_, changes) return { points = math.min(changes.points, 100) } end,
  },
  refusals = { kick = 6 },
  conflicts = {
    default = "last_write",
    window = 2,
    priorities = { host = 100, moderator = 50 },
    kinds = {
      board = "timestamp",
      door = { default = "priority", fields = { points = greater, motto = joined, sign = "timestamp" } },
    },
  },
}
