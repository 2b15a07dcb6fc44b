-- Other people's recordings are kept outside the project.
local Scene = require("spec.support.scene")
local cast = require("spec.core.server.animation.support.cast")
local shell = require("spec.support.shell")

local TRACE = "../shared/traces/quake_4v4_animation.csv"
local TICK_RATE = 30
local POLICY = [[
local states = {}
for frame = 0, 255 do states["frame" .. frame] = { id = frame } end
return { tiers = { { rate = 10 } }, animation = { states = states } }]]

local check = shell.succeeds("test -f " .. TRACE) and it or pending

-- Gives the rows in which a player's state changes, and each player's run of states.
local function read_transitions()
  local rows, runs = {}, {}
  for line in io.lines(TRACE) do
    local time, player, frame = line:match("^([%d.]+),(%d+),(%d+)")
    if time then
      runs[player] = runs[player] or {}
      local run, state = runs[player], "frame" .. frame
      if run[#run] ~= state then
        run[#run + 1], rows[#rows + 1] = state, { time = tonumber(time), player = player, state = state }
      end
    end
  end
  return rows, runs
end

describe("the animation of a recorded match", function()
  check("is reproduced with every transition", function()
    local rows, runs = read_transitions()
    Scene.each_seed({ schema = cast.SCHEMA, policy = POLICY, tick_rate = TICK_RATE, seeds = 1 }, function(scene, host)
      local client, ids, told, next_row = scene:connect(cast.BAD), {}, {}, 1
      for player in pairs(runs) do
        ids[player] = host:spawn("actor", { id = tonumber(player) })
        told[player] = {}
      end
      scene:run(2)
      scene:run(rows[#rows].time + 3, function(time)
        while rows[next_row] and rows[next_row].time <= time - 2 do
          host:play(ids[rows[next_row].player], rows[next_row].state)
          next_row = next_row + 1
        end
      end, function()
        for _, event in ipairs(client:events()) do
          if event.type == "animation" then table.insert(told[tostring(event.id)], event.state) end
        end
      end)
      assert.is_true(#rows > 28000)
      assert.same(runs, told)
    end)
  end)
end)
