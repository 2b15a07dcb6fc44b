-- Starts the programs that measure, and reads their figures.
local json = require("dkjson")
local results = require("spec.bench.suite.results")
local shell = require("spec.support.shell")

local runs = { is_small = false }

local SHARED_BASELINE = "../shared/bench/baseline.c"

function runs.exists(path)
  local file = io.open(path)
  return file ~= nil and file:close()
end

function runs.size(count) return runs.is_small and math.ceil(count / 100) or count end

function runs.figures(format, ...)
  local line = format:format(...)
  return (assert(json.decode(shell.output(line)), "no figures from: " .. line))
end

function runs.program(name) return ("'%s/%s'"):format(shell.BUILD, name) end

---Runs a folder's main.lua with the built module. The shell's tools inherit a sanitizer, and they leak.
---@param folder string
---@param argument string|integer
---@return table figures
function runs.script(folder, argument)
  local line = "ASAN_OPTIONS=detect_leaks=0 LUA_CPATH='%s/lua/?.so;;' %s spec/bench/%s/main.lua %s"
  return runs.figures(line, shell.BUILD, shell.LUA, folder, argument)
end

function runs.policy(name) return ("spec/bench/%s.lua"):format(name) end

-- `more` is further options.
function runs.bench(policy, entities, clients, more)
  local format = "%s bench --json --policy '%s' --entities %d --clients %d %s"
  return runs.figures(format, runs.program("tidelock"), policy, runs.size(entities), runs.size(clients), more or "")
end

function runs.baseline(program)
  return runs.figures("%s %d %d", runs.program(program), runs.size(10000), runs.size(1000))
end

local yardstick

-- The workload's first definition is the yardstick where it is at hand.
function runs.yardstick()
  if not yardstick and runs.exists(SHARED_BASELINE) then
    yardstick = "spec/shared_baseline"
    shell.output(("cc -O2 -ffp-contract=off %s -o %s -lm"):format(SHARED_BASELINE, runs.program(yardstick)))
    results.remark("The yardstick is " .. SHARED_BASELINE .. ".")
  elseif not yardstick then
    yardstick = "spec/baseline"
    results.remark("The yardstick is spec/bench/baseline.c.")
  end
  return runs.baseline(yardstick)
end

-- Takes named functions that give figures, and calls each in turn for some rounds.
function runs.in_turn(count, makers)
  local rounds = {}
  for index = 1, runs.is_small and 1 or count do
    rounds[index] = {}
    for _, maker in ipairs(makers) do
      rounds[index][maker[1]] = maker[2]()
    end
  end
  return rounds
end

function runs.median(rounds, figure_of)
  local values = {}
  for index, round in ipairs(rounds) do
    values[index] = figure_of(round)
  end
  table.sort(values)
  return values[math.ceil(#values / 2)]
end

function runs.time(rounds, name)
  return runs.median(rounds, function(round) return round[name].tick_ms_median end)
end

function runs.time_ratio(rounds, name, other)
  return runs.median(rounds, function(round) return round[name].tick_ms_median / round[other].tick_ms_median end)
end

return runs
