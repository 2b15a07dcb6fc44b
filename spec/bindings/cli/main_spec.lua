local command = require("spec.support.command")

describe("the tidelock command", function()
  it("lists its commands, each of which has help", function()
    local overview = command.output({ "--help" })
    for _, name in ipairs({ "serve", "bots", "token", "sim", "bench", "encode", "decode" }) do
      assert.matches("\n  " .. name .. " ", overview)
      assert.matches("^usage: tidelock " .. name, command.output({ name, "--help" }))
    end
  end)

  for cause, arguments in pairs({
    ["no command given"] = {},
    ['unknown command "sevre"'] = { "sevre" },
    ['unknown argument "--polcy"'] = { "sim", "--polcy", "p.lua" },
    ["--trace FILE is required"] = { "sim" },
    ["--trace needs a value"] = { "sim", "--trace", "--json" },
    ["--seed is given twice"] = { "sim", "--seed", 1, "--seed=2" },
    ['--loss takes a number from 0 to 1, not "2%"'] = { "sim", "--loss", "2%" },
    ['--count takes a whole number from 1 to 16384, not "1.5"'] = { "bots", "--count", 1.5 },
  }) do
    it("says " .. cause, function() assert.equal(cause, command.refusal(arguments):sub(1, #cause)) end)
  end
end)
