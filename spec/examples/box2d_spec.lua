local shell = require("spec.support.shell")

describe("the Box2D example", function()
  -- It runs in real time, so only what a slow machine cannot spoil is asserted.
  it("has two players push crates that do not sink into them, and end where the host has them", function()
    local output = shell.output(shell.quote(shell.BUILD .. "/examples/box2d") .. " examples/box2d/policy.lua 3")
    for _, name in ipairs({ "ada", "grace" }) do
      local pattern = " pushed on (%d+) frames; overlap: median (%S+) cm[^\n]+ %d+ corrections; ends (%S+) cm"
      local frames, overlap, distance = output:match(name .. pattern)
      assert(frames and tonumber(frames) > 20 and tonumber(overlap) < 2 and tonumber(distance) < 2, output)
    end
  end)
end)
