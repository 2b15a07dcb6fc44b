local shell = require("spec.support.shell")

local PROGRAM = shell.BUILD .. "/spec/columns"

describe("setting columns", function()
  for _, threads in ipairs({ 1, 3 }) do
    it(("equals setting each entity, and writes nothing of a bad table, on %d threads"):format(threads), function()
      local output = shell.output(("%s %d 2>&1"):format(PROGRAM, threads))
      assert.matches("^position of entity 7: [^\n]+\nhealth of entity 7: [^\n]+\nopen of entity 7: ", output)
      assert.matches("\nno entity has id 3001\n0 differ\n$", output)
    end)
  end
end)
