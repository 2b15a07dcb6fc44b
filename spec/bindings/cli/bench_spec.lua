local command = require("spec.support.command")

local POLICY = "scripts/policies/default.lua"

describe("tidelock bench", function()
  it("ends with its clients equal to the host, within the default policy's tolerances", function()
    local figures = command.figures({ "bench", "--policy", POLICY, "--entities", 300, "--clients", 4, "--json" })
    assert.equal(0, figures.mismatches)
    assert.near(1500, figures.state_bytes_per_client_second, 1400)
    for tier, tolerance in pairs({ near = 0.05, mid = 0.15, far = 0.5 }) do
      assert.near(0, figures.position_error_p95[tier], tolerance)
    end
  end)

  local function crowd(policy, ...)
    local path = "spec/bench/" .. policy .. ".lua"
    return command.figures({ "bench", "--policy", path, "--entities", 1000, "--clients", 8, "--json", ... })
  end

  for policy, rate in pairs({ tolerant = 35, exact = 55 }) do
    it(("sends the %s crowd in about %d datagrams a second, of little overhead"):format(policy, rate), function()
      local figures = crowd(policy)
      local datagrams = figures.datagrams_per_client_second
      assert.near(rate, datagrams, 5)
      assert.near(23, (figures.wire_bytes_per_client_second - figures.state_bytes_per_client_second) / datagrams, 5)
    end)
  end

  it("spends 300 bytes a second at most on a still world", function()
    local figures = crowd("tolerant", "--moving", 0)
    assert.same({ 0, 0 }, { figures.state_bytes_per_client_second, figures.mismatches })
    assert.near(150, figures.wire_bytes_per_client_second, 150)
    -- Any rarer, and a real link would add keep-alives that are not counted here.
    assert.is_true(figures.datagrams_per_client_second > 2)
  end)

  it("moves only some of a crowd, in a square of a given side", function()
    local figures = crowd("tolerant", "--moving", 10, "--side", 50)
    assert.same({ 1000, 0 }, { figures.visible_mean, figures.mismatches })
    assert.near(200, figures.state_bytes_per_client_second, 190)
    assert.near(0, figures.position_error_p95.near, 0.05)
  end)

  it("sends the same when each person is set by a call", function()
    local columns, calls = crowd("tolerant"), crowd("tolerant", "--set")
    for _, key in ipairs({ "wire_bytes_per_client_second", "position_error_p95", "mismatches" }) do
      assert.same(columns[key], calls[key])
    end
  end)

  it("refuses more movers than entities", function()
    local cause = command.refusal({ "bench", "--policy", POLICY, "--entities", 2, "--clients", 1, "--moving", 3 })
    assert.equal("--moving cannot be more than --entities", cause)
  end)

  it("refuses more clients than entities", function()
    local cause = command.refusal({ "bench", "--policy", POLICY, "--entities", 2, "--clients", 3 })
    assert.equal("--clients cannot be more than --entities", cause)
  end)
end)
