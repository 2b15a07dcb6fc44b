local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local files = require("spec.support.files")

describe("the manual's policy over UDP", function()
  local net, folder
  before_each(function()
    net, folder = Loopback.new(), Folder.new()
  end)
  after_each(function()
    net:close()
    folder:remove()
  end)

  it("relays a write, and kicks a client that keeps breaking it", function()
    local policy = folder:write("policy.lua", files.read("docs/authority.md"):match("```lua\n(.-)```"))
    local player = { position = "position", yaw = "angle", name = "string", gold = "int" }
    local schema =
      { player = player, bolt = { position = "position" }, door = { open = "bool" }, board = { points = "int" } }
    local host = net:serve({ schema = schema, policy = policy })
    local ada, bob, board = net:join(), net:join(), host:spawn("board")
    net:await("the world", function() return ada:get(board) and bob:get(board) end)
    ada:set(1, { position = { 1, 0, 0 } })
    bob:set(board, { points = 500 })
    net:await("the writes", function() return bob:get(1).position[1] == 1 and ada:get(board).points == 100 end)
    for _ = 1, 50 do
      bob:set(2, { gold = 1000 })
    end
    assert.equal("KICKED", net:ending(bob))
    net:await("the leave", function() return #ada:entities() == 2 end)
    assert.same({ 1, 50 }, { host:stats().clients, host:stats().refusals.INVALID_STATE })
  end)
end)
