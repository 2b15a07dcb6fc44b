-- The options of the host that the captured clients played on. It lists in `given` all that its callbacks are given.
local tl = require("tidelock")

local function every_type()
  return {
    position = "position",
    velocity = "vec3",
    yaw = { type = "angle", step = 0.5 },
    turn = "quat",
    mana = { type = "float", step = 0.25, min = -50, max = 50 },
    aim = "vec2",
    alive = "bool",
    score = "int",
    side = { type = "enum", values = { "red", "blue" } },
    marks = { type = "flags", values = { "wet", "lit" } },
    name = { type = "string", max = 4000 },
    seal = "bytes",
    target = "ref",
    route = { type = "list", of = "vec2" },
    bag = { type = "map", of = "int" },
    pose = "animation",
  }
end

return function(given)
  local function note(list, entry)
    given[list] = given[list] or {}
    table.insert(given[list], entry)
  end
  return {
    tick_rate = 30,
    schema = { hero = every_type(), coin = { position = { type = "position", dimensions = 2 } } },
    inputs = { move = { x = "float", y = "float" } },
    events = { letter = every_type(), ping = { count = "int" } },
    step = tl.walk({ input = "move", max_speed = 6, acceleration = 40, friction = 30 }),
    start = function(host)
      for id = 1, 5 do
        host:spawn(id <= 2 and "hero" or "coin", { id = id })
      end
    end,
    join = function(host, client)
      note("joins", { identity = client.identity, role = client.role })
      for id = 2, 4 do
        host:set_owner(id, client.id)
      end
      return 1
    end,
    leave = function(_, client) note("leaves", client.identity) end,
    input = function(_, _, name, fields) note(name, fields) end,
    event = function(_, _, name, fields) note(name, fields) end,
  }
end
