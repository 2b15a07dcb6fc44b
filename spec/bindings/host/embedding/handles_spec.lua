local Folder = require("spec.support.folder")
local shell = require("spec.support.shell")

local POLICY = [[return {
  tiers = { { name = "all", rate = 20, tolerance = { position = 0.05 } } },
  writes = { boat = { fields = { "position", "crew" }, spawn = true } },
}]]

local function plays(scene, arguments)
  return function()
    local folder = Folder.new()
    finally(function() folder:remove() end)
    local policy = shell.quote(folder:write("policy.lua", POLICY))
    local line = ("%s/spec/handles %s %s %s 2>&1"):format(shell.BUILD, scene, policy, arguments or "")
    assert.matches("played\n$", shell.output(line))
  end
end

describe("a handle", function()
  it("stands for its name on a host and its client, also after a reload", plays("finding"))
  it("of another kind or schema is refused by every call, which changes nothing", plays("refusing"))
  it("stays good while its client reconnects", plays("reconnecting"))
end)

describe("the quick conversion of a value", function() it("agrees with the full one", plays("converting")) end)

describe("output columns", function()
  for _, link in ipairs({ "lan", "mobile", "tor" }) do
    it("hold just what get and sample give, and need no memory, on " .. link, plays("sampling", link .. " 1 40"))
  end
end)

describe(
  "a state",
  function() it("outlasts the next few reads, and its copy outlasts the host and the client", plays("keeping")) end
)

describe("a read with a status", function() it("tells a lack of memory from none", plays("starving")) end)
