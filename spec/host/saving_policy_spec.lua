local Folder = require("spec.support.folder")
local Loopback = require("spec.link.support.loopback")

local function with_radius(radius) return ("return { view = { radius = %d } }\n"):format(radius) end

describe("saving the policy of a live host", function()
  local folder, path, net, host, client, lines, far

  local function await_line(save)
    local count = #lines
    save()
    net:await("a line in the log", function() return #lines > count end)
    return lines[#lines]
  end

  local function save_by_rename(text) assert(os.rename(folder:write("policy.lua.new", text), path)) end

  local function expect_far(is_seen)
    net:await("the view to change", function() return (client:get(far) ~= nil) == is_seen end)
    assert.same({ "connected", 1, 0 }, { client:stats().connection, #net.joined, #net.left })
  end

  before_each(function()
    folder, net, lines = Folder.new(), Loopback.new(), {}
    path = folder:write("policy.lua", with_radius(10))
    host = net:serve({ policy = path, log = function(_, line) lines[#lines + 1] = line end })
    client = net:join()
    far = host:spawn("player", { position = { 50, 0, 0 } })
    net:await("the avatar", function() return client:get(1) end)
    assert.same({ 1 }, client:entities())
  end)
  after_each(function()
    net:close()
    folder:remove()
  end)

  it("in place swaps it with nobody disconnected", function()
    folder:write("policy.lua", with_radius(100))
    expect_far(true)
    assert.equal(path .. ": reloaded as version 2", lines[#lines])
    assert.equal(2, host:policy_version())
  end)

  it("by rename swaps it, time after time", function()
    for version, radius in ipairs({ 100, 10, 100 }) do
      save_by_rename(with_radius(radius))
      expect_far(radius == 100)
      assert.equal(version + 1, host:policy_version())
    end
  end)

  it("with a mistake keeps the old one, and logs file, line and cause", function()
    local syntax = await_line(function() save_by_rename("return {\n  view = { radius = = 100 },\n}\n") end)
    assert.matches("policy.lua:2: unexpected symbol near '='", syntax, 1, true)
    local meaning = await_line(function() save_by_rename("return {\n\n  view = { radius = -1 },\n}\n") end)
    assert.matches("policy%.lua:3: .*radius.*%(version 1 stays%)$", meaning)
    net:pass_ticks(8)
    assert.same({ 1, { 1 } }, { host:policy_version(), client:entities() })
    save_by_rename(with_radius(100))
    expect_far(true)
  end)

  it("after deleting it still works", function()
    assert.matches("version 1 stays", await_line(function() assert(os.remove(path)) end))
    folder:write("policy.lua", with_radius(100))
    expect_far(true)
  end)

  it("is not mistaken for saving its neighbour", function()
    folder:write("other.lua", with_radius(100))
    net:pass_ticks(6)
    assert.same({}, lines)
  end)
end)
