local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local shell = require("spec.support.shell")
local tl = require("tidelock")

local function with_radius(radius) return ("return { view = { radius = %d } }\n"):format(radius) end

describe("saving the policy of a live host", function()
  local folder, path, net, host, client, lines, far

  local function await_line(save)
    local count = #lines
    save()
    net:await("a line in the log", function() return #lines > count end)
    return lines[#lines]
  end

  local function save_by_rename(text) assert(os.rename(folder:write("policy.lua.new", text), path)) end

  local function expect_far(is_seen)
    net:await("the view to change", function() return (client:get(far) ~= nil) == is_seen end)
    assert.same({ "connected", 1, 0 }, { client:stats().connection, #net.joined, #net.left })
  end

  before_each(function()
    folder, net, lines = Folder.new(), Loopback.new(), {}
    path = folder:write("policy.lua", with_radius(10))
    host = net:serve({ policy = path, log = function(_, line) lines[#lines + 1] = line end })
    client = net:join()
    far = host:spawn("player", { position = { 50, 0, 0 } })
    net:await("the avatar", function() return client:get(1) end)
    assert.same({ 1 }, client:entities())
  end)
  after_each(function()
    net:close()
    folder:remove()
  end)

  it("in place swaps it with nobody disconnected", function()
    folder:write("policy.lua", with_radius(100))
    expect_far(true)
    assert.equal(path .. ": reloaded as version 2", lines[#lines])
    assert.equal(2, host:policy_version())
  end)

  it("by rename swaps it, time after time", function()
    for version, radius in ipairs({ 100, 10, 100 }) do
      save_by_rename(with_radius(radius))
      expect_far(radius == 100)
      assert.equal(version + 1, host:policy_version())
    end
  end)

  it("with a mistake keeps the old one, and logs file, line and cause", function()
    local syntax = await_line(function() save_by_rename("return {\n  view = { radius = = 100 },\n}\n") end)
    assert.matches("policy.lua:2: unexpected symbol near '='", syntax, 1, true)
    local meaning = await_line(function() save_by_rename("return {\n\n  view = { radius = -1 },\n}\n") end)
    assert.matches("policy%.lua:3: .*radius.*%(version 1 stays%)$", meaning)
    net:pass_ticks(8)
    assert.same({ 1, { 1 } }, { host:policy_version(), client:entities() })
    save_by_rename(with_radius(100))
    expect_far(true)
  end)

  it("after deleting it still works", function()
    assert.matches("version 1 stays", await_line(function() assert(os.remove(path)) end))
    folder:write("policy.lua", with_radius(100))
    expect_far(true)
  end)

  it("through a hard link in another folder swaps it", function()
    shell.output(("cd '%s'; mkdir outside; ln policy.lua outside/link.lua"):format(folder.path))
    net:pass_ticks(8)
    folder:write("outside/link.lua", with_radius(100))
    expect_far(true)
  end)

  it("is not mistaken for saving its neighbour", function()
    folder:write("other.lua", with_radius(100))
    net:pass_ticks(6)
    assert.same({}, lines)
  end)
end)

describe("a file that is saved just after the policy that first requires it", function()
  it("is loaded, though it came while that was being read", function()
    local folder = Folder.new()
    local path = folder:write("policy.lua", with_radius(10))
    local host = assert(
      tl.host({ schema = { dot = { position = "position" } }, policy = path, tick_rate = 4, log = function() end })
    )
    finally(function()
      host:close()
      folder:remove()
    end)
    tl.run(0.02)
    folder:write("policy.lua", 'return require("part")')
    tl.run(0.1) -- The attempt has failed by now, which the host learns on its next tick.
    folder:write("part.lua", with_radius(100))
    local deadline = os.time() + 20
    while host:policy_version() == 1 do
      assert(os.time() < deadline, "it never reloaded")
      tl.run(0.02)
    end
  end)
end)

describe("a policy that is deployed", function()
  -- Changes the policy and then the file that it requires, each time waiting for a host and a peer to reload.
  local WATCHER = [[
    local tl, saves = require("tidelock"), { ... }
    local path = table.remove(saves, 1) .. "/policy.lua"
    local host = assert(tl.host({ schema = { dot = { position = "position" } }, policy = path, log = function() end }))
    local secret, others = tl.key_pair(), { bo = { key = select(2, tl.key_pair()) } }
    local peer = assert(tl.peer({ name = "ada", secret = secret, peers = others, policy = path }))
    local function tier() return host:stats().tiers[1].name end
    for _, save in ipairs(saves) do
      local before, deadline, has_peer_reloaded = tier(), os.time() + 20, false
      os.execute(save)
      while not (has_peer_reloaded and tier() ~= before) do
        assert(os.time() < deadline, "no reload after " .. save)
        tl.run(0.02)
        for _, event in ipairs(peer:events()) do
          has_peer_reloaded = has_peer_reloaded or event.code == "RELOADED"
        end
      end
      io.write(tier(), " ")
    end]]
  local folder

  local function can(code) return shell.succeeds("unshare -rm sh -c " .. shell.quote(code) .. " 2>/dev/null") end

  local function watch(prefix, setup, first, second)
    local line = ("set -e; (cd %s; %s); exec %s %s %s/app %s %s"):format(
      folder.path,
      setup,
      shell.LUA,
      folder:write("watcher.lua", "package.cpath = '" .. shell.BUILD .. "/lua/?.so'\n" .. WATCHER),
      folder.path,
      shell.quote(("cd %s; %s"):format(folder.path, first)),
      shell.quote(("cd %s; %s"):format(folder.path, second))
    )
    assert.equal("b1 b2 ", shell.output(prefix .. " sh -c " .. shell.quote(line)))
  end

  before_each(function()
    folder = Folder.new()
    shell.output(("cd %s; mkdir app source"):format(folder.path))
    folder:write("source/policy.lua", 'return { tiers = { { name = "a" .. require("part") } } }')
    folder:write("source/part.lua", "return 1")
  end)
  after_each(function() folder:remove() end)

  local IN_PLACE = { [[text=$(sed 's/"a"/"b"/' source/policy.lua); echo "$text" >source/policy.lua]] }
  IN_PLACE[2] = "echo return 2 >source/part.lua"

  local with_mounts = can("mount -t tmpfs none /tmp") and it or pending
  with_mounts("as single files that are bind-mounted reloads", function()
    local setup = "for f in policy.lua part.lua; do touch app/$f; mount --bind source/$f app/$f; done"
    watch("unshare -rm", setup, IN_PLACE[1], IN_PLACE[2])
  end)

  -- These limits belong to the new user namespace.
  for _, limit in ipairs({ "watches", "instances" }) do
    local forbid = "echo 0 >/proc/sys/user/max_inotify_" .. limit
    local with_limit = can(forbid) and it or pending
    with_limit(
      "with no inotify " .. limit .. " left reloads",
      function() watch("unshare -rm", forbid .. "; rmdir app; ln -s source app", IN_PLACE[1], IN_PLACE[2]) end
    )
  end

  it("as a Kubernetes ConfigMap reloads", function()
    local swap = "; cp -r source app/..%d; ln -s ..%d app/..new; mv -T app/..new app/..data; rm -rf app/..%d"
    local function publish(version) return swap:format(version, version, version - 1) end
    local setup = "ln -s ..data/policy.lua ..data/part.lua app" .. publish(1)
    watch("", setup, IN_PLACE[1] .. publish(2), IN_PLACE[2] .. publish(3))
  end)
end)
