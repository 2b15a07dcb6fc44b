local Browser = require("spec.web.support.browser")
local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local compat = require("spec.support.compat")
local shell = require("spec.support.shell")
local socket = require("socket")
local tape = require("spec.web.support.arena_tape")

-- Sanitizers and LuaJIT change only the host, which does the same in a short absence as in a long one.
local BACKGROUND_SECONDS = (os.getenv("TIDELOCK_SANITIZE") or "") == "" and not compat.IS_LUAJIT and 30 or 3
local SMALL = { width = 480, height = 500, scripts = { "spec/web/support/arena_probe.js" } }

describe("the arena's page", function()
  local folder, browser, range, alice, bob, sleeper
  local hosts = {}

  local function serve(game, policy, options)
    options = options or {}
    local arguments = {
      "serve",
      folder.path .. "/" .. game,
      "--policy=" .. folder.path .. "/" .. policy,
      "--listen=127.0.0.1:0",
      "--web=" .. (options.address or "127.0.0.1:0"),
      "--key=" .. folder.path .. "/host.key",
      "--seconds=300",
      options.bots and "--bots=" .. options.bots,
    }
    if not options.has_no_guests then table.insert(arguments, "--guests") end
    local host = command.start(arguments)
    hosts[#hosts + 1] = host
    host:read_line()
    host.address = (host:read_line() or ""):match("^web on http://(.+)/$") or error(host:finish("TERM").stderr)
    return host
  end

  local function join(host, name)
    local query = name:gsub("%W", function(byte) return ("%%%02X"):format(byte:byte()) end)
    local page = browser:open(("http://%s/?name=%s"):format(host.address, query), SMALL)
    page:await("document.querySelector('#scores .own') && probe.frames.at(-1).newest")
    return page
  end

  local function leave(page)
    page:call("goto", "about:blank")
    page:call("close")
  end

  local function send_at(rate)
    folder:write("live.lua", ("return { tiers = { { name = 'all', rate = %d } } }"):format(rate))
  end

  -- The frames that a page draws from now on, for this long and at least this many.
  local function film(page, seconds, count)
    page:eval("void (probe.frames = [])")
    local enough = "probe.frames.length >= %d && probe.frames.at(-1).now - probe.frames[0].now >= %f && probe.frames"
    return page:await(enough:format(count, seconds))
  end

  local function await_rest(page, name)
    page:await("probe.frames.at(-1).newest.velocity.every((speed) => speed === 0)")
    local still = "new Set(probe.frames.slice(-8).map(({ labels }) => labels.%s.x - labels.bob.x)).size === 1"
    page:await(still:format(name))
  end

  setup(function()
    folder = Folder.new()
    shell.output(("cp -r examples/arena/. spec/web/support/arena_*.lua '%s'"):format(folder.path))
    browser = Browser.launch()

    -- This page goes to the background first, so that the other specs run while it is there.
    sleeper = { page = join(serve("game.lua", "policy.lua", { bots = 6 }), "sleeper") }
    film(sleeper.page, 1, 10)
    sleeper.last_frame = sleeper.page:eval("probe.hold(), probe.frames.at(-1)")
    sleeper.wakes_at = socket.gettime() + BACKGROUND_SECONDS
    sleeper.heap, sleeper.memory = sleeper.page:heap(), sleeper.page:eval("probe.memory.buffer.byteLength")

    send_at(30)
    range = serve("arena_range.lua", "live.lua")
    alice, bob = join(range, "alice"), join(range, "bob")
    alice:await("probe.label('bob')")
    bob:await("probe.label('alice')")
  end)

  teardown(function()
    if browser then browser:close() end
    for _, host in ipairs(hosts) do
      host:finish("TERM")
    end
    folder:remove()
  end)

  it("draws a player where another page's keyboard takes them", function()
    local start = bob:eval("probe.label('alice')")
    local is_bright = "probe.brightPixels({ x: %f, y: %f }) > 100"
    alice:call("keyboard.down", "d")
    alice:await("probe.frames.at(-1).newest.position[0] > 2")
    alice:call("keyboard.up", "d")
    await_rest(alice, "alice")
    local metres = alice:eval("probe.frames.at(-1).newest.position")
    assert.equal(0, metres[2])

    -- In so small a window a metre is 19 pixels.
    local x = start.x + 19 * metres[1]
    bob:await(("Math.abs(probe.label('alice').x - %f) < 0.5"):format(x))
    assert.equal(start.y, bob:eval("probe.label('alice').y"))
    assert.is_true(bob:eval(is_bright:format(x, start.y)))
    assert.is_false(bob:eval(is_bright:format(2 * start.x - x, start.y)))
  end)

  it("aims and fires with the mouse", function()
    local target = alice:eval("probe.label('bob')")
    alice:call("mouse.move", target.x, target.y + 30)
    alice:call("mouse.down")
    bob:await("!document.querySelector('#fallen').hidden")
    alice:call("mouse.up")
    bob:await("document.querySelector('#kills').textContent === 'alice shot bob'")
    bob:await("document.querySelector('#score-rows tr').textContent === 'alice1'")

    -- Leaving the page is leaving the game, and joining anew puts him in the middle, where the other specs want him.
    bob:call("goto", "about:blank")
    alice:await("!probe.label('bob')")
    bob:call("goBack")
    bob:await("probe.label('bob')")
    alice:await("probe.label('bob')")
  end)

  it("measures the update rate that an edit of the policy sets", function()
    for _, rate in ipairs({ 5, 30 }) do
      send_at(rate)
      bob:await(("Math.abs(probe.figure('updates') / %d - 1) <= 0.25"):format(rate))
      assert.is_true(bob:eval("probe.figure('bytes')") > 0)
    end
    assert.equal(0, bob:eval("probe.page.client.stats().reconnections"))
  end)

  it("glides between updates only with interpolation, and marks the newest with a ghost", function()
    local function share_of_frames_with_motion()
      local frames, moves = film(bob, 1, 20), 0
      for at = 2, #frames do
        if frames[at].labels.pacer.x ~= frames[at - 1].labels.pacer.x then moves = moves + 1 end
      end
      return moves / (#frames - 1), moves / (frames[#frames].now - frames[1].now)
    end
    send_at(3)
    finally(function() send_at(30) end)
    bob:await("probe.figure('updates') <= 4")
    assert.is_true(share_of_frames_with_motion() > 0.8)
    bob:call("uncheck", "#interpolation")
    local _, jumps_a_second = share_of_frames_with_motion()
    assert.is_true(jumps_a_second > 0 and jumps_a_second < 5, jumps_a_second .. " jumps a second")
    bob:call("check", "#interpolation")

    local with_ghosts = film(bob, 0, 1)[1].strokes
    bob:call("uncheck", "#ghosts")
    -- Each of the three players loses a ring and the line to it.
    assert.equal(with_ghosts - 6, film(bob, 0, 1)[1].strokes)
  end)

  it("adds latency, which prediction hides with no correction", function()
    -- Whether the host had answered a key by the time that the page drew its effect.
    local function waits_for_host(key)
      await_rest(alice, "alice")
      local before = alice:eval("(probe.frames = probe.frames.slice(-1))[0]")
      local gap = before.labels.alice.x - before.labels.bob.x
      alice:call("keyboard.down", key)
      local moved = "probe.frames.find(({ labels }) => Math.abs(labels.alice.x - labels.bob.x - %f) > 0.1)"
      local frame = alice:await(moved:format(gap))
      alice:call("keyboard.up", key)
      alice:await(("probe.frames.at(-1).newest.position[0] !== %.2f"):format(before.newest.position[1]))
      return frame.newest.position[1] ~= before.newest.position[1]
    end
    finally(function() alice:call("fill", "#latency", "0") end)
    alice:await("probe.figure('round-trip') < 250")
    alice:call("fill", "#latency", "250")
    assert.equal("250 ms", alice:text("#latency-value"))
    alice:await("probe.figure('round-trip') > 450")

    local corrections = alice:eval("probe.page.client.stats().corrections")
    assert.is_false(waits_for_host("d"))
    await_rest(alice, "alice")
    assert.equal(corrections, alice:eval("probe.page.client.stats().corrections"))
    alice:call("uncheck", "#prediction")
    assert.is_true(waits_for_host("a"))
    alice:call("check", "#prediction")
  end)

  it("adds loss", function()
    finally(function() bob:call("fill", "#loss", "0") end)
    assert.equal(0, bob:eval("probe.figure('lost')"))
    bob:call("fill", "#loss", "40")
    bob:await("probe.figure('lost') > 20")
  end)

  it("has the rules of movement.lua, to the last bit", function()
    local cases, outcomes = tape.record(400)
    local replayed, seen = bob:eval(("probe.replay(%s)"):format(tape.literal(cases))), {}
    for at, outcome in ipairs(outcomes) do
      assert.same(outcome, replayed[at])
      for _, call in ipairs(outcome.calls) do
        local is_other = call[2] ~= cases[at].values[1].id
        seen[call[1] == "set_parent" and call[3] and (is_other and "crate rides" or "player rides") or call[1]] = true
      end
    end
    for _, what in ipairs({ "spawn", "send", "despawn", "player rides", "crate rides" }) do
      assert.is_true(seen[what], what)
    end
  end)

  describe("at a round trip of 300 ms", function()
    local host, page, corrections

    setup(function()
      alice:eval("probe.hold()")
      bob:eval("probe.hold()")
      host = serve("arena_yard.lua", "policy.lua")
    end)
    teardown(function()
      host:finish("TERM")
      alice:eval("probe.release()")
      bob:eval("probe.release()")
      alice:await("probe.frames.length")
      bob:await("probe.frames.length")
    end)
    before_each(function()
      page = join(host, "dora")
      page:call("fill", "#latency", "150")
      page:await("probe.figure('round-trip') > 280")
      film(page, 1, 10)
      corrections = page:eval("probe.page.client.stats().corrections")
    end)
    after_each(function() leave(page) end)

    local function walk(key, condition)
      page:call("keyboard.down", key)
      page:await(condition)
      page:call("keyboard.up", key)
      page:await("probe.frames.at(-1).newest.velocity.every((speed) => speed === 0)")
    end

    it("carries a player who walks onto the platform, until they walk off", function()
      walk("w", "probe.frames.at(-1).drawn.own.worldPosition[1] > 3")
      local frames = film(page, 0.5, 5)
      local first, last = frames[1], frames[#frames]
      -- How far the player is drawn along the platform's own x axis.
      local function along(frame)
        local at, yaw = frame.drawn.own.worldPosition, math.rad(frame.drawn.platform.worldYaw)
        return at[1] * math.cos(yaw) + (at[2] - 7) * math.sin(yaw)
      end
      assert.equal(first.drawn.platform.id, last.newest.parent)
      assert.same(first.newest.position, last.newest.position)
      assert.is_true((last.drawn.platform.worldYaw - first.drawn.platform.worldYaw) % 360 > 10)
      assert.near(last.newest.position[1], along(last), 0.05)
      walk("d", "!probe.frames.at(-1).newest.parent")
      assert.equal(corrections, page:eval("probe.page.client.stats().corrections"))
    end)

    it("draws a grenade before the host has it, and bursts it where it was aimed", function()
      local own = page:eval("scrollTo(0, 0), probe.label('dora')")
      page:call("mouse.move", own.x + 5 * 19, own.y + 30)
      page:call("keyboard.press", "g")
      local first = page:await("probe.frames.find(({ drawn }) => drawn.grenade)")
      assert.equal(0, first.newest.cooldown)
      page:await("!probe.frames.at(-1).drawn.grenade && probe.frames.at(-1).newest.cooldown")
      local last = page:eval("probe.frames.findLast(({ drawn }) => drawn.grenade)").drawn.grenade
      assert.equal(first.drawn.grenade.id, last.id)
      assert.near(5, last.position[1], 1)
      assert.equal(corrections, page:eval("probe.page.client.stats().corrections"))
    end)

    it("pushes the crate, and never sinks into it", function()
      walk("s", "probe.frames.at(-1).drawn.crate.position[1] < -5")
      for _, frame in ipairs(page:eval("probe.frames.filter(({ drawn }) => drawn.own)")) do
        assert.is_true(frame.drawn.own.position[2] - frame.drawn.crate.position[2] > 0.9 + 0.4 - 0.02)
      end
      assert.equal(corrections, page:eval("probe.page.client.stats().corrections"))
    end)
  end)

  it("keeps names and chat as text", function()
    local name, text = "<img src=x onerror=a=1>", [[</li><script>a=1</script><b>"bold" &amp; é]]
    local page = join(range, name)
    finally(function() leave(page) end)
    page:call("keyboard.press", "Enter")
    page:call("keyboard.down", "d")
    film(page, 0.2, 3)
    page:call("keyboard.up", "d")
    page:call("keyboard.insertText", text)
    page:call("keyboard.press", "Enter")
    for _, reader in ipairs({ page, bob }) do
      assert.equal(name .. " d" .. text, reader:await("document.querySelector('#chat-lines').textContent"))
      assert.truthy(reader:text("#scores"):find(name, 1, true))
      assert.is_true(reader:eval("!document.querySelector('main :is(img, script, b)') && !('a' in window)"))
      assert.same({}, reader:problems())
    end
    -- Typing is not walking.
    assert.same({ 0, 0, 0 }, page:eval("probe.frames.at(-1).newest.position"))
    assert.is_true(page:eval("document.documentElement.scrollWidth <= innerWidth"))
  end)

  it("says why it has lost the host, and plays again when the host is back", function()
    local host = serve("game.lua", "policy.lua")
    local page = join(host, "carol")
    finally(function() leave(page) end)
    assert.is_false(page:call("isVisible", "#notice"))
    host:finish("KILL")
    page:await("document.querySelector('#notice').innerText.match(/^Reconnecting\\s+The .+[(][A-Z_]+[)]$/)")
    host = serve("game.lua", "policy.lua", { address = host.address })
    page:await("document.body.dataset.connection === 'connected'")

    -- Chromium drops an unread goodbye when a send meets the closed socket, so none may be under way.
    page:eval("probe.mute()")
    host:finish("TERM")
    page:await("document.body.dataset.connection === 'disconnected'")
    page:eval("probe.unmute()")
    assert.is_true(page:call("isVisible", "#notice"))
    assert.equal("The host has shut down. (HOST_CLOSED)", page:text("#notice-reason"))

    serve("game.lua", "policy.lua", { address = host.address })
    page:call("click", "#rejoin")
    page:await("document.body.dataset.connection === 'connected' && probe.label('carol')")
    assert.is_false(page:call("isVisible", "#notice"))
  end)

  it("says why it cannot join a host that takes no guests", function()
    local host = serve("game.lua", "policy.lua", { has_no_guests = true })
    local page = browser:open(("http://%s/"):format(host.address), SMALL)
    finally(function() leave(page) end)
    page:await("document.body.dataset.connection === 'disconnected'")
    assert.matches("takes no guests: that needs serve --guests", page:text("#notice-reason"), 1, true)
    host:finish("TERM")
  end)

  it("is smooth within a second of leaving the background, with no fast-forward and bounded memory", function()
    local page, last = sleeper.page, sleeper.last_frame
    assert.same({ {}, {} }, { alice:problems(), bob:problems() })
    alice:eval("probe.hold()")
    bob:eval("probe.hold()")
    finally(function()
      alice:eval("probe.release()")
      bob:eval("probe.release()")
    end)
    socket.sleep(math.max(0, sleeper.wakes_at - socket.gettime()))
    assert.equal(last.now, page:eval("probe.frames.at(-1).now"))
    local grown = page:heap() - sleeper.heap + page:eval("probe.memory.buffer.byteLength") - sleeper.memory
    assert.is_true(grown < 1024 * 1024, grown .. " bytes more")

    page:eval("probe.release()")
    local frames = page:await("probe.frames.at(-1)?.now - probe.frames[0]?.now > 2 && probe.frames")
    local cuts, settled, later, advances = 0, nil, 0, 0
    for at, frame in ipairs(frames) do
      local before = frames[at - 1] or frame
      local passed, played = frame.now - before.now, frame.time - before.time
      assert.is_true(played >= 0)
      if played > 1.25 * passed + 0.05 then cuts = cuts + 1 end
      if frame.now - frames[1].now <= 1 then settled = frame end
      if frame ~= settled then
        later, advances = later + 1, advances + (played > 0 and 1 or 0)
      end
    end
    local final = frames[#frames]
    assert.is_true(cuts <= 1, cuts .. " frames ran ahead")
    assert.is_true(settled.time - last.time > 0.8 * (settled.now - last.now), "it is still in the past")
    assert.near(final.now - settled.now, final.time - settled.time, 0.3)
    assert.is_true(advances >= 0.9 * later)
    -- The shots of all that time would be hundreds of strokes more.
    assert.is_true(frames[1].strokes < last.strokes + 100)
    assert.is_true(page:eval("document.querySelector('#kills').childElementCount") <= 5)
    assert.same({ "connected", 0 }, { page:text("#connection"), page:eval("probe.page.client.stats().reconnections") })
    assert.same({}, page:problems())
  end)
end)
