local Folder = require("spec.support.folder")
local Scene = require("spec.support.scene")
local command = require("spec.support.command")
local json = require("dkjson")

describe("the log", function()
  it("tells a Lua callback the level", function()
    local levels = {}
    local scene = Scene.new({
      policy = 'return { classify = function() error("no") end }',
      host = { log = function(_, line, level) levels[level] = line end },
    })
    finally(function() scene:close() end)
    scene:connect({ avatar = scene.host:spawn("unit", {}) })
    scene.host:spawn("unit", {})
    scene:run(0.5)
    assert.matches("version 1 failed", levels.error)
  end)

  describe("of serve", function()
    local folder, host
    before_each(function() folder = Folder.new() end)
    after_each(function()
      if host then host:finish("TERM") end
      folder:remove()
    end)

    local function arguments(...)
      local policy = folder:write("policy.lua", Scene.policy(30))
      local key = folder.path .. "/key"
      return { "serve", "--policy", policy, "--listen=127.0.0.1:0", "--key", key, "--seconds=60", ... }
    end

    it("can be one JSON object a line, whatever the bytes in it", function()
      host = command.start(arguments("--log-format=json", "--inspect"))
      assert.matches("^listening on ", host:read_line())
      assert.matches("^inspector on http://127.0.0.1:%d+/%?token=%x+$", host:read_line())
      folder:write("policy.lua", [[error("\"a\" \xFF")]])
      host:await('"error"')
      host:await('"status"')
      local found = {}
      for line in host:finish("TERM").stderr:gmatch("(.-)\n") do
        local entry = assert(json.decode(line))
        assert.matches("^%d+%-%d+%-%d+T[%d:]+Z$", entry.time)
        found[entry.status and "status" or entry.level] = entry
      end
      assert.matches('"a" \u{FFFD}', found.error.message, 1, true)
      local status = found.status.status
      assert.same({ "info", 1, 0, "all" }, { found.status.level, status.policy, status.clients, status.tiers[1].name })
    end)

    it("leaves out what is below its level", function()
      host = command.start(arguments("--log-level=error"))
      host:read_line()
      folder:write("policy.lua", "return 1 +")
      host:await("stays")
      assert.matches("^tidelock: [^\n]*policy.lua:1:[^\n]*\n$", host:finish("TERM").stderr)
    end)

    it("names the levels and formats that there are", function()
      assert.matches('info, warning or error, not "loud"', command.refusal(arguments("--log-level=loud")))
      assert.matches('text or json, not "xml"', command.refusal(arguments("--log-format=xml")))
    end)
  end)
end)
