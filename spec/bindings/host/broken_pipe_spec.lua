local Folder = require("spec.support.folder")
local shell = require("spec.support.shell")

-- It has the host log a dropped connection, and then writes a line of its own.
local PROGRAM = [[
package.cpath = arg[2] .. "/lua/?.so;" .. package.cpath
local tl = require("tidelock")
local host = tl.host({ schema = { dot = { position = "position" } } })
local port = host:listen({ transport = "tcp", address = "127.0.0.1:0", key = tl.key() }):match("%d+$")
repeat tl.run(0.01) until io.open(arg[1] .. "/gone")
-- LuaSocket would ignore SIGPIPE, so the stranger is a client with another key.
local token = tl.token({ key = tl.key(), address = "127.0.0.1:" .. port })
local stranger = tl.connect({ token = token, transport = "tcp" })
repeat tl.run(0.01) until host:stats().dropped > 0
io.open(arg[1] .. "/survived", "w"):close()
io.stderr:write("its own\n")
stranger:close()
]]

describe("a host's default log", function()
  it("does not kill a program whose standard error has no reader, nor change what SIGPIPE does", function()
    local folder = Folder.new()
    finally(function() folder:remove() end)
    local line = "F=%s; { timeout 30 env --default-signal=PIPE %s $F/program.lua $F %s 2>&1; echo $? >$F/status; }"
      .. " | { exec <&-; touch $F/gone; }"
    folder:write("program.lua", PROGRAM)
    shell.output(line:format(shell.quote(folder.path), shell.LUA, shell.quote(shell.BUILD)))
    assert.same({ "", "141\n" }, { folder:read("survived"), folder:read("status") })
  end)
end)
