-- The host's work is counted here. spec/bench/growth times the same operations, and those that leave nothing to count.
local operations = require("spec.bench.growth.operations")
local shell = require("spec.support.shell")

local function work(name, sizes)
  local line = "%s/spec/work spec/cost/support/count.lua %s %s"
  local first, second = shell.output(line:format(shell.BUILD, shell.quote(name), sizes)):match("(%S+)%s*(%S*)")
  return tonumber(first), tonumber(second)
end

describe("the work of", function()
  it("a join is counted", function() assert.is_true(work("join", "20") > 20 * 10) end)

  for _, operation in ipairs(operations) do
    if operation.name:find("^still: ") then
      it(operation.name .. ", is none", function() assert.equal(0, (work(operation.name, "20"))) end)
    elseif operation.is_counted then
      it(operation.name .. ", follows its size", function()
        local small, large = work(operation.name, "40 200")
        assert(large <= 2 * 5 * small, ("%d became %d"):format(small, large))
      end)
    end
  end
end)
