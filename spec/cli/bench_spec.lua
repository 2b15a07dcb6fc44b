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

  it("refuses more clients than entities", function()
    local cause = command.refusal({ "bench", "--policy", POLICY, "--entities", 2, "--clients", 3 })
    assert.equal("--clients cannot be more than --entities", cause)
  end)
end)
