local Scene = require("spec.support.scene")
local between = Scene.assert_between

describe("a host with nothing urgent", function()
  -- Calls body(scene, id, run). run(change) gives the number of packets on each tick of 4 s.
  local function among_gliders(options, body)
    options.policy, options.seeds = options.policy or Scene.policy(options.tick_rate, true), 3
    Scene.each_seed(options, function(scene, host)
      local gliders, packets = {}, 0
      for i = 1, 240 do
        gliders[host:spawn("unit", {})] = i
      end
      local id = host:spawn("unit", {})
      scene:connect({ loss = 0, tap = function() packets = packets + 1 end })
      local function run(change)
        local counts = {}
        scene:run(4, function(time)
          for glider, i in pairs(gliders) do
            host:set(glider, { position = { 3 * math.cos(time / 2 + i), 3 * math.sin(time / 2 + i), 0 } })
          end
          if change then change() end
          packets = 0
        end, function() counts[#counts + 1] = packets end)
        return table.concat(counts)
      end
      run()
      body(scene, id, run)
    end)
  end

  it("sends on about every second tick, and never skips two", function()
    among_gliders({ tick_rate = 60 }, function(_, _, run)
      local counts = run()
      between(0.4, 0.5, select(2, counts:gsub("0", "")) / #counts, "the share of ticks with no packet")
      assert.is_nil(counts:find("00"), counts)
    end)
  end)

  it("does not hold a discrete change in the fastest tier", function()
    among_gliders({ tick_rate = 60 }, function(scene, id, run)
      local changes = {}
      local counts = run(function()
        changes[#changes + 1] = math.random(3) == 1
        if changes[#changes] then scene.host:set(id, { health = #changes }) end
      end)
      assert.matches("0", counts)
      for tick, has_changed in ipairs(changes) do
        assert.is_false(has_changed and counts:sub(tick, tick) == "0", "tick " .. tick)
      end
    end)
  end)
end)

describe("a packet that names its slots by an earlier one's", function()
  -- Reads as far as docs/protocol.md's head of a records body, in a packet with a short head.
  local function starts_from_a_set(bytes)
    local at = 14
    local function take(width)
      local value = 0
      for bit = 0, width - 1 do
        value = value + math.floor(bytes:byte(math.floor(at / 8) + 1) / 2 ^ (at % 8)) % 2 * 2 ^ bit
        at = at + 1
      end
      return value
    end
    local function number(order)
      local zeroes = 0
      while take(1) == 0 do
        zeroes = zeroes + 1
      end
      return zeroes == 0 and take(order) or 2 ^ (zeroes + order - 1) + take(zeroes + order - 1)
    end
    return take(1) == 1 and take(8) and number(3) and number(1) == 5
  end

  it("is read right under loss and reordering, while the slots change", function()
    Scene.each_seed({ policy = Scene.policy(60, false) }, function(scene, host)
      local ids, moves, named = {}, {}, 0
      for i = 1, 120 do
        ids[i], moves[i] = host:spawn("unit", {}), i % 2 == 0
      end
      local client = scene:connect({
        loss = 0.05,
        tap = function(bytes) named = named + (starts_from_a_set(bytes) and 1 or 0) end,
      })
      scene:run(5, function(time)
        local changed = math.random(4 * #ids)
        if changed <= #ids then
          host:despawn(ids[changed])
          ids[changed], moves[changed] = host:spawn("unit", {}), not moves[changed]
        end
        for i, id in ipairs(ids) do
          if moves[i] then host:set(id, { position = { i, 5 * time, 0 } }) end
        end
      end)
      scene:run(2)
      between(100, 300, named, "the number of such packets")
      scene:assert_mirrored(client, ids)
      assert.equal(0, client:stats().desyncs)
    end)
  end)
end)
