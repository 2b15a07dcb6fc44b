local Folder = require("spec.support.folder")
local shell = require("spec.support.shell")
local tl = require("tidelock")

local EXAMPLE = "examples/dialects/actor"

describe("the actor protocol's example client", function()
  it("joins by WebSocket, moves its actor where a native client sees it, and cannot move that client's", function()
    local folder, game = Folder.new(), dofile(EXAMPLE .. "/game.lua")
    local mapping = game.dialects.actor
    game.dialects, game.policy = nil, EXAMPLE .. "/policy.lua"
    local host, key = assert(tl.host(game)), ("k"):rep(32)
    local address = assert(host:listen({ address = "127.0.0.1:0", key = key }))
    local url = "ws://" .. assert(host:listen({ dialect = "actor", address = "127.0.0.1:0", mapping = mapping }))
    local native = assert(tl.connect({ token = tl.token({ key = key, address = address, identity = "grace" }) }))
    finally(function()
      native:close()
      host:close()
      folder:remove()
    end)
    local function run_until(condition)
      local deadline = os.time() + 60
      while not condition() do
        assert(os.time() < deadline, "timed out")
        tl.run(0.01)
      end
    end
    run_until(function() return #native:entities() == 2 end)

    folder:write("status", "")
    shell.output(([[
      exec >/dev/null
      cp %s/client.js %s/package.json '%s' && ln -s "$PWD/spec/web/node_modules" '%s' && cd '%s' &&
      (timeout 50 node client.js %s ada >output 2>&1; echo $? >status) </dev/null &
    ]]):format(EXAMPLE, EXAMPLE, folder.path, folder.path, folder.path, url))
    local saw_move = false
    run_until(function()
      for _, id in ipairs(native:entities()) do
        local seen = native:get(id)
        saw_move = saw_move or (seen.name == "ada" and seen.position[1] >= 1 and seen.yaw == 270)
      end
      return folder:read("status") ~= ""
    end)

    local output = folder:read("output")
    assert.equal("0\n", folder:read("status"), output)
    assert.matches("^moving to 1: ack\nmoving to 2: ack\nmoving to 3: ack\n", output)
    assert.matches("leaping to 900: INVALID_STATE, and back at 3\n", output)
    assert.matches("moving a player: INVALID_OWNERSHIP\n", output)
    assert.matches("moving a statue: INVALID_OWNERSHIP\n", output)
    assert.matches("holding D for 10 ticks: at 4\n$", output)
    assert.is_true(saw_move)
    run_until(function() return #native:entities() == 2 end)
  end)
end)
