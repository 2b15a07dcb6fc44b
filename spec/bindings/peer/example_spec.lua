local shell = require("spec.support.shell")

describe("the companions example", function()
  it("ends with three processes seeing the same characters", function()
    local seen = "@: fox is idle, says bo\n@: newt is idle, says cy\n@: owl is idle, says ada\n"
      .. "@: cat is purring: food 80, joy 65, rest 90\n"
    local line = 'LUA="%s" TIDELOCK_BUILD=%s examples/companions/run.sh 2>&1'
    local output = shell.output(line:format(shell.LUA, shell.quote(shell.BUILD)))
    assert.equal(seen:gsub("@", "ada") .. seen:gsub("@", "bo") .. seen:gsub("@", "cy"), output)
  end)
end)
