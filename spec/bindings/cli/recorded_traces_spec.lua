-- Other people's recordings are kept outside the project, with a scorer that shares no code with it.
local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local json = require("dkjson")
local shell = require("spec.support.shell")

local TRACES = "../shared/traces/"
local LATENCY = 0.05

local can_score = shell.succeeds("test -f " .. TRACES .. "score.py && command -v python3")
local function skip(name) pending(("%s (it needs python3 and %s)"):format(name, TRACES)) end
local check = can_score and it or skip

describe("the standard run on a recorded trace", function()
  for _, trace in ipairs({
    { name = "quake_4v4", tick_rate = 30, bytes = 550 },
    { name = "crowd_corridor", tick_rate = 25, bytes = 410 },
    { name = "soccer_goal", tick_rate = 20, bytes = 260 },
  }) do
    check("keeps " .. trace.name .. " within its bytes and errors", function()
      local folder = Folder.new()
      finally(function() folder:remove() end)
      local path, dump = TRACES .. trace.name .. ".csv", folder.path .. "/dump.csv"
      -- stylua: ignore
      local figures = command.figures({
        "sim", "--trace", path, "--tick-rate", trace.tick_rate, "--policy", TRACES .. "spectator.lua",
        "--latency", LATENCY, "--jitter", 0.01, "--loss", 0.02, "--seed", 1, "--json", "--dump", dump,
      })
      local scorer = ("python3 %sscore.py %s '%s' %d"):format(TRACES, path, dump, trace.tick_rate)
      local score = json.decode(shell.output(scorer))
      score.state_bytes_per_second = figures.state_bytes_per_second
      for name, most in pairs({
        state_bytes_per_second = trace.bytes,
        error_p95 = 0.05,
        error_p99 = 0.15,
        yaw_error_p95 = 3,
        missing_share = 0.01,
        ghost_share = 0.01,
        lag_p50 = LATENCY + math.max(0.1, 2.5 / trace.tick_rate),
      }) do
        assert.is_true(score[name] <= most, ("%s is %s, over %s"):format(name, score[name], most))
      end
      assert.near(score.error_p95, figures.error_p95, 0.002)
    end)
  end
end)
