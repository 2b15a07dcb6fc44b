local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local json = require("dkjson")
local socket = require("socket")
local tl = require("tidelock")

local GAME, POLICY, BOT = "examples/arena/game.lua", "examples/arena/policy.lua", "examples/arena/bot.lua"

-- Counts what one client hears and draws: events and animations by name, and returns from the dead.
local function watcher(client)
  local counts, was_dead = setmetatable({}, { __index = function() return 0 end }), {}
  return counts,
    function(events)
      for _, event in ipairs(events) do
        local name = event.name or event.state or event.type
        counts[name] = counts[name] + 1
      end
      for _, id in ipairs(client:entities()) do
        local is_dead = client:get(id).health == 0
        if was_dead[id] and not is_dead then counts.respawn = counts.respawn + 1 end
        was_dead[id] = is_dead
      end
    end
end

describe("the arena", function()
  it("is fought over by bots on a bad link", function()
    local path = package.path
    package.path = "examples/arena/?.lua;" .. path
    local game, script = dofile(GAME), dofile(BOT)
    package.path = path
    game.policy = POLICY
    math.randomseed(1)
    local host = assert(tl.host(game))
    finally(function() host:close() end)
    local sim, bots = tl.sim(host, { seed = 1 }), {}
    for number = 1, 4 do
      local client =
        sim:connect({ identity = "bot " .. number, latency = 0.1, jitter = 0.02, loss = 0.1, duplicate = 0.1 })
      local counts, watch = watcher(client)
      bots[number] = { client = client, counts = counts, watch = watch }
    end
    sim:step(120)
    for tick = 1, 45 * 60 do
      for number, bot in ipairs(bots) do
        local events = bot.client:events()
        bot.watch(events)
        bot.play = bot.play or script(bot.client, number)
        -- The last seconds are a truce, for the news to reach everyone.
        if tick <= 40 * 60 then bot.play(events, 1 / 60) end
      end
      sim:step()
    end

    local kills = 0
    for _, bot in ipairs(bots) do
      local player = host:get(bot.client:stats().avatar)
      assert.is_true(player.kills > 0)
      assert.is_true(player.health > 0)
      kills = kills + player.kills
    end
    assert.is_true(kills >= 20, kills .. " kills")
    for _, bot in ipairs(bots) do
      local counts = bot.counts
      assert.same({ kills, 0 }, { counts.kill, counts.error })
      for _, name in ipairs({ "respawn", "death", "tracer", "attack", "hit", "run" }) do
        assert.is_true(counts[name] >= kills * 0.75, ("%d of %s"):format(counts[name], name))
      end
      -- A bot remarks on its first death, and on every fourth after it.
      assert.is_true(counts.chat >= kills / 4, counts.chat .. " remarks")
      -- Bots aim at what they draw, so most shots land, and three are a kill.
      assert.is_true(kills * 3 > counts.attack * 0.6)
    end
  end)

  it("is served and played over UDP", function()
    local folder = Folder.new()
    local key, host, bots, client = folder:write("host.key", ("5a"):rep(32)), nil, nil, nil
    finally(function()
      if client then client:close() end
      if bots then bots:finish("TERM") end
      if host then host:finish("TERM") end
      folder:remove()
    end)
    host =
      command.start({ "serve", GAME, "--policy", POLICY, "--listen", "127.0.0.1:0", "--key", key, "--seconds", 60 })
    local address = assert((host:read_line() or ""):match("^listening on (.+)$"), "the host did not start")
    bots = command.start({ "bots", BOT, "--connect", address, "--key", key, "--count", 4, "--seconds", 60, "--json" })
    client = assert(tl.connect({ token = command.output({ "token", "--key", key, "--address", address }) }))
    local counts, watch = watcher(client)
    local deadline = socket.gettime() + 30
    while counts.kill == 0 or counts.respawn == 0 or counts.chat == 0 do
      assert(socket.gettime() < deadline, "no kill, respawn and chat in " .. json.encode(counts))
      tl.run(0.05)
      watch(client:events())
    end
    local figures = json.decode(bots:finish("TERM").stdout)
    assert.same({ 4, 0 }, { figures.connected, figures.disconnects })
  end)
end)
