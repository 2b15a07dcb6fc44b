local binary = require("spec.support.compat").binary
local compat = require("spec.support.compat")
local tl = require("tidelock")
local word = require("spec.support.word")

local IDLE, WALK, RUN, ATTACK = 0, 1, 2, 3
local EPOCH = 1700000000000000

local function stamp(seconds) return word.value(word.of(math.floor(seconds * 1e6 + 0.5)) + EPOCH) end

local function packet(id, state, seconds, frame)
  return { entity_id = id, state = state, timestamp = stamp(seconds), frame = frame or 0, loop = state < ATTACK }
end

local function bytes(p)
  local loop = p.loop and 1 or 0
  return binary.pack("<i8BI2i8B", p.entity_id, p.state, p.frame, p.timestamp, loop)
end

local function drain(buffer, now)
  local lines = {}
  for p, change in function() return buffer:pop(now) end do
    table.insert(lines, ("%d %s %s"):format(p.entity_id, p.state_name, change))
  end
  return table.concat(lines, ", ")
end

local function assert_balanced(buffer)
  local s = buffer:stats()
  assert.equal(s.received, s.released + s.waiting + s.duplicates + s.stale + s.overflowed + s.refused + s.cleared)
end

-- Sends a change every `period` for `seconds`, and returns how long each was held, to the next 5 ms.
local function holds(seconds, period, clock)
  local buffer, held, sent, every = tl.animation_buffer(), {}, 0, math.floor(period * 200 + 0.5)
  for step = 0, (seconds + 1) * 200 do
    local now = step / 200
    if step % every == 0 and now < seconds then
      sent = sent + 1
      buffer:push(packet(sent % 3, sent % 2, clock(now), sent), now)
    end
    for p in function() return buffer:pop(now) end do
      table.insert(held, now - (p.frame - 1) * period)
    end
  end
  assert.equal(sent, #held)
  return held, buffer:stats()
end

describe("an animation buffer", function()
  it("releases a lone packet after the delay, whatever the two clocks say", function()
    for _, case in ipairs({ { 0, EPOCH }, { 1.7e9, 0 }, { -5, compat.MIN_INT64 }, { 9, compat.MAX_INT64 } }) do
      local buffer, now = tl.animation_buffer(), case[1]
      local sent = { entity_id = -1, state = RUN, state_name = "run", frame = 9, loop = true, timestamp = case[2] }
      buffer:push(sent, now)
      assert.is_nil(buffer:pop(now + 0.149))
      assert.is_nil(buffer:current(-1))
      assert.same({ sent, "first" }, { buffer:pop(now + 0.15) })
      assert.same(sent, buffer:current(-1))
    end
  end)

  it("takes another delay, or none", function()
    for _, delay in ipairs({ 0, 5 }) do
      local buffer = tl.animation_buffer({ delay = delay })
      buffer:push(packet(0, WALK, 0), 1)
      assert.equal(delay == 0 and "0 walk first" or "", drain(buffer, 1))
      assert.equal(delay == 0 and "" or "0 walk first", drain(buffer, 6))
    end
  end)

  it("restores the order and pace of a jittery stream with duplicates", function()
    math.randomseed(7)
    local buffer, arrivals, count = tl.animation_buffer(), {}, 0
    for number = 0, 2999 do
      for _ = 1, math.random(2) do
        local at = number * 10 + (number % 50 == 0 and 0 or math.random(0, 140))
        arrivals[at] = arrivals[at] or {}
        table.insert(arrivals[at], packet(number % 37, number % 3, number / 100, number))
      end
    end
    for ms = 0, 30200 do
      for _, p in ipairs(arrivals[ms] or {}) do
        assert(buffer:receive(bytes(p), ms / 1000))
      end
      for p in function() return buffer:pop(ms / 1000) end do
        assert(p.frame == count and math.abs(ms - count * 10 - 150) <= 2, count)
        count = count + 1
      end
    end
    assert.equal(3000, count)
    assert.equal(buffer:stats().received - 3000, buffer:stats().duplicates)
  end)

  it("tells a change, a replay and a refresh apart", function()
    local buffer = tl.animation_buffer()
    for _, step in ipairs({
      { 0, WALK, 20, "walk first" },
      { 5, WALK, 0, "walk refresh" },
      { 6, ATTACK, 0, "attack change" },
      { 6.016, ATTACK, 0, "attack refresh" },
      { 6.3, ATTACK, 0, "attack replay" },
      { 6.6, ATTACK, 9, "attack refresh" },
      { 7, ATTACK, 9, "attack refresh" },
      { 8, ATTACK, 2, "attack replay" },
    }) do
      buffer:push(packet(1, step[2], step[1], step[3]), step[1])
      assert.equal("1 " .. step[4], drain(buffer, step[1] + 0.16))
    end
  end)

  it("releases a late packet at once, but never goes back to an older state", function()
    local buffer = tl.animation_buffer()
    buffer:push(packet(1, ATTACK, 1), 1)
    buffer:push(packet(1, IDLE, 1), 1)
    assert.equal("1 attack first, 1 idle change", drain(buffer, 2))
    buffer:push(packet(1, ATTACK, 1), 2)
    buffer:push(packet(1, RUN, 0.9), 2)
    buffer:push(packet(1, WALK, 1.1), 2)
    assert.equal("1 walk change", drain(buffer, 2))
    local stats = buffer:stats()
    assert.same({ 1, 1, 1 }, { stats.duplicates, stats.stale, stats.late })
  end)

  it("follows a clock that drifts either way, in a steady or a sparse stream", function()
    for _, rate in ipairs({ 0.999, 1.001 }) do
      for _, period in ipairs({ 0.1, 5 }) do
        for _, held in ipairs((holds(400, period, function(now) return now * rate end))) do
          assert(math.abs(held - 0.15) < 0.011, held)
        end
      end
    end
  end)

  it("regains its delay after the route slows or the sender's clock is set", function()
    for _, jump in ipairs({ -0.25, 0.5, 3, 3600, -3600 }) do
      local held, stats = holds(20, 0.1, function(now) return now < 10 and now or now + jump end)
      assert.near(0.15, held[#held], 0.006)
      assert.is_true(math.max(compat.unpack(held)) < 0.16)
      assert.equal(math.abs(jump) > 1 and 2 or 0, stats.mistimed)
    end
  end)

  it("is not thrown by one wild timestamp, even the first", function()
    for _, wild_at in ipairs({ 0, 2 }) do
      for _, wild in ipairs({ 9e11, -9e11, 15 }) do
        for _, held in ipairs((holds(4, 0.5, function(now) return now == wild_at and wild or now end))) do
          assert(held < 0.16 and (wild_at == 0 or held > 0.14), held)
        end
      end
    end
  end)

  it("recovers from a small step back of the sender's clock, which looks like reordering", function()
    local buffer = tl.animation_buffer()
    buffer:push(packet(1, WALK, 4), 0)
    assert.equal("1 walk first", drain(buffer, 1))
    buffer:push(packet(1, RUN, 1), 1)
    assert.equal(1, buffer:stats().stale)
    buffer:push(packet(1, RUN, 5), 5)
    assert.equal("1 run change", drain(buffer, 5.16))
  end)

  it("carries on when the caller's clock is set back", function()
    local buffer = tl.animation_buffer()
    buffer:push(packet(1, WALK, 0), 5000)
    assert.equal("", drain(buffer, 10))
    assert.equal("1 walk first", drain(buffer, 10.16))
  end)

  it("stays bounded and never sticks, whatever the timestamps", function()
    math.randomseed(11)
    local buffer, now = tl.animation_buffer({ depth = 3, max_entities = 8 }), 0
    for _ = 1, 300 do
      for _ = 1, 60 do
        now = now + math.random() ^ 8 / 4
        local p = packet(math.random(12), math.random(0, 9), now + math.random(-12000, 2000) / 1000)
        local stamps =
          { p.timestamp, p.timestamp, stamp(now), compat.random_int64(), compat.MIN_INT64, compat.MAX_INT64, 0 }
        p.timestamp = stamps[math.random(#stamps)]
        buffer:push(p, now)
        if math.random(3) == 1 then buffer:pop(now) end
        if math.random(20) == 1 then buffer:clear(math.random(12)) end
      end
      assert.is_true(buffer:stats().waiting <= 24 and buffer:stats().entities <= 8)
      now = now + 0.16
      drain(buffer, now)
      assert.equal(0, buffer:stats().waiting)
      assert_balanced(buffer)
    end
  end)

  it("keeps releasing under a flood, and ends in the newest state", function()
    local buffer, released = tl.animation_buffer({ depth = 4 }), 0
    for ms = 0, 1000 do
      buffer:push(packet(1, ms % 3, ms / 1000, ms), ms / 1000)
      if buffer:pop(ms / 1000) then released = released + 1 end
    end
    assert.is_true(released >= 6 and buffer:stats().waiting <= 4)
    drain(buffer, 1.15)
    assert.equal(1000, buffer:current(1).frame)
    assert_balanced(buffer)
  end)

  it("gives a new entity only the room of one that has long been silent", function()
    local buffer = tl.animation_buffer({ max_entities = 2 })
    for _, step in ipairs({ { 1, 0 }, { 2, 1 }, { 1, 20 }, { 3, 25 }, { 4, 32 }, { 5, 33 } }) do
      buffer:push(packet(step[1], WALK, step[2]), step[2])
      drain(buffer, step[2] + 0.2)
    end
    assert.is_true(buffer:current(1) and buffer:current(4) and not buffer:current(2))
    assert.same({ 2, 1, 2 }, { buffer:stats().refused, buffer:stats().evicted, buffer:stats().entities })
  end)

  it("clears one entity, or all with the clock", function()
    local buffer = tl.animation_buffer()
    for id = 1, 3 do
      buffer:push(packet(id, WALK, 0), 0)
    end
    buffer:clear(1)
    buffer:clear(99)
    assert.equal("2 walk first, 3 walk first", drain(buffer, 1))
    buffer:push(packet(2, RUN, 1), 1)
    buffer:clear_all()
    assert.same({ 0, 0, 2 }, { buffer:stats().entities, buffer:stats().waiting, buffer:stats().cleared })
    buffer:push(packet(2, WALK, -3), 1)
    assert.equal("", drain(buffer, 1.1))
    assert.equal("2 walk first", drain(buffer, 1.15))
  end)

  it("reads batches leniently, and takes nothing from a malformed message", function()
    local buffer, two = tl.animation_buffer(), bytes(packet(1, RUN, 0)) .. bytes(packet(2, 200, 0))
    assert.matches("0 bytes are neither", select(2, buffer:receive("", 0)))
    assert.matches("19 bytes are neither", select(2, buffer:receive(two:sub(1, 19), 0)))
    assert.matches("batch", select(2, buffer:receive(binary.pack("<I2i8", 3, 0) .. two, 0)))
    assert.same({ 3, 0 }, { buffer:stats().malformed, buffer:stats().received })
    assert.is_true(buffer:receive(binary.pack("<I2i8", 0, 0), 0))
    assert.is_true(buffer:receive(binary.pack("<I2i8", 2, 0) .. two, 0))
    assert.equal("1 run first, 2 idle first", drain(buffer, 1))
  end)

  it("makes no garbage when given a table to fill", function()
    local buffer, sent, into = tl.animation_buffer(), packet(1, WALK, 0), {}
    local function run(from, to)
      for second = from, to do
        sent.timestamp = EPOCH + second * 1000000
        buffer:push(sent, second)
        buffer:pop(second + 0.5, into)
        buffer:pop(second + 0.5, into)
      end
    end
    if compat.IS_LUAJIT then require("jit").off(run) end -- Compiling allocates.
    collectgarbage("stop")
    run(1, 2)
    local before = collectgarbage("count")
    run(3, 1000)
    local grown = collectgarbage("count") - before
    collectgarbage("restart")
    assert.same({ 0, stamp(1000) }, { grown, into.timestamp })
  end)

  it("names what is wrong with a call", function()
    local buffer = tl.animation_buffer()
    assert.error_matches(function() tl.animation_buffer({ delay = 150 }) end, "delay is at most 10 seconds")
    assert.error_matches(function() tl.animation_buffer({ depth = 0 }) end, "depth must be")
    assert.error_matches(function() tl.animation_buffer({ size = 1 }) end, 'unknown option "size"')
    assert.error_matches(function() buffer:push({ entity_id = 1, state = 1 }, 0) end, "no timestamp")
    assert.error_matches(function() buffer:pop(0 / 0) end, "now must be")
    buffer:close()
    assert.error_matches(function() buffer:pop(0) end, "closed")
  end)
end)
