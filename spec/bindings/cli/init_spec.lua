local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local shell = require("spec.support.shell")

local NAME = [[it's a "new" $game/deep]]

-- A module built with AddressSanitizer needs its runtime to be loaded first.
local PRELUDE = ([[exec 2>&1; set -e
runtime=$(ldd '%s' | awk '$1 ~ /^libasan/ { print $1 }') runner=$(command -v busted)
if [ "$runtime" ]; then busted() { LD_PRELOAD=$runtime %s "$runner"; }; fi
]]):format(package.searchpath("tidelock", package.cpath), shell.INTERPRETER)

describe("tidelock init", function()
  local folder
  before_each(function() folder = Folder.new() end)
  after_each(function() folder:remove() end)

  it("prints commands that work, in a folder of any name", function()
    local guide = command.output({ "init", folder.path .. "/" .. NAME })
    local steps = guide:match("Next:\n\n(.*)\n$") .. " --listen 127.0.0.1:0 --seconds 0.2"
    local output = shell.output(PRELUDE .. steps)
    assert.matches("Found no errors and no warnings.*4 successes / 0 failures / 0 errors.*127%.0%.0%.1:%d+", output)
    assert.matches("@class %(exact%) tidelock.Policy", folder:read(NAME .. "/types/policy.d.lua"))
    assert.matches("function Host:explain", folder:read(NAME .. "/types/explain.d.lua"))
  end)

  it("writes nothing where a project's file exists", function()
    folder:write("policy.lua", "mine")
    assert.matches("has policy.lua already, so nothing was written", command.refusal({ "init", folder.path }), 1, true)
    assert.equal("mine", folder:read("policy.lua"))
    assert.is_nil((io.open(folder.path .. "/game.lua")))
  end)

  it("keeps a folder's own settings", function()
    folder:write(".gitignore", "mine")
    local result = command.run({ "init", folder.path })
    assert.same({ 0, "mine" }, { result.status, folder:read(".gitignore") })
    assert.matches("add tidelock.key to it", result.stderr)
  end)

  it("takes back what it wrote when it cannot finish", function()
    folder:write("types", "")
    assert.matches("types/.*: Not a directory", command.refusal({ "init", folder.path }))
    assert.is_nil((io.open(folder.path .. "/game.lua")))
    assert.is_nil((io.open(folder.path .. "/spec")))
  end)
end)
