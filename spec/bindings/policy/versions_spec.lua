local Stage = require("spec.bindings.policy.support.stage")
local files = require("spec.support.files")
local spawn_at, settles_on, assert_contains = Stage.spawn_at, Stage.settles_on, Stage.assert_contains

local FRAGILE = [[local function rank(entity)
  return entity.health.rank
end
return { classify = function(entity)
  if entity.team == 3 and rank(entity) then return false end
end }]]

describe("a version that fails while running", function()
  it("is rolled back with a traceback, and reveals nothing that it failed on", function()
    Stage.play(Stage.STEALTH, function(scene, host, client, avatar)
      local friend = spawn_at(host, "player", 1)
      scene:reload(FRAGILE)
      settles_on(scene, client, { avatar, friend })
      assert.same({ 2, 0 }, { host:policy_version(), host:stats().rollbacks })
      spawn_at(host, "player", 5, { team = 3, stealthed = true })
      host:set(friend, { team = 3, health = 9 })
      settles_on(scene, client, { avatar, friend })
      assert.same({ spawn = 2, despawn = 0 }, Stage.count_events(client))
      assert.same({ 1, 1, 1 }, { host:policy_version(), host:stats().rollbacks, #scene.log })
      local message = host:stats().policy_error
      assert.matches("policy.lua:2: attempt to index .*a number value.*\n.*policy.lua:5", message)
      assert.equal("version 2 failed, so version 1 is back: " .. message, scene.log[1])
      scene:reload(Stage.STEALTH)
      assert.same({ 3 }, { host:policy_version(), host:stats().policy_error })
    end)
  end)

  it("goes back past an earlier one that fails too", function()
    Stage.play("return {}", function(scene, host, client, avatar)
      scene:reload(FRAGILE)
      scene:reload(FRAGILE)
      settles_on(scene, client, { avatar, spawn_at(host, "player", 5, { team = 3 }) })
      assert.same({ 1, 2 }, { host:policy_version(), host:stats().rollbacks })
    end)
  end)

  it("goes back to the good one however many bad ones were saved meanwhile", function()
    Stage.play("return {}", function(scene, host, client, avatar)
      local id = spawn_at(host, "player", 5, { team = 3 })
      for _ = 1, 8 do
        scene:reload(FRAGILE)
        scene:run(0.1)
      end
      settles_on(scene, client, { avatar, id })
      assert.same({ 1, 8 }, { host:policy_version(), host:stats().rollbacks })
    end, 1)
  end)

  it("with none to go back to hides what it cannot decide, and says so once", function()
    Stage.play(FRAGILE, function(scene, host, client, avatar)
      local id = spawn_at(host, "player", 5)
      settles_on(scene, client, { avatar, id })
      host:set(id, { team = 3 })
      settles_on(scene, client, { avatar })
      assert.same({ 1, 0, 1 }, { host:policy_version(), host:stats().rollbacks, #scene.log })
      assert_contains("version 1 failed with none to go back to", scene.log[1])
      scene:reload("return {}")
      settles_on(scene, client, { avatar, id })
    end)
  end)

  for source, message in pairs({
    ['classify = function() return "naer" end'] = 'classify: unknown tier "naer" (did you mean "near"?)',
    ["classify = function() return true end"] = "classify must return a tier's name, false or nil, not true",
    ["classify = function(entity) entity.team = 1 end"] = "a policy can read the world but not change it",
    ["throttle = function() return { bugdet = 1 } end"] = 'throttle: unknown key "bugdet" (did you mean "budget"?)',
  }) do
    it("includes " .. source, function()
      Stage.play("return {}", function(scene, host, client, avatar)
        scene:reload('return { tiers = { { name = "near" } },\n' .. source .. " }")
        settles_on(scene, client, { avatar })
        assert.equal(1, host:policy_version())
        assert_contains("policy.lua:2: " .. message, host:stats().policy_error)
      end, 1)
    end)
  end
end)

describe("reloading", function()
  it("refuses a save cut off at any byte", function()
    local whole = '-- Sight\nlocal r = 10\nreturn { view = { radius = r }, tiers = { { name = "all", rate = 30 } } }'
    Stage.play(whole, function(scene, host, client, avatar)
      spawn_at(host, "chest", 50)
      for length = 0, #whole - 1 do
        scene.folder:write("policy.lua", whole:sub(1, length))
        local version, message = host:reload()
        assert.is_nil(version)
        assert.matches("policy%.lua:%d: ", message)
        scene.sim:step()
      end
      settles_on(scene, client, { avatar })
      scene:reload(whole)
      assert.equal(2, host:policy_version())
    end, 1)
  end)

  it("does not delay hiding for clients whose views have yet to move to the new version", function()
    Stage.play(Stage.STEALTH, function(scene, host, _, avatar)
      local clients, spy = {}, nil
      for i = 1, 150 do
        spy = spawn_at(host, "player", i, { team = 2 })
      end
      for i = 1, 80 do
        clients[i] = scene:connect({ avatar = avatar, latency = 0, jitter = 0, loss = 0 })
      end
      scene:run(0.5)
      scene:reload(Stage.STEALTH)
      host:set(spy, { stealthed = true, health = 7 })
      scene:run(0.5, nil, function()
        for _, client in ipairs(clients) do
          if (client:get(spy) or {}).health == 7 then error("a hidden state arrived") end
        end
      end)
      assert.equal(150, #clients[80]:entities())
    end, 1)
  end)

  it("leaves what classify keeps out of view, though its tier moves in the list", function()
    local source = [[return { view = { radius = 50 }, tiers = { { name = "rest" }, %s { name = "kept", kind = "boss",
      keep = true } }, classify = function(entity) if entity.kind == "chest" then return "kept" end end }]]
    Stage.play(source:format(""), function(scene, host, client, avatar)
      local chest = spawn_at(host, "chest", 5)
      settles_on(scene, client, { avatar, chest })
      host:teleport(avatar, { 500, 0, 0 })
      settles_on(scene, client, { avatar, chest })
      scene:reload(source:format('{ name = "new" },'))
      settles_on(scene, client, { avatar, chest })
    end)
  end)

  local function resident_kilobytes()
    collectgarbage()
    return tonumber(files.read("/proc/self/status"):match("VmRSS:%s*(%d+)"))
  end

  it("a thousand times keeps memory flat, and respawns nothing", function()
    local source = [[return { view = { radius = %d }, tiers = { %s { name = "rest", rate = %d } },
      classify = function(entity, viewer)
        if entity.stealthed and entity.team ~= viewer.team then return false end
      end }]]
    local extras =
      { "", "{ within = 10, tolerance = { position = 0.1 } },", "{ when = { team = 1 } }, { within = 5 }," }
    Stage.play("return {}", function(scene, host, first, avatar)
      local ids, clients, warm = { avatar }, { first }, nil
      for i = 2, 20 do
        ids[i] = spawn_at(host, "player", i, { team = i % 2 })
        if i <= 4 then clients[i] = scene:connect({ avatar = ids[i] }) end
      end
      for reload = 1, 1000 do
        scene:reload(source:format(50 + reload % 7, extras[1 + reload % 3], 5 + reload % 50))
        for i, id in ipairs(ids) do
          host:set(id, { position = { i, 5 * math.sin(reload / 20 + i), 0 } })
        end
        scene.sim:step(1 + reload % 2)
        -- Collecting as it goes keeps this spec's own garbage out of the figure.
        if reload % 50 == 0 then collectgarbage() end
        if reload == 200 then warm = resident_kilobytes() end
      end
      local growth = resident_kilobytes() - warm
      -- The address sanitizer holds on to what is freed, and looks for leaks itself.
      if not (os.getenv("TIDELOCK_SANITIZE") or ""):find("address") then
        assert.is_true(growth < 512, ("grew by %d kB"):format(growth))
      end
      assert.equal(1001, host:policy_version())
      for _, client in ipairs(clients) do
        settles_on(scene, client, ids)
        assert.equal("connected", client:stats().connection)
        assert.same({ spawn = 20, despawn = 0 }, Stage.count_events(client))
      end
    end, 1)
  end)
end)
