local Project = require("spec.web.support.node")
local command = require("spec.support.command")
local start_game = require("spec.web.support.node_game")
local start_world = require("spec.web.support.node_world")
local tl = require("tidelock")

describe("the JavaScript client", function()
  local project, game, server

  local function play(script, options)
    game = start_game(project.folder, options or {})
    return project:run(script, game.address)
  end

  setup(function() project = Project.install() end)
  teardown(function() return project and project:remove() end)
  after_each(function()
    if game then game.host:close() end
    if server then server:finish("TERM") end
    game, server = nil, nil
  end)

  it("is a module of at most 200 KB that asks nothing of WASI", function()
    local module = project.folder:read("node_modules/tidelock/tidelock.wasm")
    assert.is_true(#module <= 200000, #module .. " bytes")
    assert.is_nil(module:find("wasi_snapshot", 1, true))
  end)

  it("reads, writes and sends every type of field", function() play("fields") end)
  it("samples in bulk just what it samples one by one", function() play("bulk") end)
  it("predicts by the built-in step with no corrections, under latency and loss", function() play("walk") end)

  it("predicts by a function, and outlives its exceptions", function()
    local function step(avatar, _, input, dt)
      return { position = { avatar.position[1] + input.x * 3 * dt, avatar.position[2] + input.y * 3 * dt, 0 } }
    end
    play("step", { step = step })
  end)

  it("predicts a grenade and a deck with no corrections, and refuses misuse of the world", function()
    game = start_world(project.folder)
    project:run("world", game.address)
  end)

  it("writes as the policy allows", function() play("writes") end)
  it("names the argument that is misused", function() play("misuse") end)
  it("refuses an unknown key in each object of options", function() play("options") end)
  it("takes its WebAssembly from wherever it is told, or says what it found there", function() play("wasm") end)
  it("keeps up in bounded memory with no frames and no timers", function() play("hidden") end)
  it("tells a pause of its own from the host's silence", function() play("blocked") end)

  it("stays connected through a load, and knows at once when a pause was too long", function()
    game = start_game(project.folder, {})
    local tokens = {}
    for index, timeout in ipairs({ 1, 60, 1, 1, 10 }) do
      tokens[index] = tl.token({ key = game.key, address = game.address, timeout = timeout })
    end
    project:run("loading", game.address, table.concat(tokens, ","))
  end)

  it("delivers its events before it closes, and is told the host's before a kick", function()
    play("last_events")
    assert.equal(300, game.counted)
  end)

  it("tells why it was refused", function()
    game = start_game(project.folder, { max_clients = 1 })
    local expiring = tl.token({ key = game.key, address = game.address, expires_in = 1 })
    tl.run(2)
    project:run("refusals", game.address, expiring, tl.token({ key = tl.key(), address = game.address }))
  end)

  it("tries each of a list of URLs or of its token's addresses, and replaces a token that is refused", function()
    game = start_game(project.folder, {})
    local silent = assert(require("socket").bind("127.0.0.1", 0))
    finally(function() silent:close() end)
    local addresses = { "127.0.0.1:" .. select(2, silent:getsockname()), game.address }
    local listed = tl.token({ key = game.key, address = addresses, timeout = 100 })
    project:run("addresses", game.address, listed, tl.token({ key = tl.key(), address = game.address }))
    assert.equal(3, game.joins)
  end)

  it("comes back through a cut relay as the same player, and with its ticket", function()
    play("reconnect")
    assert.equal(1, game.joins)
    assert.equal(3, game.host:stats().reconnections)
  end)

  it("says goodbye, so that the host keeps no place for it", function()
    play("goodbye")
    for _ = 1, 100 do
      if game.leaves == 0 then tl.run(0.02) end
    end
    assert.equal(1, game.leaves)
  end)

  it("joins what `tidelock serve` serves", function()
    local key = project.folder.path .. "/key"
    local any = "127.0.0.1:0"
    server =
      command.start({ "serve", "examples/carousel.lua", "--listen", any, "--web", any, "--guests", "--key", key })
    server:read_line()
    project:run("served", assert(server:read_line():match("^web on http://(.*)/$")))
  end)

  it("has types that take a game and refuse misuse", function()
    local options = "--strict --noEmit --skipDefaultLibCheck --module nodenext --target es2022"
    project:shell('"$root/spec/web/node_modules/.bin/tsc" ' .. options .. " game.ts")
  end)
end)
