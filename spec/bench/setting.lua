-- As setting.c, from Lua. Usage: lua spec/bench/setting.lua set|columns. Not a test.
local tl = require("tidelock")

local ENTITIES, ROUNDS, STATES = 10000, 20, { "idle", "walk", "run" }

local host =
  tl.host({ schema = { person = { position = "position", yaw = "angle", health = "int", animation = "animation" } } })
local sim = tl.sim(host)
local ids, columns = {}, { position = {}, yaw = {}, health = {}, animation = {} }
for i = 1, ENTITIES do
  ids[i] = host:spawn("person")
end

local function set_each()
  local position = {}
  local fields = { position = position }
  for i, id in ipairs(ids) do
    for axis = 1, 3 do
      position[axis] = columns.position[3 * i - 3 + axis]
    end
    fields.yaw, fields.health, fields.animation = columns.yaw[i], columns.health[i], STATES[columns.animation[i] + 1]
    host:set(id, fields)
  end
end

local times = {}
for round = 1, ROUNDS do
  for i = 1, ENTITIES do
    columns.position[3 * i - 2], columns.position[3 * i - 1] = i % 100 + 0.07 * round, i / 100 - round
    columns.position[3 * i], columns.yaw[i], columns.health[i] = 0.5, (i + round) % 360 + 0.5, 100
    columns.animation[i] = math.floor((i + round) / 16) % 3
  end
  local start = os.clock()
  if arg[1] == "columns" then
    host:set_columns(ids, columns)
  else
    set_each()
  end
  times[round] = os.clock() - start
  sim:step()
end
table.sort(times)
print(("%.1f ns"):format(times[ROUNDS / 2] / ENTITIES * 1e9))
host:close()
