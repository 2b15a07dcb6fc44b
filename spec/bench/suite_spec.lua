local files = require("spec.support.files")
local runs = require("spec.bench.suite.runs")
local shell = require("spec.support.shell")

local function run(words)
  local output, status = shell.run(shell.INTERPRETER .. " spec/bench/suite/main.lua " .. words .. " 2>&1")
  return status, output
end

describe("the benchmark", function()
  -- The row of peers needs a package that only spec/bench/run.sh installs.
  it("gives figures beside their targets, at small sizes", function()
    local status, output = run("--small crowd paths threads scale rest dense motions still udp client links growth")
    assert(status == 0, output)
    assert.equal(6, select(2, output:gsub("mismatches +0 += 0 +met", "")))
    assert.matches("bots connected at the end +10 += 10 +met", output)
    assert.matches("entities drawn +200 += 200 +met", output)
    assert.equal(5, select(2, output:gsub("wait for state [^\n]+ met", "")))
  end)

  it("measures prediction and turning platforms", function()
    local status, output = run("--small replay action")
    assert(status == 0, output)
    assert.matches("ticks replayed in a frame +12 +>= 12 +met", output)
    assert.matches("grenades, 144 fps: drawn late +0 += 0 +met", output)
    assert.matches("shots from the ship, no loss, 60 fps: hits, %% +100 +>= 97 +met", output)
  end)

  it("plots bytes against error", function()
    if not shell.succeeds("command -v gnuplot") then return pending("there is no gnuplot") end
    local status, output = run("--small plot")
    assert(status == 0, output)
    assert.matches("<svg.*near.*mid.*far.*exact.*×4.*</svg>", files.read(output:match("Wrote (%S+)")))
  end)

  it(
    "has a yardstick that sends the workload's known bytes",
    function()
      assert.equal(10458, runs.figures("%s 1000 100", runs.program("spec/baseline")).state_bytes_per_client_second)
    end
  )

  it("names a row that it lacks", function()
    local status, output = run("crwod")
    assert.equal(2, status)
    assert.matches('there is no row "crwod"', output)
  end)
end)
