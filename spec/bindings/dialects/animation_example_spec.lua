local command = require("spec.support.command")
local shell = require("spec.support.shell")

local CLIENT = shell.BUILD .. "/examples/animation_client"
local FOLDER = "examples/dialects/animation/"

describe("the animation dialect's example", function()
  it("shows its client both dancers' routine, with the repeated leap", function()
    local host = command.start({
      "serve",
      FOLDER .. "game.lua",
      "--policy",
      FOLDER .. "policy.lua",
      "--listen",
      "127.0.0.1:0",
      "--animation",
      "127.0.0.1:0",
    })
    finally(function() host:finish("TERM") end)
    local port
    repeat
      port = assert(host:read_line(), "the host has ended"):match("^animation on 127%.0%.0%.1:(%d+)$")
    until port

    local output = shell.output(("'%s' 127.0.0.1 %s 16 2>&1"):format(CLIENT, port))
    local dancers = {}
    for id, line in output:gmatch("dancer (%d+) ([^\n]+)") do
      dancers[id] = dancers[id] or {}
      table.insert(dancers[id], line)
    end
    local routine = ("changes to walk, changes to jump, repeats jump, changes to run, changes to crouch, "):rep(4)
    local count = 0
    for _, lines in pairs(dancers) do
      count = count + 1
      assert.matches("^appears in ", lines[1])
      assert.is_true(#lines > 5 and routine:find(table.concat(lines, ", ", 2), 1, true) ~= nil, output)
    end
    assert.equal(2, count)
  end)

  it("admits only loopback", function()
    local admit = dofile(FOLDER .. "game.lua").admit
    for address, is_admitted in pairs({ ["127.0.0.1:9"] = true, ["[::1]:9"] = true, ["192.0.2.127:9"] = false }) do
      assert.equal(is_admitted, admit(nil, { address = address }))
    end
  end)
end)
