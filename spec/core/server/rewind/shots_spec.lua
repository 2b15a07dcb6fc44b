local Range = require("spec.support.range")

local RADIUS, SPEED = 0.3, 6

describe("a shot at the drawn position, over a bad link of 200 ms,", function()
  local range, host

  local function open(options)
    if range then range:close() end
    range = Range.new(options or {})
    host = range.host
  end

  after_each(function()
    range:close()
    range = nil
  end)

  local function hits(target, direction, client)
    local ray = { from = { 0, 0, 0 }, direction = direction, radius = RADIUS, client = client }
    return Range.ids(host:raycast(ray))[1] == target and 1 or 0
  end

  -- Fires on every tick at a target that follows path(time). `wide` counts shots aimed `width` to each side in turn.
  local function volley(path, seconds, width)
    local target = host:spawn("unit", { position = path(0) })
    local tally = { shots = 0, compensated = 0, plain = 0, wide = 0 }
    local function change(time) host:set(target, { position = path(time) }) end
    range:run(2, change)
    range:run(seconds, change, function()
      local drawn = range.client:sample(target).position
      local x, y = drawn[1], drawn[2]
      local aside = (#range.shots % 2 == 0 and 1 or -1) * (width or 1) / math.sqrt(x * x + y * y)
      range:fire(function()
        tally.shots = tally.shots + 1
        tally.compensated = tally.compensated + hits(target, drawn, range.client.id)
        tally.plain = tally.plain + hits(target, drawn)
        tally.wide = tally.wide + hits(target, { x - y * aside, y + x * aside }, range.client.id)
      end)
    end)
    range:settle(change)
    return tally
  end

  local function circle(distance)
    return function(time)
      local angle = SPEED * time / distance
      return { distance * math.cos(angle), distance * math.sin(angle), 0 }
    end
  end

  for tier, distance in pairs({ near = 12, far = 60 }) do
    it(("hits a runner in the %s tier, and misses without compensation"):format(tier), function()
      for seed = 1, 5 do
        open({ seed = seed })
        -- The far tier's picture may be half a metre off toward the wide shot, and the radius grows by as much.
        local tally = volley(circle(distance), 10, tier == "near" and 1 or 1.6)
        assert.same({ shots = 600, compensated = 600, plain = 0, wide = 0 }, tally)
      end
    end)

    local function zigzag(time) return { distance, SPEED * math.abs(time % 2 - 1), 0 } end

    it(("always hits one who turns about every second in the %s tier, if no packet is lost"):format(tier), function()
      for seed = 1, 5 do
        open({ seed = seed })
        range.sim:link(range.client, { loss = 0 })
        assert.equal(600, volley(zigzag, 10).compensated)
      end
    end)

    -- A tenth of the turns are lost, and each is drawn wrongly for the round trip that its repair takes: about 3%.
    it(("misses that one in the %s tier only after the turns that are lost"):format(tier), function()
      local misses = 0
      for seed = 1, 20 do
        open({ seed = seed })
        misses = misses + 600 - volley(zigzag, 10).compensated
      end
      Range.assert_between(0, 0.05, misses / (20 * 600), "the share of misses")
    end)
  end

  it("misses when the policy keeps no history", function()
    open({ policy = Range.policy("rewind = { max = 0 }") })
    assert.equal(0, volley(circle(12), 2).compensated)
  end)

  it("looks no further back than the cap, which a reload changes", function()
    open({ policy = Range.policy("rewind = { max = 0.05 }") })
    assert.equal(0, volley(circle(12), 2).compensated)
    local function lag() return host:lag(range.client.id) end
    assert.near(0.05, range:ask(lag), 1e-9)
    range:reload(Range.policy("rewind = { max = 1 }"))
    range:run(1)
    Range.assert_between(0.2, 0.4, range:ask(lag), "the lag")
  end)

  it("finds a teleporting target at one end or the other, never between", function()
    open()
    local target, ticks, found = host:spawn("unit", { position = { 10, 5, 0 } }), 0, {}
    local function change()
      ticks = ticks + 1
      if ticks % 20 == 0 then host:teleport(target, { 10, -host:get(target).position[2], 0 }) end
    end
    range:run(2, change)
    range:run(5, change, function()
      range:fire(function()
        local y = host:overlap({ from = { 10, 0, 0 }, radius = 6, client = range.client.id })[1].position[2]
        found[y] = true
      end)
    end)
    range:settle(change)
    assert.same({ [5] = true, [-5] = true }, found)
  end)

  it("hits a target that has since teleported, but not one that has since despawned, nor its successor", function()
    open()
    local stays = host:spawn("unit", { position = { 5, 0, 0 } })
    local flees = host:spawn("unit", { position = { 8, 0, 0 } })
    local goes = host:spawn("unit", { position = { 3, 0, 0 } })
    range:run(2)
    host:teleport(flees, { 8, 9, 0 })
    host:despawn(goes)
    range.sim:step(2)
    host:spawn("unit", { id = goes, position = { 3, 0, 0 } })
    local ray = { from = { 0, 0 }, direction = { 1, 0 }, radius = RADIUS, client = range.client.id }
    assert.same({ stays, flees }, Range.ids(range:ask(function() return host:raycast(ray) end)))
  end)
end)
