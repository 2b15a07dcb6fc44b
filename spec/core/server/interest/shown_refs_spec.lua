local Scene = require("spec.support.scene")

local SCHEMA = {
  unit = {
    position = "position",
    health = "int",
    hidden = "bool",
    target = "ref",
    list = { type = "list", of = "ref" },
    map = { type = "map", of = "ref" },
  },
}
local NEAR, FAR = { 5, 0, 0 }, { 500, 0, 0 }
local LARGE = 600

-- `tier` is the source of the only tier's settings.
local function options(tier, seeds)
  local policy = [[return { view = { radius = 100 }, tiers = { { name = "all", %s } },
    classify = function(entity) if entity.hidden then return false end end }]]
  return { schema = SCHEMA, policy = policy:format(tier or "rate = 60"), seeds = seeds or 2 }
end

-- A client at the origin, and every datagram that it is sent, lost or not.
local function join(scene, link)
  local packets = {}
  local settings = { avatar = scene.host:spawn("unit"), tap = function(bytes) packets[#packets + 1] = bytes end }
  for key, value in pairs(link or {}) do
    settings[key] = value
  end
  return scene:connect(settings), packets
end

local function repeated(value, count)
  local list = {}
  for i = 1, count do
    list[i] = value
  end
  return list
end

-- Each place that a ref can be in: the fields that put an id there, and what a state has there.
local PLACES = {
  { name = "a field", put = function(id) return { target = id } end, read = function(state) return state.target end },
  { name = "a list", put = function(id) return { list = { id } } end, read = function(state) return state.list[1] end },
  {
    name = "a map",
    put = function(id) return { map = { key = id } } end,
    read = function(state) return state.map.key end,
  },
  {
    name = "a list too large for a keyframe",
    put = function(id) return { list = repeated(id, LARGE) } end,
    read = function(state) return state.list[LARGE] end,
  },
}

-- Lowest first, as on the wire.
local function bits(number, width)
  local digits = {}
  for i = 1, width do
    digits[i], number = number % 2 == 1 and "1" or "0", math.floor(number / 2)
  end
  return table.concat(digits)
end

-- Looks at every bit offset for a host's id, as a field has it and as a collection's varint does.
local function mentions(packets, id)
  local stream = table.concat(packets):gsub(".", function(byte) return bits(byte:byte(), 8) end)
  local varint = bits(2 * id, 28):gsub(".......", "%01")
  return (stream:find(bits(id, 31), 1, true) or stream:find(varint, 1, true)) ~= nil
end

-- Plays each seed twice. play(scene, is_varied) returns packets, which the variation must not change.
local function assert_same_packets(settings, play)
  local plain = {}
  Scene.each_seed(settings, function(scene) plain[scene.seed] = play(scene, false) end)
  Scene.each_seed(settings, function(scene)
    local expected, packets = plain[scene.seed], play(scene, true)
    assert.is_true(#expected > 10)
    for i = 1, math.max(#expected, #packets) do
      if expected[i] ~= packets[i] then error(("packet %d of %d differs"):format(i, #expected)) end
    end
  end)
end

for _, place in ipairs(PLACES) do
  describe("a ref in " .. place.name, function()
    local function assert_reads(expected, client, holder)
      assert.equal(expected, place.read(client:get(holder)) or nil)
      assert.equal(expected, place.read(client:sample(holder)) or nil)
    end

    it("keeps a hidden target's id out of the packets", function()
      Scene.each_seed(options(), function(scene, host)
        local client, packets = join(scene)
        local far, hidden = host:spawn("unit", { position = FAR }), host:spawn("unit", { hidden = true })
        local holder = host:spawn("unit", place.put(far))
        scene:run(1)
        assert_reads(nil, client, holder)
        host:set(holder, place.put(hidden))
        scene:run(1)
        assert_reads(nil, client, holder)
        assert.is_false(mentions(packets, far))
        assert.is_false(mentions(packets, hidden))

        -- The search does find a visible target in this place, long after the target's own entry.
        local near = host:spawn("unit")
        scene:run(1)
        local before = #packets
        host:set(holder, place.put(near))
        scene:run(1)
        assert.is_true(mentions(table.move(packets, before + 1, #packets, 1, {}), near))
      end)
    end)

    for name, vary in pairs({
      ["it moves between hidden targets"] = function(host, holder, _, other) host:set(holder, place.put(other)) end,
      ["its hidden target despawns"] = function(host, _, target) host:despawn(target) end,
    }) do
      it("changes no byte when " .. name, function()
        for _, tier in ipairs({ "rate = 60", "rate = 5, tolerance = { position = 0.1 }" }) do
          assert_same_packets(options(tier), function(scene, is_varied)
            local host, _, packets = scene.host, join(scene)
            local target, other = host:spawn("unit", { position = FAR }), host:spawn("unit", { hidden = true })
            local still, moving = host:spawn("unit", place.put(target)), host:spawn("unit", place.put(target))
            local function walk(time) host:set(moving, { position = { math.sin(3 * time), time, 0 } }) end
            scene:run(1.05, walk)
            if is_varied then vary(host, still, target, other) end
            if is_varied and host:get(target) then vary(host, moving, target, other) end
            scene:run(1, walk)
            scene:run(2)
            return packets
          end)
        end
      end)
    end

    it("reads as the id while its target is in view, and as nil otherwise", function()
      Scene.each_seed(options("rate = 5"), function(scene, host)
        local client = join(scene)
        local target = host:spawn("unit", { position = FAR })
        local holder = host:spawn("unit", place.put(target))
        for _, change in ipairs({
          { {}, nil },
          { { position = NEAR }, target },
          { { position = FAR }, nil },
          { { position = NEAR }, target },
          { { hidden = true }, nil },
          { { hidden = false }, target },
        }) do
          host:set(target, change[1])
          scene:run(1.5)
          assert_reads(change[2], client, holder)
        end
      end)
    end)

    it("does not take a chosen id to mean the next entity that has it", function()
      for _, gap in ipairs({ 0, 1, 60 }) do
        Scene.each_seed(options("rate = 5"), function(scene, host, sim)
          local client = join(scene)
          host:spawn("unit", { id = 7, health = 1 })
          local stale, renewed = host:spawn("unit", place.put(7)), host:spawn("unit", place.put(7))
          scene:run(1.5)
          assert_reads(7, client, stale)
          host:despawn(7)
          if gap > 0 then sim:step(gap) end
          host:spawn("unit", { id = 7, health = 2 })
          host:set(renewed, place.put(7))
          scene:run(1.5, nil, function()
            if place.read(client:get(stale)) then assert.equal(1, client:get(7).health) end
          end)
          assert.equal(2, client:get(7).health)
          assert_reads(nil, client, stale)
          assert_reads(7, client, renewed)
        end)
      end
    end)
  end)
end

describe("a ref that changes on every tick, in a tier of 5 Hz,", function()
  -- Calls check(changes, longest) with the changes read in 4 s, and the most ticks that a value read was old.
  local function watch(tier, check)
    Scene.each_seed(options(tier, 1), function(scene, host)
      local client = join(scene, { latency = 0, jitter = 0, loss = 0, duplicate = 0 })
      local holder, targets, set_on = host:spawn("unit"), {}, {}
      for i = 1, 31 do
        targets[i] = host:spawn("unit")
      end
      scene:run(1)
      local tick, changes, longest, last = 0, 0, 0, nil
      scene:run(4, function()
        tick = tick + 1
        local target = targets[tick % #targets + 1]
        set_on[target] = tick
        host:set(holder, { target = target })
      end, function()
        local target = client:get(holder).target
        if target ~= last then changes = changes + 1 end
        last, longest = target, math.max(longest, tick - (set_on[target] or 0))
      end)
      check(changes, longest)
      scene:run(0.5)
      assert.equal(host:get(holder).target, client:get(holder).target)
    end)
  end

  it("is sent at that rate", function()
    watch("rate = 5", function(changes, longest)
      Scene.assert_between(18, 22, changes, "the number of changes")
      Scene.assert_between(10, 14, longest, "the age in ticks")
    end)
  end)

  it("is sent at once if it is immediate", function()
    watch('rate = 5, immediate = { "target" }', function(changes, longest)
      Scene.assert_between(238, 240, changes, "the number of changes")
      Scene.assert_between(0, 1, longest, "the age in ticks")
    end)
  end)
end)

describe("a ref set on the tick of its holder's despawn", function()
  for _, place in ipairs({ PLACES[1], PLACES[2], PLACES[3] }) do
    it("is among the last values in " .. place.name .. ", for the clients that see its target", function()
      Scene.each_seed(options("rate = 5"), function(scene, host)
        local seeing, blind, packets = join(scene), join(scene)
        local killer, holder = host:spawn("unit", { position = FAR }), host:spawn("unit", { health = 9 })
        host:set_viewpoints(seeing.id, { FAR })
        scene:run(1.5)
        host:set(holder, place.put(killer))
        host:set(holder, { health = 0 })
        host:despawn(holder)
        local last = {}
        scene:run(1.5, nil, function()
          for _, client in ipairs({ seeing, blind }) do
            last[client] = client:sample(holder) or last[client]
          end
        end)
        assert.is_nil(seeing:sample(holder))
        assert.same({ 0, killer }, { last[seeing].health, place.read(last[seeing]) })
        assert.same({ 0, false }, { last[blind].health, place.read(last[blind]) or false })
        assert.is_false(mentions(packets, killer))
      end)
    end)
  end

  it("never means an earlier entity that had its target's id until that tick", function()
    Scene.each_seed(options(), function(scene, host)
      local client, holder, other = join(scene), host:spawn("unit", { health = 9 }), host:spawn("unit")
      host:spawn("unit", { id = 7, health = 1 })
      scene:run(1.5)
      -- The large value holds up the news of its end.
      host:set(7, { list = repeated(other, LARGE) })
      host:despawn(7)
      host:spawn("unit", { id = 7, health = 2 })
      host:set(holder, { health = 0, target = 7 })
      host:despawn(holder)
      local has_last_values = false
      scene:run(1.5, nil, function()
        for _, read in ipairs({ client.get, client.sample }) do
          local last = read(client, holder)
          has_last_values = has_last_values or (last and last.health == 0)
          if last and last.target then assert.equal(2, read(client, 7).health) end
        end
      end)
      assert.is_true(has_last_values)
    end)
  end)
end)

describe("300 holders of one target", function()
  it("all follow it into and out of view, for a client that sees all of them and one that sees few", function()
    Scene.each_seed(options("rate = 10"), function(scene, host)
      local target, holders = host:spawn("unit", { hidden = true }), {}
      for i = 1, 300 do
        holders[i] = host:spawn("unit", { position = i <= 3 and NEAR or FAR, target = target })
      end
      local wide, narrow, packets = join(scene), join(scene)
      host:set_viewpoints(wide.id, { FAR })
      local function assert_all(expected)
        scene:run(1.5)
        for i, holder in ipairs(holders) do
          assert.equal(expected, wide:get(holder).target)
          if i <= 3 then assert.equal(expected, narrow:get(holder).target) end
        end
      end
      assert_all(nil)
      assert.is_false(mentions(packets, target))
      for _, is_hidden in ipairs({ false, true, false }) do
        host:set(target, { hidden = is_hidden })
        assert_all(not is_hidden and target or nil)
      end
      host:despawn(target)
      assert_all(nil)
    end)
  end)
end)

describe("a client's packets", function()
  for _, tier in ipairs({ "rate = 60", "rate = 10, tolerance = { position = 0.2 }" }) do
    it("do not depend on who else watches its entities, with " .. tier, function()
      assert_same_packets(options(tier, 3), function(scene, is_watched)
        local host, units, others = scene.host, {}, {}
        for i = 1, 20 do
          units[i] = host:spawn("unit", { position = { 10 * i, 0, 0 } })
        end
        -- The others are connected in both runs, but see nothing in one. Their links draw no random numbers.
        local function look()
          for _, other in ipairs(others) do
            local place = { math.random(-50, 250), 0, 0 }
            if math.random(20) == 1 and is_watched then host:set_viewpoints(other.id, { place }) end
          end
        end
        local function play(time)
          for i, unit in ipairs(units) do
            if (time + i) % 3 < 2 then host:set(unit, { position = { 10 * i + 30 * math.sin(time + i), 0, 0 } }) end
          end
          host:set(units[math.random(#units)], PLACES[math.random(3)].put(units[math.random(#units)]))
          look()
        end
        for i = 1, 3 do
          others[i] = scene:connect(Scene.CLEAN)
        end
        scene:run(1, play)
        local _, packets = join(scene)
        scene:run(5, play)
        scene:run(2, look)
        assert.equal(is_watched, others[1]:stats().updates > 0)
        return packets
      end)
    end)
  end

  it("do not depend on who else watches a kept entity that comes back for a moment", function()
    local policy = "return { view = { radius = 100 }, tiers = { { keep = true } }, throttle = { packet_rate = 10 } }"
    assert_same_packets({ schema = SCHEMA, policy = policy, seeds = 2 }, function(scene, is_watched)
      local host, other = scene.host, scene:connect(Scene.CLEAN)
      local unit, client, packets = host:spawn("unit", { position = FAR }), join(scene, Scene.CLEAN)
      if is_watched then host:set_viewpoints(other.id, { FAR }) end
      for visit = 1, 8 do
        host:set(unit, { health = visit })
        scene:run(1)
        host:set_viewpoints(client.id, { FAR })
        scene:run(0.05 * visit)
        host:set_viewpoints(client.id, {})
        scene:run(0.5)
      end
      return packets
    end)
  end)

  it("do not depend on how much the others see when the policy is reloaded", function()
    assert_same_packets(options("rate = 60"), function(scene, do_others_see)
      local host, unit = scene.host, scene.host:spawn("unit", { position = NEAR })
      for _ = 1, 1500 do
        host:spawn("unit", { position = FAR })
      end
      for _ = 1, 4 do
        local other = scene:connect(Scene.CLEAN)
        if do_others_see then host:set_viewpoints(other.id, { FAR }) end
      end
      local _, packets = join(scene, Scene.CLEAN)
      for _, radius in ipairs({ 2, 100, 2, 100 }) do
        scene:run(1, function(time) host:set(unit, { position = { 5, math.sin(time), 0 } }) end)
        scene:reload(("return { view = { radius = %d } }"):format(radius))
      end
      return packets
    end)
  end)
end)
