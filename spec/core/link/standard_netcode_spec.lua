local shell = require("spec.support.shell")

describe("netcode", function()
  it(
    "meets the standard at either end, and goes beyond it only between Tidelock's own",
    function()
      assert.equal(
        [[
a standard client: connected, index 0 of 8, 1200 echoes, 0 ignored, 0 replies to a new address
without a ticket, at a standard server: connected, new, 5 bytes, 0 ignored
with a ticket, at a standard server: connected, new, 5 bytes, 0 ignored
without its state, at a Tidelock host: connected, new
with its state, at a Tidelock host: connected, resumed
]],
        shell.output(shell.BUILD .. "/spec/standard_netcode")
      )
    end
  )
end)
