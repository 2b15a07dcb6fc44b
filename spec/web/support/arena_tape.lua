-- Plays the arena's rules on a real host, and notes each call of them with all that it asked of the world.
local compat = require("spec.support.compat")
local tl = require("tidelock")

local tape = {}

-- As JavaScript, with every bit of each number.
function tape.literal(value)
  if type(value) == "number" then return ("%.17g"):format(value) end
  if type(value) ~= "table" then return type(value) == "string" and ("%q"):format(value) or tostring(value) end
  local items, is_list = {}, value[1] ~= nil or next(value) == nil
  for key, item in pairs(value) do
    items[is_list and key or #items + 1] = (is_list and "" or key .. ":") .. tape.literal(item)
  end
  return (is_list and "[%s]" or "{%s}"):format(table.concat(items, ","))
end

-- `cases` has the arguments and the world's answers, and `outcomes` the calls on the world and the result.
function tape.record(ticks)
  local path = package.path
  package.path = "examples/arena/?.lua;" .. path
  local game = dofile("examples/arena/game.lua")
  package.path = path
  local cases, outcomes = {}, {}

  local function taped(name, rule)
    return function(...)
      local values = { ... }
      local world, answers, calls = table.remove(values), {}, {}
      local function index(_, method)
        return function(_, ...)
          local answer, rotation = world[method](world, ...)
          table.insert(calls, { method, ... })
          table.insert(answers, rotation and { position = answer, rotation = rotation } or answer or false)
          return answer, rotation
        end
      end
      local arguments = { ... }
      arguments[#arguments] = setmetatable({}, { __index = index })
      local result = rule(compat.unpack(arguments))
      table.insert(cases, { name = name, values = values, answers = answers })
      table.insert(outcomes, { calls = calls, result = result })
      return result
    end
  end
  local rules = game.simulate
  game.step = taped("step", game.step)
  game.simulate = { platform = taped("platform", rules.platform), grenade = taped("grenade", rules.grenade) }

  -- The player pushes the crate across the platform, and goes on into the wall.
  local host = assert(tl.host(game))
  local sim = tl.sim(host, { seed = 1 })
  local client = sim:connect({})
  sim:step(10)
  host:teleport(client:stats().avatar, { 9.5, 2.2, 0 })
  for tick = 1, ticks do
    if tick % 50 == 0 then client:input("throw", { x = -tick / 20, y = 3.33 }) end
    client:input("move", { x = -1, y = 0.3 * math.sin(tick / 9), yaw = tick })
    sim:step()
  end
  host:close()
  return cases, outcomes
end

return tape
