local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local compat = require("spec.support.compat")
local shell = require("spec.support.shell")
local socket = require("socket")
local tl = require("tidelock")

-- LÖVE runs on LuaJIT, and cannot load a module that needs a sanitizer's runtime.
if not compat.IS_LUAJIT or (os.getenv("TIDELOCK_SANITIZE") or "") ~= "" then
  return pending("the LÖVE example (it needs LuaJIT, and no sanitizer)")
end

local PATIENCE_SECONDS = 30
-- A small window is quick to draw without a graphics card. The example shows 22 metres of its height.
local WIDTH, HEIGHT = 640, 440
local PIXELS_A_METRE = HEIGHT / 22
local GAME = [[package.path = "examples/arena/?.lua;" .. package.path
return dofile("spec/web/support/arena_yard.lua")]]

describe("the LÖVE client", function()
  local folder, processes, screen, display, key

  local function await(what, is_done)
    local deadline = socket.gettime() + PATIENCE_SECONDS
    while not is_done() do
      assert(socket.gettime() < deadline, "no sign of " .. what .. "\n" .. folder:read("stderr"))
      tl.run(0.03)
      socket.sleep(0.02)
    end
  end

  local function start(code)
    local job = shell.start(("echo $$; exec %s 2>>%s"):format(code, shell.quote(folder.path .. "/stderr")))
    local id = job:read_line()
    function job.stop()
      shell.run("kill " .. id .. " 2>/dev/null")
      job:finish()
    end
    return job
  end

  local function start_love(source, cpath, ...)
    local words = { "env", display, "SDL_VIDEODRIVER=x11", "LUA_CPATH=" .. cpath, "timeout", 120, "love", source, ... }
    for index, word in ipairs(words) do
      words[index] = shell.quote(word)
    end
    table.insert(processes, start(table.concat(words, " ")))
  end

  local function play(address)
    start_love("examples/love", shell.BUILD .. "/lua/?.so", "--connect", address, "--key", key, "--name", "ada")
  end

  local function xdotool(words) return shell.output(("%s timeout 30 xdotool %s"):format(display, words)) end

  local function await_error(text)
    await(text, function() return folder:read("stderr"):find(text, 1, true) end)
  end

  -- Whether the screen has something much brighter than the floor, so many metres east of the window's centre.
  local function is_lit(east)
    local image = folder:read("Xvfb_screen0")
    local function word(index) return (compat.binary.unpack(">I4", image, 4 * index + 1)) end
    local pixels, row_bytes = word(0) + 12 * word(19), word(12)
    local at = pixels + HEIGHT / 2 * row_bytes + 4 * math.floor(WIDTH / 2 + east * PIXELS_A_METRE + 0.5)
    return math.max(image:byte(at + 1, at + 3)) > 200
  end

  setup(function()
    folder = Folder.new()
    key = folder:write("key", tl.key())
    local options = "-displayfd 1 -nolisten tcp -noreset -screen 0 %dx%dx24 -fbdir %s"
    screen = start("timeout 300 Xvfb " .. options:format(WIDTH, HEIGHT, shell.quote(folder.path)))
    display = "DISPLAY=:" .. assert(screen:read_line(), "Xvfb did not start")
  end)

  teardown(function()
    screen.stop()
    folder:remove()
  end)

  before_each(function()
    processes = {}
    folder:write("stderr", "")
  end)

  after_each(function()
    for _, process in ipairs(processes) do
      process.stop()
    end
  end)

  it("is played by keyboard and mouse, and draws another player", function()
    local game, policy = folder:write("game.lua", GAME), "examples/arena/policy.lua"
    local host =
      command.start({ "serve", game, "--policy", policy, "--listen", "127.0.0.1:0", "--key", key, "--seconds", 120 })
    table.insert(processes, { stop = function() host:finish("TERM") end })
    local address = assert(host:read_line():match("^listening on (%S+)$"))
    local bob =
      assert(tl.connect({ token = tl.token({ key = folder:read("key"), address = address, identity = "bob" }) }))
    table.insert(processes, { stop = function() bob:close() end })
    local function player(name)
      for _, id in ipairs(bob:entities()) do
        if bob:get(id).name == name then return bob:get(id) end
      end
    end

    play(address)
    await("ada", function() return player("ada") and player("bob") end)
    xdotool(
      ("search --sync --name 'Tidelock arena' windowsize --sync %d %d windowmove --sync 0 0 windowfocus --sync"):format(
        WIDTH,
        HEIGHT
      )
    )
    await("a move", function()
      if player("ada").position[1] > 2 then return true end
      xdotool(("mousemove 0 %d keydown d sleep 0.3 keyup d"):format(HEIGHT / 2))
    end)

    xdotool("click 1")
    await("a hit", function() return player("bob").health < 100 end)

    xdotool("key g")
    await("a grenade's burst", function()
      for _, event in ipairs(bob:events()) do
        if event.name == "burst" then return event.fields.at[1] < player("ada").position[1] - 5 end
      end
    end)

    bob:send("chat", { text = "not UTF-8: \255" })
    xdotool("key Return h i Return")
    await("a remark", function()
      for _, event in ipairs(bob:events()) do
        if event.name == "chat" and event.fields.name == "ada" then return event.fields.text == "hi" end
      end
    end)

    local ada
    await("bob on the screen", function()
      ada = player("ada")
      return is_lit(-ada.position[1])
    end)
    assert.same({ 0, 180, false }, { ada.position[2], ada.yaw, is_lit(ada.position[1]) })
    bob:close()
    await("bob's leaving", function() return not is_lit(-ada.position[1]) and is_lit(0) end)
    host:finish("TERM")
    await_error("The host has shut down.")
  end)

  it("says when no host answers", function()
    local silent = assert(socket.udp4())
    finally(function() silent:close() end)
    assert(silent:setsockname("127.0.0.1", 0))
    play("127.0.0.1:" .. select(2, silent:getsockname()))
    await_error("No host with this key answers.")
  end)

  it("says when the module is missing", function()
    shell.output(
      ("mkdir -p %s/a/b && cp -r examples/love examples/arena %s/a/b"):format(
        shell.quote(folder.path),
        shell.quote(folder.path)
      )
    )
    start_love(folder.path .. "/a/b/love", folder.path .. "/?.so", "--key", folder.path .. "/none")
    await_error("-DTIDELOCK_LUA=luajit")
  end)
end)
