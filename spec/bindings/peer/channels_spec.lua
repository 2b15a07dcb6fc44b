local shell = require("spec.support.shell")

local PROGRAM = shell.BUILD .. "/spec/link_scenes"

-- Returns what the listener saw, and what the dialler saw.
local function play(scene)
  local output = shell.output(("'%s' %s"):format(PROGRAM, scene))
  return output:match("^listener (.*)\ndialler ?(.*)\n$")
end

describe("the channel under a peer's link", function()
  it("carries lines both ways up to the cap, and ends the link past it", function()
    local listener, dialler = play("lines")
    assert.equal("up:in line:one line: line:#59999 down:LINE_TOO_LONG", listener)
    assert.matches("^up:out line:two down:%u+$", dialler)
  end)

  it("redials after a close, and until a listener is back", function()
    local _, dialler = play("redial")
    assert.equal("up:out down:CLOSED up:out down:ENDED up:out", dialler)
  end)

  it(
    "ends a link whose queue is full, and can be destroyed by a line",
    function() assert.same({ "up:in down:QUEUE_FULL", "up:out line:#60000" }, { play("flood") }) end
  )

  it(
    "refuses a link too many, and keeps the others",
    function() assert.same({ "up:in down:TOO_MANY_LINKS", "up:out" }, { play("crowd") }) end
  )

  it(
    "says once that it is out of descriptors, and accepts when there is one",
    function() assert.equal("down:OUT_OF_FILES up:in", (play("exhausted"))) end
  )

  it(
    "survives writing to a side that has gone",
    function() assert.same({ "up:in", "up:out down:BROKEN" }, { play("vanish") }) end
  )
end)
