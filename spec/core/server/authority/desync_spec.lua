local Scene = require("spec.support.scene")

describe("a client whose state has gone wrong", function()
  for name, policy in pairs({ exact = Scene.policy(60, false), tolerant = Scene.policy(30, true) }) do
    it(("finds out by the checksum and recovers, in a tier that is %s"):format(name), function()
      local desyncs = 0
      Scene.each_seed({ policy = policy, seeds = 6, corrupts = true }, function(scene, host)
        local ids, flips = {}, 0
        for i = 1, 40 do
          ids[i] = host:spawn("unit", { position = { i, 0, 0 } })
        end
        local client = scene:connect({
          tap = function(bytes)
            if flips == 0 or #bytes < 40 then return end
            flips = flips - 1
            local at = math.random(24, #bytes)
            return bytes:sub(1, at - 1) .. string.char((bytes:byte(at) + 1) % 256) .. bytes:sub(at + 1)
          end,
        })
        local function move(time)
          for i, id in ipairs(ids) do
            host:set(id, { position = { i + math.sin(time * 3 + i), time, 0 }, health = math.floor(time * 9) * i })
          end
        end
        scene:run(3, move)
        assert.same({ 0, 0 }, { client:stats().desyncs, host:stats().snapshots })
        flips = 30
        scene:run(2.5, move)
        -- If only large packets went on being lost, the host would take the link for a narrow one.
        flips = 0
        scene:run(3.5, move)
        scene:run(3)
        scene:assert_mirrored(client, ids)
        desyncs = desyncs + client:stats().desyncs
        Scene.assert_between(0, 4, host:stats().snapshots, "the snapshots")
      end)
      assert.is_true(desyncs >= 6)
    end)
  end
end)

describe("a value that is too large for a keyframe", function()
  local schema = { page = { position = "position", text = "string", notes = "string" } }
  local FILLER = ("filler"):rep(200)

  -- A message's head ends anywhere in a byte, so this finds the filler by its period.
  local function find_filler(bytes)
    for at = 20, #bytes - 40 do
      if bytes:sub(at, at + 17) == bytes:sub(at + 6, at + 23) then return at + 12 end
    end
  end

  local function spawn_pages(host, count)
    local ids = {}
    for i = 1, count do
      ids[i] = host:spawn("page", { text = FILLER .. i })
    end
    return ids
  end

  for _, link in ipairs({ "lan", "mobile", "tor" }) do
    for _, changes in ipairs({ false, true }) do
      local name = "is repaired on %s if it arrives wrong, and then %s"
      it(name:format(link, changes and "changes on every tick" or "never changes"), function()
        Scene.each_seed({ schema = schema, tick_rate = 20, corrupts = true }, function(scene, host, sim)
          local ids, flips = spawn_pages(host, 40), 0
          local function tap(bytes)
            local at = flips > 0 and find_filler(bytes)
            if not at then return end
            flips = flips - 1
            return bytes:sub(1, at - 1) .. string.char((bytes:byte(at) + 1) % 256) .. bytes:sub(at + 1)
          end
          local client, victim = sim:connect({ link = link, tap = tap }), ids[math.random(#ids)]
          scene:run(10)
          -- Without loss, so that the damaged datagram arrives.
          sim:link(client, { loss = 0 })
          flips = 1
          host:set(victim, { notes = FILLER })
          scene:run(1.5)
          sim:link(client, { link = link })
          assert.equal(0, flips)
          scene:run(20, changes and function(time) host:set(victim, { notes = FILLER .. time }) end)
          assert.equal(FILLER, client:get(victim).notes:sub(1, #FILLER))
          scene:run(5)
          scene:assert_mirrored(client, ids)
          Scene.assert_between(1, 2, host:stats().snapshots, "the snapshots")
        end)
      end)
    end

    it("raises no alarm on " .. link .. " while it grows, shrinks, comes and goes", function()
      local policy = Scene.policy(20, false, "{ radius = 50 }")
      Scene.each_seed({ schema = schema, tick_rate = 20, policy = policy }, function(scene, host, sim)
        local ids = spawn_pages(host, 12)
        local client = sim:connect({ link = link, avatar = host:spawn("page", {}) })
        scene:run(40, function()
          local at = math.random(#ids)
          local text = math.random(5) == 1 and "short" or FILLER:rep(math.random(4)) .. math.random(99)
          host:set(ids[at], { [math.random(2) == 1 and "text" or "notes"] = text })
          if math.random(20) == 1 then host:set(ids[at], { position = { math.random(70), 0, 0 } }) end
          if math.random(40) > 1 then return end
          host:despawn(ids[at])
          ids[at] = host:spawn("page", { id = ids[at], text = text })
        end)
        assert.equal(0, client:stats().desyncs)
      end)
    end)
  end

  it("raises no alarm when a client resumes with some of it in flight", function()
    Scene.each_seed({ schema = schema }, function(scene, host, sim)
      local ids = spawn_pages(host, 4)
      local client = scene:connect({ latency = 0.15 })
      for _ = 1, 20 do
        scene:run(
          1 + math.random(),
          function() host:set(ids[math.random(#ids)], { text = FILLER .. math.random(99) }) end
        )
        sim:drop(client, 0.5)
      end
      scene:run(3)
      assert.is_true(client:stats().resumptions >= 15)
      assert.equal(0, client:stats().desyncs)
    end)
  end)
end)
