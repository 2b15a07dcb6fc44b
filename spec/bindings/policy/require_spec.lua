local Folder = require("spec.support.folder")
local Scene = require("spec.support.scene")
local run = require("spec.support.shell").output
local tl = require("tidelock")

describe("a policy's files", function()
  local scene, folder, outside

  before_each(function()
    scene, outside = Scene.new({ policy = "return {}" }), Folder.new()
    folder = scene.folder
  end)

  after_each(function()
    scene:close()
    outside:remove()
  end)

  local function shell(command) run(("cd '%s' && %s"):format(folder.path, command)) end

  local function assert_refused(words, source)
    folder:write("policy.lua", source)
    local version, message = scene.host:reload()
    assert.is_nil(version)
    assert.matches(words, message, 1, true)
    return message
  end

  describe("when required", function()
    it("come from subfolders, with a byte-order mark and CRLF, and take effect", function()
      shell("mkdir shared")
      folder:write("shared/view.lua", "\xEF\xBB\xBF-- Close.\r\nreturn { radius = 10 }\r\n")
      local avatar = scene.host:spawn("unit", { position = { 0, 0, 0 } })
      scene.host:spawn("unit", { position = { 50, 0, 0 } })
      scene:reload('return { view = require("shared.view") }')
      local client = scene:connect({ avatar = avatar })
      scene:run(1)
      assert.same({ avatar }, client:entities())
    end)

    it("run once a version", function()
      folder:write("a.lua", "Runs = Runs + 1")
      folder:write("b.lua", "return false")
      local source = 'Runs = 0 assert(require("a") and require("a") and Runs == 1)'
        .. ' assert(not require("b") and not require("b"))'
      scene:reload(source .. " return {}")
      scene:reload(source .. " return {}")
    end)

    it("may not form a cycle", function()
      folder:write("a.lua", 'require("b")')
      folder:write("b.lua", '\nrequire("a")')
      assert_refused('b.lua:2: cannot require "a": it has not finished loading', 'require("a")')
      assert_refused("it has not finished loading", 'require("policy")')
    end)

    it("are named in full in their errors", function()
      local name = ("long"):rep(20)
      local path = folder:write(name .. ".lua", "\nreturn = 1")
      assert.equal(path .. ":2: unexpected symbol near '='", assert_refused(path, ("require(%q)"):format(name)))
      assert_refused('policy.lua:1: cannot require "gone": ' .. folder.path .. "/gone.lua: No such", 'require("gone")')
    end)

    it("stay within the folder", function()
      outside:write("a.lua", "return {}")
      for _, name in ipairs({ "../a", outside.path .. "/a", "..a", ".a", "a.", "a\0", "a\\b", "" }) do
        assert_refused("require takes a name", ("return require(%q)"):format(name))
      end
      shell(("ln -s '%s/a.lua' file.lua && ln -s '%s' folder"):format(outside.path, outside.path))
      assert_refused("leads out of the policy's folder", 'return require("file")')
      assert_refused("leads out of the policy's folder", 'return require("folder.a")')
      assert_refused("No such", 'return require("policy.compile")')
      folder:write("real.lua", "return {}")
      shell("ln -s real.lua alias.lua")
      scene:reload('return require("alias")')
    end)

    it("are regular files of text", function()
      shell("mkfifo pipe.lua && mkdir folder.lua")
      folder:write("compiled.lua", string.dump(function() end))
      assert_refused("not a regular file", 'require("pipe")')
      assert_refused("Is a directory", 'require("folder")')
      assert_refused("compiled.lua:1: a policy must be text", 'require("compiled")')
    end)
  end)

  describe("when saved", function()
    local function assert_reloads_once(command)
      local version = scene.host:policy_version()
      shell(command)
      for _ = 1, 500 do
        if scene.host:policy_version() > version then break end
        tl.run(0.01)
      end
      tl.run(0.06)
      assert.equal(version + 1, scene.host:policy_version())
    end

    before_each(function()
      scene.host:close()
      scene.host =
        assert(tl.host({ schema = Scene.SCHEMA, policy = folder.path .. "/policy.lua", log = function() end }))
      assert(scene.host:listen({ address = "127.0.0.1:0", key = ("k"):rep(32) }))
    end)

    it("reload it once, however the editor writes", function()
      assert_reloads_once("printf 'return' > policy.lua && printf ' {}' >> policy.lua")
      assert_reloads_once("echo 'return {}' > new && mv new policy.lua")
      assert_reloads_once("rm policy.lua && echo 'return {}' > policy.lua")
    end)

    it("reload it when a required file appears in a new folder, or changes", function()
      assert_refused("No such", 'return require("a.b.c")')
      assert_reloads_once("mkdir -p a/b && echo 'return {}' > a/b/c.lua")
      assert_reloads_once("echo >> a/b/c.lua")
      assert_reloads_once("cp -r a new && mv a old && mv new a")
      assert_reloads_once("echo >> a/b/c.lua")
    end)

    it("reload it through a symlink, wherever that points by then", function()
      for _, name in ipairs({ "a.lua", "b.lua" }) do
        local target = outside:write(name, "return {}")
        assert_reloads_once(("ln -sf '%s' policy.lua"):format(target))
        assert_reloads_once(("echo >> '%s'"):format(target))
      end
    end)
  end)
end)
