local Circle = require("spec.bindings.peer.support.circle")
local Folder = require("spec.support.folder")
local tl = require("tidelock")

describe("a peer's policy", function()
  local function open(source)
    local folder = Folder.new()
    local policy = folder:write("policy.lua", "return " .. source)
    local peer, cause = tl.peer(Circle.options("a", { "b" }, { manual = true, policy = policy }))
    folder:remove()
    return peer, cause
  end

  local function warnings(source)
    local peer, parts = assert(open(source)), {}
    for index, event in ipairs(peer:events()) do
      assert.same({ "policy", "WARNING" }, { event.type, event.code })
      parts[index] = event.text:match('policy.lua: "(.-)" has no effect: ')
    end
    peer:close()
    return parts
  end

  it("may name no kind or field that a character is not", function()
    assert.matches('unknown kind "pet"', select(2, open("{ conflicts = { kinds = { pet = 'priority' } } }")))
    local source = "{ conflicts = { kinds = { character = { fields = { mood = 'priority' } } } } }"
    assert.matches('unknown field "mood"', select(2, open(source)))
  end)

  it("is warned of each section that only a host reads", function()
    local source = "{ view = { radius = 9 }, writes = { character = { fields = { 'state' } } }, rewind = { max = 1 } }"
    assert.same({ "view", "rewind", "writes" }, warnings(source))
  end)

  it("is warned of priorities that decide nothing", function()
    assert.same({ "host" }, warnings("{ conflicts = { default = 'priority', priorities = { b = 1, host = 2 } } }"))
    assert.same({ "priorities" }, warnings("{ conflicts = { priorities = { b = 1 } } }"))
  end)

  it("is not warned of what works", function()
    local kinds = "{ character = { fields = { state = 'priority' } } }"
    assert.same({}, warnings("{ conflicts = { priorities = { a = 1 }, kinds = " .. kinds .. " } }"))
  end)
end)
