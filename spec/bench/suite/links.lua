-- The sweep over named links, stock policies and budgets. spec/bench/links.c plays each run.
local files = require("spec.support.files")
local json = require("dkjson")
local runs = require("spec.bench.suite.runs")
local results = require("spec.bench.suite.results")
local shell = require("spec.support.shell")

local LINKS = { "lan", "wifi", "mobile", "satellite", "tor" }
local POLICIES = { "default", "mmo", "shooter", "viewport", "slow_link" }
local BUDGETS = { "nil", "32000", "2000" }

local MEASURES = {
  { key = "wait", limit = 1, label = "wait for state / (2 s + 3 round trips)" },
  { key = "recovery", limit = 1, label = "time to 80% after a dip / the time allowed" },
  { key = "queue", limit = 0.1, label = "p95 of the queue at a cap, s" },
  { key = "loss", limit = 0.1, label = "share lost at a policer" },
}

-- The stock policy keeps its packet rates and delays.
local WITH_BUDGET = [[
local policy = (function() %s
end)()
local stock = policy.throttle
function policy.throttle(link)
  local terms = type(stock) == "function" and stock(link) or stock or {}
  return { budget = %s, packet_rate = terms.packet_rate, delay = terms.delay }
end
return policy
]]

local function write_policies()
  local paths = {}
  for _, name in ipairs(runs.is_small and { "mmo" } or POLICIES) do
    for _, budget in ipairs(runs.is_small and { "2000" } or BUDGETS) do
      paths[#paths + 1] = ("%s/spec/%s-%s.lua"):format(shell.BUILD, name, budget)
      files.write(paths[#paths], WITH_BUDGET:format(files.read("scripts/policies/" .. name .. ".lua"), budget))
    end
  end
  return paths
end

-- Time is virtual, so the policies can run side by side. Returns each measure's values, sorted.
local function play(link, paths)
  local pipes, values = {}, {}
  for index, path in ipairs(paths) do
    local line = ("%s '%s' %s 1 %d"):format(runs.program("spec/links"), path, link, runs.is_small and 2 or 100)
    pipes[index] = assert(io.popen(line))
  end
  for index, pipe in ipairs(pipes) do
    for _, run in ipairs(assert(json.decode(pipe:read("*a")), "no figures for " .. paths[index])) do
      for key, value in pairs(run) do
        values[key] = values[key] or {}
        table.insert(values[key], value)
      end
    end
    pipe:close()
  end
  for _, list in pairs(values) do
    table.sort(list)
  end
  return values
end

local function report(link, measure, values)
  local misses = 0
  for _, value in ipairs(values) do
    if value >= measure.limit then misses = misses + 1 end
  end
  results.target(("%s: %s, worst"):format(link, measure.label), values[#values], "<", measure.limit)
  results.remark(("  The median is %.3g; %d of %d runs miss."):format(values[math.ceil(#values / 2)], misses, #values))
end

return function()
  local paths = write_policies()
  for _, link in ipairs(LINKS) do
    local values = play(link, paths)
    for _, measure in ipairs(MEASURES) do
      report(link, measure, values[measure.key])
    end
    results.note(link .. ": share of the limit that is used, median", values.used[math.ceil(#values.used / 2)])
  end
end
