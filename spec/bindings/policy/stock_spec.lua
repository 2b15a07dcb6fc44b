local Scene = require("spec.support.scene")
local Stage = require("spec.bindings.policy.support.stage")
local files = require("spec.support.files")
local spawn_at, settles_on, tier_of = Stage.spawn_at, Stage.settles_on, Stage.tier_of

local function play_quietly(source, body)
  Stage.play(source, function(scene, ...)
    body(scene, ...)
    assert.same({}, scene.log)
  end, 1)
end

local function play_stock(name, body) play_quietly(files.read("scripts/policies/" .. name .. ".lua"), body) end

describe("the stock policy", function()
  for name, tiers in pairs({
    default = { [19] = "near", [49] = "mid", [99] = "far", [101] = "" },
    mmo = { [99] = "near", [101] = "mid", [499] = "mid", [501] = "far", [1001] = "" },
    shooter = { [39] = "close", [5000] = "distant" },
    viewport = { [47] = "screen", [49] = "" },
    slow_link = { [19] = "near", [59] = "far", [61] = "" },
  }) do
    it(name .. " loads with no warning, and tiers by distance", function()
      play_stock(name, function(scene, host)
        for x, tier in pairs(tiers) do
          assert.equal(tier, tier_of(scene, spawn_at(host, "player", x)))
        end
      end)
    end)
  end

  -- Both Luas must give these, which change with the policy or the protocol.
  for name, expected in pairs({
    default = 360733682,
    mmo = 4246163543,
    shooter = 25251557,
    viewport = 1823949079,
    slow_link = 835330479,
  }) do
    it(name .. " gives the same packets under either Lua", function()
      play_stock(name, function(scene, host, _, avatar)
        local digest, ids = 0, {}
        local function tap(datagram)
          for at = 1, #datagram do
            digest = (digest * 257 + datagram:byte(at)) % 4294967291
          end
        end
        scene:connect({ avatar = avatar, tap = tap })
        for i = 1, 20 do
          ids[i] = spawn_at(host, "player", i * i * 2)
        end
        scene:run(3, function(time)
          for i, id in ipairs(ids) do
            host:set(id, { position = { i * i * 2, time * i, 0 }, yaw = time * 40, health = math.floor(time * i) })
          end
        end)
        assert.equal(expected, digest)
      end)
    end)
  end

  local STOCK = { "default", "mmo", "shooter", "viewport", "slow_link" }

  local function play_with(kinds, text, body) Scene.each_seed({ schema = kinds, policy = text, seeds = 1 }, body) end

  for _, name in ipairs(STOCK) do
    local source = files.read("scripts/policies/" .. name .. ".lua")

    it(name .. " loads with any schema that has a position", function()
      for _, kind in ipairs({
        { position = "position" },
        { at = { type = "position", dimensions = 2 }, facing = "angle", pose = "animation" },
        { at = "position", position = "string", angle = "bool", yaw = "string" },
      }) do
        play_with({ thing = kind }, source, function(scene) assert.same({}, scene.log) end)
      end
    end)

    it(name .. " animates what the game does not, and no other", function()
      play_with({ unit = { at = "position", pose = "animation" } }, source, function(scene, host)
        local ids = { host:spawn("unit", { pose = "swim" }), host:spawn("unit", { pose = "idle" }) }
        for index = 3, 6 do
          ids[index] = host:spawn("unit", {})
        end
        local client, x = scene:connect({ avatar = ids[1] }), 0
        local function poses_at(speed)
          scene:run(1.5, function()
            x = x + speed / 60
            for _, id in ipairs(ids) do
              host:set(id, { at = { x, 0, 0 } })
            end
          end)
          local poses = {}
          for index, id in ipairs(ids) do
            poses[index] = client:get(id).pose
          end
          return table.concat(poses, " ")
        end
        assert.equal("swim idle walk walk walk walk", poses_at(2))
        host:set(ids[3], { pose = "crouch" })
        host:set(ids[4], { pose = "walk" })
        host:play(ids[5], "fall")
        host:set(ids[6], host:get(ids[6]))
        host:play(ids[6], "hit")
        assert.equal("swim idle crouch walk fall run", poses_at(7))
        scene:reload(source)
        host:play(ids[5], "idle")
        host:despawn(ids[2])
        scene:run(1.5)
        ids[2] = host:spawn("unit", {})
        assert.equal("swim run crouch walk run run", poses_at(7))
        assert.same({}, scene.log)
      end)
    end)
  end

  it("default treats fields alike whatever they are called, and a field's name wins over its type's", function()
    local function updates(source, place, turn)
      local count
      play_with({ unit = { [place] = "position", [turn] = "angle" } }, source, function(scene, host)
        local id = host:spawn("unit", {})
        scene:connect({ avatar = host:spawn("unit", {}), loss = 0 })
        scene:run(3, function(time) host:set(id, { [place] = { math.sin(time), 0, 0 }, [turn] = 20 * time ^ 2 }) end)
        count = host:stats().tiers[1].updates
      end)
      return count
    end
    local default = files.read("scripts/policies/default.lua")
    local usual = updates(default, "position", "yaw")
    assert.equal(usual, updates(default, "at", "facing"))
    assert.is_true(updates(default:gsub("angle = 3", "angle = 3, facing = 0"), "at", "facing") > 2 * usual)
  end)

  it("mmo updates 60, 30 and 10 times a second", function()
    play_stock("mmo", function(scene, host)
      local ids = { spawn_at(host, "player", 50), spawn_at(host, "player", 300), spawn_at(host, "player", 700) }
      local function hurt()
        for _, id in ipairs(ids) do
          host:set(id, { health = math.random(1e6) })
        end
      end
      scene:run(1, hurt)
      local before = host:stats().tiers
      scene:run(4, hurt)
      for index, rate in pairs({ [2] = 60, [3] = 30, [4] = 10 }) do
        local updates = host:stats().tiers[index].updates - before[index].updates
        -- Lost updates are sent again.
        Scene.assert_between(0.95 * rate, 1.2 * rate, updates / 4, before[index].name)
      end
    end)
  end)

  it("shooter keeps players close to the present, and spectators smooth", function()
    play_stock("shooter", function(scene, _, client)
      local spectator = scene:connect({ role = "spectator" })
      scene:run(4)
      Scene.assert_between(0.01, 0.11, client:stats().delay, "a player's delay")
      Scene.assert_between(0.19, 0.5, spectator:stats().delay, "a spectator's delay")
    end)
  end)

  it("viewport shows a box, and a player's own units beyond it", function()
    play_stock("viewport", function(scene, host, client, avatar)
      local corner, own =
        host:spawn("player", { position = { 47, 30 } }), spawn_at(host, "player", 900, { owner = client.id })
      host:spawn("player", { position = { 0, 31 } })
      settles_on(scene, client, { avatar, corner, own })
    end)
  end)

  it("slow_link stays in its budget and converges over a round trip of 5 s", function()
    play_stock("slow_link", function(scene, host, _, avatar)
      local client, ids = scene:connect({ avatar = avatar, latency = 2.5 }), { avatar }
      for i = 2, 60 do
        ids[i] = spawn_at(host, "player", i - 30)
      end
      local function wander(time)
        for i = 2, 60 do
          host:set(ids[i], { position = { i - 30, 10 * math.sin(time + i), 0 } })
        end
      end
      scene:run(15, wander)
      local before = client:stats().wire_bytes
      scene:run(10, wander)
      Scene.assert_between(200, 2100, (client:stats().wire_bytes - before) / 10, "bytes a second")
      scene:run(25)
      scene:assert_mirrored(client, ids)
    end)
  end)
end)

describe("the policy manual", function()
  it("has samples that run with no warning", function()
    local count = 0
    for sample in files.read("docs/policy.md"):gmatch("```lua\n(.-)```") do
      count = count + 1
      play_quietly(
        sample,
        function(scene, host, client, avatar)
          settles_on(scene, client, { avatar, spawn_at(host, "player", 30), spawn_at(host, "boss", 300) })
        end
      )
    end
    assert.equal(5, count)
  end)
end)
