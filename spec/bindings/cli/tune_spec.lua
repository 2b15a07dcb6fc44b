local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local compat = require("spec.support.compat")
local walkers = require("spec.support.walkers")

local POLICY = [[
-- Close things matter.
return {
  tiers = {
    { name = "near", within = 20, rate = 60, tolerance = { position = 0.02, yaw = 2 } }, -- rate = 60 is plenty
    { name = "far", tolerance = { position = 0.04, yaw = 4 } },
  },
  classify = function(entity) if entity.health > 50 then return "near" end end,
}
]]

describe("tidelock tune", function()
  local folder, trace, out
  before_each(function()
    folder = Folder.new()
    trace, out = folder:write("trace.csv", walkers(12)), folder.path .. "/out.lua"
  end)
  after_each(function() folder:remove() end)

  local function line(name, policy, ...)
    return { name, "--trace", trace, "--policy", policy, "--viewer", 1, "--latency", 0.05, "--loss", 0.02, ... }
  end
  local function sim(policy, seed)
    return command.figures(line("sim", policy, "--tick-rate", 20, "--seed", seed, "--json"))
  end

  -- Tunes for half the bytes, and checks that the file written does what the command said.
  local function halve(source)
    local policy = folder:write("policy.lua", source)
    local budget = sim(policy, 1).state_bytes_per_second / 2
    local process = command.run(line("tune", policy, "--budget", budget, "--out", out, "--json"))
    assert.equal(0, process.status, process.stderr)
    local result = require("dkjson").decode(process.stdout)
    assert.same(result.tuned, sim(out, 1))
    assert.is_true(sim(out, 99).state_bytes_per_second <= budget)
    assert.is_true(result.tuned.state_bytes_per_second > 0.8 * budget)
    assert.equal(source, folder:read("policy.lua"))
    return result, folder:read("out.lua"), process.stderr
  end

  it("keeps the fastest tier at the least rate that it is given", function()
    local policy = folder:write("policy.lua", POLICY)
    local original = sim(policy, 1)
    local limits = { "--budget", original.state_bytes_per_second / 2, "--min-rate", 20, "--out", out, "--json" }
    local result = command.figures(line("tune", policy, compat.unpack(limits)))
    assert.near(original.lag_p50, result.tuned.lag_p50, 0.01)
    assert.is_true(result.tuned.state_bytes_per_second <= result.budget)
  end)

  it("meets the budget on another seed, does no worse than either knob alone, and changes only the numbers", function()
    local result, text = halve(POLICY)
    assert.equal(20, result.tick_rate)
    assert.is_true(result.tuned.error_p95 <= result.tolerances_alone.error_p95)
    assert.is_true(result.tuned.error_p95 <= result.rates_alone.error_p95)
    assert.is_true(#result.curve >= 3)

    local function shape(source) return (source:gsub('"far", rate = [%d.]+', '"far"'):gsub("[%d.]+", "N")) end
    assert.equal(shape(POLICY), shape(text:match("^%-%- Tuned for [^\n]*\n[^\n]*\n(.*)")))
    assert.matches("-- rate = 60 is plenty", text, 1, true)
  end)

  it("searches a tolerance that is given by type", function()
    local _, text = halve("return { tiers = { { rate = 20, tolerance = { position = 0.02, angle = 0.7 } } } }")
    assert.are_not.equal(0.7, tonumber((assert(text:match("angle = ([%d.]+)")))))
    assert.is_nil(text:find("yaw"))
  end)

  it("sets computed and required values at the end, and says so", function()
    folder:write("shared.lua", "return { position = 0.02, yaw = 2 }")
    local source =
      'local fine = require("shared")\nreturn { tiers = { { name = "a", rate = 2 * 10, tolerance = fine } } }'
    local _, text, notes = halve(source)
    assert.matches("rate = 2 * 10, tolerance = fine", text, 1, true)
    assert.matches('has no plain number for the %a+ of "a"', notes)
  end)

  it(
    "gives a tier to a policy that has none",
    function() assert.equal("all", halve("return { view = { radius = 100 } }").tuned.tiers[1].name) end
  )

  it("prints the curve and the changes", function()
    local text = command.output(line("tune", folder:write("p.lua", POLICY), "--budget", 150, "--out", out))
    assert.matches("\n#+ < chosen +%d", text)
    local near = dofile(out).tiers[1]
    local rate = tonumber(text:match("\nnear +rate +60 +([%d.]+)\n"))
    local tolerance = tonumber(text:match("\nnear +position tolerance +0.02 +([%d.]+)\n"))
    assert.is_number(rate or tolerance)
    assert.same({ near.rate, near.tolerance.position }, { rate or 60, tolerance or 0.02 })
  end)

  it("says what the least is when the budget is impossible, and writes nothing", function()
    local result = command.run(line("tune", folder:write("p.lua", POLICY), "--budget", 1, "--out", out))
    assert.equal(1, result.status)
    assert.matches("%-%-budget 1 cannot be met.* costs [%d.]+ state bytes a second", result.stderr)
    assert.is_nil(io.open(out))
  end)

  it("replaces a file only when told to, and never its input", function()
    local policy = folder:write("p.lua", POLICY)
    folder:write("trace.csv", walkers(2))
    folder:write("out.lua", "mine")
    assert.matches("out.lua exists", command.refusal(line("tune", policy, "--budget", 150, "--out", out)))
    assert.equal("mine", folder:read("out.lua"))
    local cause = command.refusal(line("tune", policy, "--budget", 150, "--out", policy, "--force"))
    assert.matches("would overwrite an input", cause)
    command.output(line("tune", policy, "--budget", 1000, "--out", out, "--force"))
    assert.matches("Close things", folder:read("out.lua"))
  end)
end)
