local Folder = require("spec.support.folder")
local binary = require("spec.support.compat").binary
local command = require("spec.support.command")
local json = require("dkjson")
local shell = require("spec.support.shell")
local socket = require("socket")
local tl = require("tidelock")

local KEY = ("5a"):rep(32)

describe("over UDP,", function()
  local folder, key, host, address, clients

  local function serve_arguments(...) return { "serve", "--listen", "127.0.0.1:0", "--key", key, ... } end

  local function serve(...)
    host = command.start(serve_arguments("--seconds", 60, ...))
    address = assert((host:read_line() or ""):match("^listening on (127%.0%.0%.1:%d+)$"), "the host did not start")
  end

  local function bots_arguments(...) return { "bots", "--connect", address, "--key", key, "--json", ... } end

  local function run_until(is_done)
    local deadline = socket.gettime() + 20
    while not is_done() do
      assert(socket.gettime() < deadline, "it never happened")
      tl.run(0.02)
    end
  end

  local function join(...)
    local client = assert(tl.connect({ token = command.output({ "token", "--key", key, "--address", address, ... }) }))
    table.insert(clients, client)
    run_until(function() return #client:entities() > 0 end)
    return client
  end

  local function avatar_of(client)
    for _, id in ipairs(client:entities()) do
      if client:get(id).owner == client.id then return client:get(id) end
    end
  end

  before_each(function()
    folder, host, clients = Folder.new(), nil, {}
    key = folder:write("host.key", KEY .. "\n")
  end)

  after_each(function()
    for _, client in ipairs(clients) do
      client:close()
    end
    if host then host:finish("TERM") end
    folder:remove()
  end)

  describe("tidelock serve", function()
    it("keeps its bots through a good save of the policy and a broken one", function()
      local policy = folder:write("policy.lua", 'return { tiers = { { name = "slow", rate = 5 } } }')
      serve("--crowd", 50, "--policy", policy)
      local bots = command.start(bots_arguments("--count", 5, "--seconds", 60))
      finally(function() bots:finish("TERM") end)
      host:await("policy 1, 5 clients, tick [%d.]+ ms, [^|]+| slow [1-9][%d.]* k?B/s ~[%d.]+ ms")
      folder:write("policy.lua", 'return { tiers = { { name = "fast", rate = 60 } } }')
      host:await("reloaded as version 2")
      folder:write("policy.lua", 'return {\n  tiers = { { rate = "often" } },\n}')
      host:await("policy%.lua:2: [^\n]*version 2 stays.*policy 2, 5 clients[^|]+| fast [1-9]")
      local figures = json.decode(bots:finish("TERM").stdout)
      assert.same({ 5, 0 }, { figures.connected, figures.disconnects })
      assert.is_true(figures.wire_bytes_per_client_second > figures.state_bytes_per_client_second)
      assert.is_true(figures.state_bytes_per_client_second > 0)
    end)

    it("runs the example game, whose riders come and go with their players", function()
      serve("examples/carousel.lua", "--policy", "scripts/policies/default.lua")
      local ada, bob = join("--identity", "Ada"), join("--identity", "Bob")
      run_until(function() return #ada:entities() == 10 and avatar_of(bob) end)
      local rider = avatar_of(ada)
      assert.same({ "Ada", 3, "horse" }, { rider.name, rider.tickets, ada:get(rider.parent).kind })
      local other = ada:get(avatar_of(bob).id)
      assert.same({ "Bob" }, { other.name, other.tickets })
      local yaw = ada:get(rider.parent).yaw
      bob:close()
      run_until(function() return #ada:entities() == 9 and ada:get(rider.parent).yaw ~= yaw end)
    end)

    it("lets a game require the files beside it, and tells it a token's role", function()
      folder:write("kinds.lua", 'return { badge = { role = "string" } }')
      serve(folder:write(
        "game.lua",
        [[return { schema = require("kinds"),
          join = function(host, client) return host:spawn("badge", { role = client.role }) end }]]
      ))
      assert.equal("referee", avatar_of(join("--role", "referee")).role)
    end)

    it("lends each client a free member of the crowd, and takes it back", function()
      serve("--crowd", 2)
      local first, second = join(), join()
      run_until(function() return avatar_of(first) and avatar_of(second) end)
      local lent = avatar_of(first).id
      assert.not_equal(lent, avatar_of(second).id)
      assert.is_nil(avatar_of(join()))
      first:close()
      run_until(function() return not second:get(lent).owner end)
      local next_client = join()
      run_until(function() return avatar_of(next_client) end)
      assert.equal(lent, avatar_of(next_client).id)
    end)

    it("plays a trace over and over", function()
      serve("--trace", folder:write("trace.csv", "time,id,x,y\n0,a,1,2\n0.3,a,1,2\n"))
      local client = join()
      local first = client:entities()[1]
      assert.same({ 1, 2, 0 }, client:get(first).position)
      run_until(function() return (client:entities()[1] or first) ~= first end)
    end)

    for _, signal in ipairs({ "INT", "TERM" }) do
      it("says goodbye and exits cleanly on SIG" .. signal, function()
        serve("--crowd", 1)
        local client = join()
        assert.equal(0, host:finish(signal).status)
        run_until(function() return client:stats().reason end)
        assert.equal("HOST_CLOSED", client:stats().reason)
      end)
    end

    it("creates a private key once, and never overwrites a key file", function()
      os.remove(key)
      command.output(serve_arguments("--seconds", 0))
      local created = folder:read("host.key")
      assert.matches("^" .. ("%x"):rep(64) .. "\n$", created)
      assert.is_true(shell.succeeds(("ls -l '%s' | grep -q '^-rw-------'"):format(key)))
      command.output(serve_arguments("--seconds", 0))
      assert.equal(created, folder:read("host.key"))
      folder:write("host.key", "notes")
      assert.matches("does not hold 64 hex digits", command.refusal(serve_arguments("--seconds", 0)))
      assert.equal("notes", folder:read("host.key"))
    end)

    for cause, source in pairs({
      ["game.lua:2: unexpected symbol"] = "return {\n  schema = = }",
      ["game.lua: a game script returns a table"] = "local game = {}",
      ["game.lua: schema must be a table, not nil"] = "return {}",
      ["game.lua: tick must be a function, not number"] = "return { schema = {}, tick = 60 }",
      ["game.lua: inputs must be a table, not function"] = "return { schema = {}, inputs = print }",
      ['game.lua: unknown key "update"'] = "return { schema = {}, update = print }",
      ["game.lua:1: module 'absent' not found"] = 'require("absent")',
      ['schema: cat.age: unknown type "years"'] = 'return { schema = { cat = { age = "years" } } }',
      ["game.lua:1: no map"] = 'return { schema = { cat = {} }, start = function() error("no map") end }',
    }) do
      it(
        "says " .. cause,
        function()
          assert.matches(
            cause,
            command.refusal(serve_arguments(folder:write("game.lua", source), "--seconds", 0)),
            1,
            true
          )
        end
      )
    end

    it("stops with the cause when the game's tick fails", function()
      serve(folder:write("game.lua", 'return { schema = { cat = {} }, tick = function() error("lost") end }'))
      local result = host:finish()
      assert.equal(1, result.status)
      assert.matches("game%.lua:1: lost\n$", result.stderr)
    end)

    it("refuses a broken policy, a crowd that the schema cannot hold, and an address in use", function()
      local policy = folder:write("policy.lua", "return { view = { radius = -1 } }")
      assert.matches("policy%.lua:1: ", command.refusal(serve_arguments("--policy", policy, "--seconds", 0)))
      local crowded = serve_arguments("examples/carousel.lua", "--crowd", 1, "--seconds", 0)
      assert.matches('^%-%-crowd: .*"player"', command.refusal(crowded))
      serve()
      assert.matches("in use", command.refusal({ "serve", "--listen", address, "--key", key, "--seconds", 0 }))
    end)
  end)

  describe("tidelock bots", function()
    it("counts those that a full host turns away, and those that lose their host", function()
      serve("--max-clients", 2)
      local bots = command.start(bots_arguments("--count", 3, "--seconds", 30))
      finally(function() bots:finish("TERM") end)
      host:await("2 clients.*2 clients")
      host:finish("TERM")
      local figures = json.decode(bots:finish().stdout)
      assert.same({ 2, 2 }, { figures.connected, figures.disconnects })
      assert.same({ SERVER_FULL = 1, HOST_CLOSED = 2 }, figures.reasons)
    end)

    it("lets a script play each bot, with the host's tick as its turn", function()
      serve(
        folder:write(
          "game.lua",
          [[return { schema = { cat = {} }, events = { hello = { number = "int", dt = "float" } },
            event = function(_, client, _, fields)
              io.stderr:write(("%s is %d at %.2f\n"):format(client.identity, fields.number, fields.dt))
            end }]]
        ),
        "--tick-rate",
        20
      )
      local script = folder:write(
        "bot.lua",
        [[return function(client, number)
          return function(_, dt) client:send("hello", { number = number, dt = dt }) end
        end]]
      )
      local bots = command.start(bots_arguments(script, "--count", 2, "--seconds", 30))
      finally(function() bots:finish("TERM") end)
      host:await("bot 1 is 1 at 0%.05")
      host:await("bot 2 is 2 at 0%.05")
    end)

    it("says what is wrong with a script", function()
      serve()
      for cause, source in pairs({
        ["bot.lua: a bot script returns a function of the client, not table"] = "return {}",
        ["returns the one to call on each tick, not nil"] = "return function() end",
        ["bot.lua:1: stuck"] = 'return function() return function() error("stuck") end end',
      }) do
        assert.matches(cause, command.refusal(bots_arguments(folder:write("bot.lua", source))), 1, true)
      end
    end)

    it("fails with a cause when its key is not the host's", function()
      serve()
      folder:write("host.key", ("00"):rep(32))
      assert.matches("^no bot could connect to .*NO_ANSWER", command.refusal(bots_arguments("--seconds", 0.3)))
    end)

    it("raises the limit on open files, or says that it cannot", function()
      serve()
      local arguments = bots_arguments("--count", 40, "--seconds", 1)
      assert.equal(40, command.figures(arguments, "ulimit -S -n 30").connected)
      assert.matches("need 72 open files, and the limit is 30", command.refusal(arguments, "ulimit -n 30"))
    end)
  end)

  describe("tidelock token", function()
    it("prints a fresh token each time, as one line of base64", function()
      local token = command.output({ "token", "--key", key })
      assert.equal(2732, #token:match("^([%w+/]+=)\n$"))
      assert.not_equal(token, command.output({ "token", "--key", key }))
    end)

    it("sets when the token expires", function()
      local bytes = require("mime").unb64(command.output({ "token", "--key", key, "--expires-in", 90 }))
      local created, expires = binary.unpack("<I8I8", bytes, 22)
      assert.equal(90, expires - created)
    end)

    it("names what is wrong", function()
      assert.matches(
        "^%-%-key: .*absent%.key: No such",
        command.refusal({ "token", "--key", folder.path .. "/absent.key" })
      )
      assert.matches("nowhere", command.refusal({ "token", "--key", key, "--address", "nowhere" }))
      assert.matches("^role has 64 bytes", command.refusal({ "token", "--key", key, "--role", ("r"):rep(64) }))
    end)
  end)
end)
