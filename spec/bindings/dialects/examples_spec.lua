local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local compat = require("spec.support.compat")
local shell = require("spec.support.shell")

describe("the example", function()
  local function run(dialect, ...)
    local folder, path = Folder.new(), "examples/dialects/" .. dialect
    local where = { "--listen", "127.0.0.1:0", "--key", folder.path .. "/key", "--" .. dialect, "127.0.0.1:0", ... }
    local host = command.start({ "serve", path .. "/game.lua", "--seconds", 60, compat.unpack(where) })
    finally(function()
      assert.equal(0, host:finish("TERM").status)
      folder:remove()
    end)
    host:read_line()
    local port = host:read_line():match("^" .. dialect .. " on 127.0.0.1:(%d+)$")
    return shell.output(("%s %s/client.lua 127.0.0.1 %s"):format(shell.INTERPRETER, path, port))
  end

  it(
    "of the component protocol walks by commands",
    function() assert.matches("^input 0 led to 0.5, %-0.5\n.*input 3 led to 2, %-2\n$", run("component")) end
  )

  it("of quantized packets walks, but cannot leap", function()
    local output = run("quantized", "--policy", "examples/dialects/quantized/policy.lua")
    assert.matches("claimed 2, and is at 2\nclaimed 900, and is at 2\n$", output)
  end)
end)
