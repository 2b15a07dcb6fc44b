local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local command = require("spec.support.command")
local make_certificate = require("spec.support.net.certificate")
local shell = require("spec.support.shell")

-- It writes 6 MB to each stream, in every way, and runs the code at each tick after that.
local TALKER = [[
local line, ticks = ("x"):rep(9999), 0
return {
  schema = { dot = { position = "position" } },
  tick = function(host)
    ticks = ticks + 1
    if ticks > 3 then CODE return end
    for _ = 1, 100 do
      print(line)
      io.write(line, "\n")
      io.stderr:write(line, "\n"):write(line, "\n"):flush()
    end
  end,
}]]

describe("tidelock serve as a service", function()
  local folder
  before_each(function() folder = Folder.new() end)
  after_each(function() folder:remove() end)

  -- `serve` in the code leaves its status in a file. LuaSocket ignores SIGPIPE, which the command must not inherit.
  local function script(code)
    local prelude = 'T="env --default-signal=PIPE $(realpath %s/tidelock)"; cd %s; '
      .. 'serve() { timeout -s KILL 30 $T serve --listen 127.0.0.1:0 "$@"; '
      .. "echo $? >status; }; "
    return (shell.run(prelude:format(shell.quote(shell.BUILD), shell.quote(folder.path)) .. code))
  end

  local function write_talker(code) folder:write("game.lua", (TALKER:gsub("CODE", code))) end

  it("outlives the reader of its output and its log", function()
    write_talker("os.exit(7)")
    script("serve game.lua 2>&1 | head -n 1")
    assert.equal("7\n", folder:read("status"))
    script("rm status; { serve game.lua | true; } 2>&1 | true")
    assert.equal("7\n", folder:read("status"))
  end)

  it("does not wait for a reader that has stopped, even to exit", function()
    write_talker("os.exit(7)")
    script("serve game.lua 2>&1 | until [ -s status ]; do sleep 0.05; done")
    assert.equal("7\n", folder:read("status"))
  end)

  it("tells a reader that comes back how many lines it lost", function()
    folder:write("policy.lua", "return {}")
    write_talker([[
      first = first or host:policy_version()
      if host:policy_version() > first then io.open("full", "w"):close() end
      if io.open("told") then os.exit(0) end]])
    local reader = "until [ -e full -o -e status ]; do echo >>policy.lua; sleep 0.1; done; grep -m 1 lost; touch told"
    assert.matches(
      "^tidelock: lines lost while the log could not be written: [1-9]%d*\n$",
      script(("serve game.lua --policy policy.lua 2>&1 | { %s; }"):format(reader))
    )
  end)

  it("gives a pipe all its output in order, through to the error that ends it", function()
    folder:write(
      "game.lua",
      [[return { schema = { dot = { position = "position" } }, tick = function()
        for number = 1, has_ticked and 0 or 3000 do print(number, nil); io.stderr:write("a", 1, "\n") end
        has_ticked = true
        error("the end", 0)
      end }]]
    )
    local expected = {}
    for number = 1, 3000 do
      expected[number] = number .. "\tnil\na1\n"
    end
    local output = script("serve game.lua 2>&1 | cat")
    assert.equal(table.concat(expected) .. "tidelock: the end\n", output:match("listening on [^\n]*\n(.*)"))
  end)

  it("rereads its certificate and its policy on SIGHUP, and players stay", function()
    local certificate, key = make_certificate(folder, "tls", "IP:127.0.0.1")
    local net = Loopback.new()
    local host = command.start({
      "serve",
      "--listen=127.0.0.1:0",
      "--web=127.0.0.1:0",
      "--seconds=60",
      "--key=" .. folder:write("host.key", net.key),
      "--policy=" .. folder:write("policy.lua", "return {}"),
      "--certificate=" .. certificate,
      "--private-key=" .. key,
    })
    finally(function()
      net:close()
      host:finish("TERM")
    end)
    net.address = host:read_line():match("%S+$")
    local route =
      { transport = "websocket", address = host:read_line():match("//(.*)/"), tls = true, trusted = certificate }
    local player = net:join(nil, route)
    for version = 2, 3 do
      shell.output("kill -HUP " .. host.id)
      host:await("reloaded the certificate for [^\n]*\n[^\n]*policy.lua: reloaded as version " .. version)
    end
    folder:write("policy.lua", "return {")
    host:await("version 3 stays")
    shell.output("kill -HUP " .. host.id)
    host:await("version 3 stays.*reloaded the certificate for [^\n]*\n[^\n]*version 3 stays")
    net:join(nil, route)
    assert.equal("connected", player:stats().connection)
    net:close()
    assert.equal(0, host:finish("TERM").status)
  end)

  it("runs with its standard streams closed, and with a log that may not grow", function()
    script("serve --seconds 0.05 <&- >&- 2>&-")
    assert.equal("0\n", folder:read("status"))
    assert.equal("0\n", script("(ulimit -f 0; $T serve --listen 127.0.0.1:0 --seconds 0.05 >log 2>&1; echo $?)"))
  end)

  it("writes a game's numbers as Lua does", function()
    local code = 'io.write(2.0, " ", 0.5, " ", 7, " 1.0\\n")'
    folder:write("game.lua", code .. ' return { schema = { dot = { position = "position" } } }')
    assert.equal(
      shell.output(("%s -e %s"):format(shell.LUA, shell.quote(code))),
      script("serve game.lua --seconds 0 2>&- | grep -v listening")
    )
  end)

  it("has its own bots join although it cannot reach its public address", function()
    folder:write("bot.lua", "return function() return function() end end")
    folder:write("game.lua", 'return { schema = { dot = { x = "int" } }, join = function() os.exit(7) end }')
    -- Nothing answers on this address of loopback, as the host is bound to another.
    script("serve game.lua --bots 1 --public-address 127.0.0.2:0 --seconds 10 2>&1")
    assert.equal("7\n", folder:read("status"))
  end)

  it("is matched by replay, which outlives its reader and rereads its files on SIGHUP", function()
    local certificate, key = make_certificate(folder, "tls", "IP:127.0.0.1")
    script("serve --crowd 1 --record game.tlr --seconds 0.05 2>&1")
    local replay = "{ $T replay game.tlr --listen 127.0.0.1:0 2>&1; echo $? >replayed; }"
    script(
      ("{ until [ -e gone ]; do sleep 0.02; done; echo pause; echo quit; } | %s | { exec <&-; touch gone; }"):format(
        replay
      )
    )
    assert.equal("0\n", folder:read("replayed"))

    local host = command.start({
      "replay",
      folder.path .. "/game.tlr",
      "--listen=127.0.0.1:0",
      "--tcp=127.0.0.1:0",
      "--seconds=60",
      "--key=" .. folder.path .. "/tidelock.key",
      "--policy=" .. folder:write("policy.lua", "return {}"),
      "--certificate=" .. certificate,
      "--private-key=" .. key,
    }, "exec </dev/null")
    finally(function() host:finish("TERM") end)
    host:read_line()
    shell.output("kill -HUP " .. host.id)
    host:await("reloaded the certificate for .*policy.lua: reloaded as version 2")
    assert.equal(0, host:finish("TERM").status)
  end)

  it("leaves other commands to fail when their results cannot be written", function()
    script("serve --seconds 0 2>&1")
    for _, target in ipairs({ "/dev/full", "&-" }) do
      local output = script(("$T token 2>&1 >%s; echo $?"):format(target))
      assert.equal("tidelock: standard output could not be written\n1\n", output)
    end
  end)

  it("leaves other commands to end quietly when their reader goes", function()
    local endless = [[yes '{"entity_id":1,"timestamp":0,"state":1}' 2>&-]]
    script(endless .. " | { $T encode anim_packet 2>errors; echo $? >status; } | true")
    assert.same({ "", "141\n" }, { folder:read("errors"), folder:read("status") })
  end)
end)
