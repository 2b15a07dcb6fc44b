local shell = require("spec.support.shell")

describe("the example", function()
  it("embed.c replicates its boats over UDP", function()
    local output = shell.output(("'%s/examples/embed' 2>&1"):format(shell.BUILD))
    assert.equal("ada joined as player\nTern is at 5, 0\nSkua is at 5, 1\nAuk is at 5, 2\n", output)
  end)
end)
