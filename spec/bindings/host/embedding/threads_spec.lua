-- With TIDELOCK_SANITIZE=thread, ThreadSanitizer watches these.
local Folder = require("spec.support.folder")
local shell = require("spec.support.shell")

local IS_WATCHED = os.getenv("TIDELOCK_SANITIZE") == "thread"

local function run(program, argument, policy)
  local folder = Folder.new()
  local paths = policy
    or ("%s %s/game.tlr"):format(folder:write("policy.lua", "return { view = { radius = 50 } }"), folder.path)
  -- ThreadSanitizer cannot place its shadow among a recent kernel's random addresses.
  local launcher = IS_WATCHED and "TSAN_OPTIONS=halt_on_error=1 setarch -R" or ""
  local output, status =
    shell.run(("%s %s/%s %s %s 2>&1"):format(launcher, shell.BUILD, program, paths, argument or ""))
  folder:remove()
  assert(argument or status == 0, output)
  return output
end

describe("game threads", function()
  it("send state, inputs and events to running hosts, clients and peers, and read whole states", function()
    local twins, reads = run("spec/threads"):match("^twins (%d+), reads (%d+)\n$")
    assert.equal("150", twins)
    assert.is_true(tonumber(reads) >= 600)
  end)

  it(
    "sail the example's ferry",
    function() assert.equal("the ferry is at 5\n", run("examples/threads", nil, "examples/embedding/policy.lua")) end
  )

  it("are caught in a call that is not theirs to make", function()
    if not IS_WATCHED then return pending("only ThreadSanitizer can see the race") end
    assert.matches("ThreadSanitizer: data race", run("spec/threads", "race"))
  end)
end)

describe("a tick's threads", function()
  it("share the model's crowd, with its policies and events", function()
    if not IS_WATCHED then return pending("the model's own spec runs this") end
    assert.matches("failures 0", run("spec/model", nil, "--game worlds --crowd --seeds 2"))
  end)
end)
