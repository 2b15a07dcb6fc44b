local command = require("spec.support.command")
local shell = require("spec.support.shell")

describe("the tidelock command", function()
  it("lists its commands, each of which has help", function()
    local overview = command.output({ "--help" })
    for _, name in ipairs({ "serve", "bots", "token", "sim", "bench", "encode", "decode" }) do
      assert.matches("\n  " .. name .. " ", overview)
      assert.matches("^usage: tidelock " .. name, command.output({ name, "--help" }))
    end
  end)

  it("gives defaults in its help, and marks what is required", function()
    local help = command.output({ "bench", "-h" })
    assert.matches("%-%-policy FILE +the policy to measure %(required%)", help)
    assert.matches("%-%-entities N +people in the crowd %(default: 10000%)", help)
    assert.equal(command.output({ "--help" }), command.output({ "help" }))
  end)

  it(
    "fails if its help cannot be written",
    function()
      assert.matches(
        "standard output could not be written",
        shell.run(shell.quote(shell.BUILD) .. "/tidelock -h 2>&1 >/dev/full")
      )
    end
  )

  for cause, arguments in pairs({
    ["a command is required"] = {},
    ["unknown command 'sevre'; did you mean 'serve'?"] = { "sevre" },
    ["unknown option '--polcy'; did you mean '--policy'?"] = { "sim", "--polcy", "p.lua" },
    ["unknown argument 'b.lua'"] = { "check", "a.lua", "b.lua" },
    ["missing option '--trace'"] = { "sim" },
    ["DIR is empty"] = { "init", "" },
    ["option '--trace' requires an argument"] = { "sim", "--trace", "--json" },
    ["option '--seed' must be used at most 1 time"] = { "sim", "--seed", 1, "--seed=2" },
    ['--loss takes a number from 0 to 1, not "2%"'] = { "sim", "--loss", "2%" },
    ['--count takes a whole number from 1 to 16384, not "1.5"'] = { "bots", "--count", 1.5 },
  }) do
    it("says " .. cause, function() assert.equal(cause, command.refusal(arguments):sub(1, #cause)) end)
  end
end)
