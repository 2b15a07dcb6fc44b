local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local walkers = require("spec.support.walkers")

local TIERED = [[return { tiers = {
  { name = "near", within = 20, tolerance = { position = 0.02 } },
  { name = "far", rate = 5, tolerance = { position = 0.5, yaw = 20 } },
} }]]

describe("tidelock sim's figures", function()
  local folder, trace, tiered, exact
  setup(function()
    folder = Folder.new()
    trace = folder:write("trace.csv", walkers(10))
    tiered, exact = folder:write("tiered.lua", TIERED), folder:write("exact.lua", "return {}")
  end)
  teardown(function() folder:remove() end)

  local function line(...) return { "sim", "--trace", trace, "--viewer", 1, ... } end

  it("split bytes and error by tier", function()
    local figures = command.figures(line("--policy", tiered, "--json"))
    local near, far = figures.tiers[1], figures.tiers[2]
    assert.same({ "near", "far" }, { near.name, far.name })
    assert.near(6, near.entities + far.entities, 0.15)
    assert.near(1, (near.state_bytes_per_second + far.state_bytes_per_second) / figures.state_bytes_per_second, 0.1)
    assert.is_true(near.error_p95 < 0.05 and far.error_p95 > 0.1 and far.error_p95 < 1)
    assert.is_true(near.yaw_error_p95 < 1 and far.yaw_error_p95 > 3)
  end)

  it("are the same for a policy beside others as alone", function()
    local second =
      command.figures(line("--policy", exact, "--policy", tiered, "--link", "mobile", "--json")).policies[2]
    local alone = command.figures(line("--policy", tiered, "--link", "mobile", "--json"))
    alone.policy = tiered
    assert.same(alone, second)
  end)

  it("read as tables", function()
    local text = command.output(line("--policy", exact, "--policy", tiered))
    assert.matches("exact.lua +tiered.lua\nstate bytes a second +[%d,]+ +%([-+]%d+%%%) [%d,]+\n", text)
    assert.matches("\ntiered.lua +near +[%d.]+ +[%d,.]+ +%d+%%", text)
  end)

  it("follow a named link, and the options beside it", function()
    local function lag(...) return command.figures(line("--json", ...)).lag_p50 end
    assert.is_true(lag("--link", "satellite") > 0.3)
    assert.is_true(lag("--link", "satellite", "--latency", 0) < 0.3)
    assert.matches('"dsl" is not known; there are "lan", "wifi"', command.refusal(line("--link", "dsl")))
  end)

  it("are refused where the files clash", function()
    local cause = command.refusal(line("--policy", exact, "--policy", tiered, "--report", tiered))
    assert.matches("would overwrite an input", cause)
    assert.matches(
      "one %-%-policy",
      command.refusal(line("--policy", exact, "--policy", tiered, "--dump", folder.path .. "/d"))
    )
  end)
end)
