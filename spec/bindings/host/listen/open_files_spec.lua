local Folder = require("spec.support.folder")
local Raw = require("spec.support.net.raw")
local command = require("spec.support.command")
local socket = require("socket")

local CALLERS, LIMIT = 100, 48
local GAME = [[return {
  schema = { player = { position = "position" } },
  dialects = {
    actor = { kinds = { player = { position = "position" } } },
    component = { kinds = { player = { position = "position" } } },
  },
  admit = function() return true end,
  join = function(host) io.stderr:write("joined ", host:stats().clients, "\n") end,
}]]

describe("a host with a low limit on open files", function()
  local folder, process, callers
  before_each(function()
    folder, callers = Folder.new(), {}
  end)
  after_each(function()
    for _, caller in ipairs(callers) do
      caller:close()
    end
    process:finish("TERM")
    folder:remove()
  end)

  local function serve(listener, ulimit)
    local arguments = { "serve", folder:write("game.lua", GAME), "--key", folder.path .. "/key", "--seconds", 60 }
    for _, word in ipairs({ "--listen", "127.0.0.1:0", "--" .. listener, "127.0.0.1:0" }) do
      table.insert(arguments, word)
    end
    process = command.start(arguments, ("ulimit %s %d"):format(ulimit, LIMIT))
    local line
    repeat
      line = assert(process:read_line())
    until line:find("^" .. listener .. " on ")
    return line:match(":(%d+)")
  end

  local function call(port)
    local caller = assert(socket.connect("127.0.0.1", port))
    table.insert(callers, caller)
    caller:settimeout(20)
    return caller
  end

  local function upgrade(port)
    local caller = call(port)
    caller:send(Raw.upgrade_request())
    return caller:receive()
  end

  for _, listener in ipairs({ "web", "actor" }) do
    it("raises it for --" .. listener, function()
      local port = serve(listener, "-Sn")
      for _ = 1, CALLERS do
        assert.matches("^HTTP/1.1 101 ", upgrade(port))
      end
    end)
  end

  it("raises it for --component", function()
    local port = serve("component", "-Sn")
    for _ = 1, CALLERS do
      call(port)
    end
    process:await("joined " .. CALLERS)
  end)

  it("turns callers away at the hard limit, says how to raise that, and takes them again once there is room", function()
    local port = serve("actor", "-n")
    local answer, failure
    repeat
      answer, failure = upgrade(port)
    until not answer or #callers == CALLERS
    assert.is_true(failure == "closed" or failure == "connection reset by peer", failure)
    process:await("may have only " .. LIMIT .. " open files; raise the hard limit %(ulimit")
    callers[1]:close()
    for _ = 1, 200 do
      if upgrade(port) then return end
      socket.sleep(0.02)
    end
    error("nobody was taken")
  end)
end)
