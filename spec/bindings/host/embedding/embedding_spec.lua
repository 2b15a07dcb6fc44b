local Folder = require("spec.support.folder")
local shell = require("spec.support.shell")

local POLICY = "examples/embedding/policy.lua"

local function run(...) return shell.output(shell.BUILD .. "/" .. table.concat({ ... }, " ") .. " 2>&1") end

local function describe_scenes(subject, scenes)
  describe(subject, function()
    for scene, behaviour in pairs(scenes) do
      it(behaviour, function() assert.equal("played\n", run("spec/calls", scene)) end)
    end
  end)
end

describe_scenes("the library", { turning = "tells its version, and takes a quaternion" })

describe_scenes("animation", { layering = "plays and pauses a layer, and a sample and its copy have every layer" })

describe_scenes("a mailbox", {
  copying = "copies what is posted, and changes nothing until it is delivered",
  refusing = "names a call that is refused, and goes on with the next",
  filling = "refuses what it has no room for, and loses nothing that it took",
  publishing = "publishes sorted snapshots that never change, and outlast their owner",
})

describe_scenes("a client on the embedder's transport", {
  attaching = "gets its state and sends its events through loss and repeats, until it is detached",
  misattaching = "survives junk and floods, and is told of misuse",
})

describe("a custom allocator", function()
  it("gives hosts, clients and peers all their memory, and gets it all back", function()
    local folder = Folder.new()
    finally(function() folder:remove() end)
    local output = run("spec/allocator", POLICY, folder.path .. "/game.tlr")
    assert.matches("^schemas [1-9]%d* direct 0 taken %d%d%d%d+ held 0\n$", output)
  end)
end)

describe("the example", function()
  local ARRIVAL = "the ferry is at 5\n"

  for name, arrivals in pairs({ own_loop = 1, own_transport = 1, several = 2 }) do
    it(
      name .. " brings its ferries over",
      function() assert.equal(ARRIVAL:rep(arrivals), run("examples/" .. name, POLICY)) end
    )
  end

  it("pumped uses the game's log and allocator", function()
    local folder = Folder.new()
    finally(function() folder:remove() end)
    local policy = folder:write("policy.lua", 'return { tiers = { { name = "all" }, { name = "unreached" } } }')
    local expected = "^%[trouble%] [^\n]*unreached[^\n]*\n" .. ARRIVAL .. "the host holds %d%d+ blocks\nand then 0\n$"
    assert.matches(expected, run("examples/pumped", policy))
  end)
end)
