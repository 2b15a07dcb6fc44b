local Folder = require("spec.support.folder")
local command = require("spec.support.command")

describe("a game script", function()
  local folder
  before_each(function() folder = Folder.new() end)
  after_each(function() folder:remove() end)

  it("reaches none of the built-in scripts, and they hide none of its own files", function()
    assert(os.execute(("mkdir '%s/policy'"):format(folder.path)))
    folder:write("policy/source.lua", 'return "position"')
    local game = folder:write(
      "game.lua",
      [[
      require("tidelock").scenario({ schema = { dot = { position = require("policy.source") } } })
      for _, name in ipairs({ "cli.native", "cli.main", "policy.compile", "tidelock.scenario" }) do
        assert(not pcall(require, name), name)
      end
      print("all private")
      return { schema = { dot = { position = "position" } } }]]
    )
    assert.matches("all private", command.output({ "check", folder:write("empty.lua", "return {}"), "--schema", game }))
  end)
end)
