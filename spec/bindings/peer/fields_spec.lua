local Circle = require("spec.bindings.peer.support.circle")
local tl = require("tidelock")

local BEST = [[function(held, incoming)
  for name, value in pairs(held.value) do incoming.value[name] = math.max(value, incoming.value[name] or value) end
  return { value = incoming.value }
end]]

local function with_fields(fields, default)
  local policy = "{ priorities = { a = 1 }, kinds = { character = { default = %s, fields = { %s } } } }"
  return policy:format(default or "nil", fields)
end

local function apart() return false end

describe("peers that change a character's fields", function()
  local circle, a, b, c

  -- The first write is out of the window by the time that the others are made.
  local function open(conflicts, extra)
    extra = extra or {}
    extra.interval = 1
    circle = Circle.new({ "a", "b", "c" }, conflicts, extra)
    a, b, c = circle.peers.a, circle.peers.b, circle.peers.c
    a:set("cat", { state = "idle", animation = "sit", position = { 1, 1 }, stats = { joy = 1 } })
    circle:settle()
    circle:settle(10)
  end

  -- Each is a peer and its fields, written a moment after the last and before anyone hears of it.
  local function at_once(...)
    for _, write in ipairs({ ... }) do
      write[1]:set(write.id or "cat", write[2])
      circle:settle(0.1, apart)
    end
    circle:settle(1)
  end

  local function agreed(id)
    assert.same(Circle.view(a), Circle.view(b))
    assert.same(Circle.view(a), Circle.view(c))
    return c:get(id or "cat")
  end

  after_each(function() circle:close() end)

  it("keep both changes when they are of different fields", function()
    open()
    at_once({ a, { state = "fed" } }, { b, { position = { 2, 2 }, state = "idle" } })
    assert.same({ "fed", { 2, 2 }, "b" }, { agreed().state, agreed().position, agreed().writer })
    assert.same({ kept = 0, replaced = 0, merged = 0 }, c:stats().conflicts.timestamp)
  end)

  it("keep what each gives a character that both create", function()
    open()
    at_once({ a, { state = "new", position = { 5, 5 } }, id = "owl" }, { b, { state = "newer" }, id = "owl" })
    assert.same({ "newer", { 5, 5 } }, { agreed("owl").state, agreed("owl").position })
  end)

  for _, plain in ipairs({ false, true }) do
    describe(plain and "in the plain format" or "encrypted", function()
      it("decide each by its own strategy", function()
        open(with_fields('state = "priority", stats = ' .. BEST), { log_decisions = true, plain = plain })
        at_once(
          { a, { state = "by a", animation = "by a", stats = { joy = 7, food = 1 } } },
          { b, { state = "by b", animation = "by b", stats = { joy = 2, rest = 3 } } }
        )
        local cat = agreed()
        assert.same({ "by a", "by b", { joy = 7, food = 1, rest = 3 } }, { cat.state, cat.animation, cat.stats })
        local decisions = {}
        for index, event in ipairs(Circle.events(c, "decision")) do
          decisions[index] = (event.field or "the rest") .. " " .. event.code
        end
        assert.same({ "the rest replaced", "state kept", "stats merged" }, decisions)
      end)

      it("do not win a field by priority that they only pass on", function()
        open(with_fields('state = "priority"'), { plain = plain })
        at_once({ b, { state = "by b" } }, { a, { position = { 2, 2 } } })
        assert.same({ "by b", { 2, 2 } }, { agreed().state, agreed().position })
      end)

      it("keep their part in a merge when they go on to change something else", function()
        open(with_fields("stats = " .. BEST), { plain = plain })
        at_once({ a, { stats = { joy = 7 } } }, { b, { stats = { food = 2 } } })
        for step = 1, 8 do
          at_once({ a, { position = { step, 0 } } }, { b, { state = "step " .. step } })
        end
        assert.same({ { joy = 7, food = 2 }, "step 8" }, { agreed().stats, agreed().state })
        c = circle:start("c")
        circle:settle(1)
        assert.same({ joy = 7, food = 2 }, agreed().stats)
        assert.is_true(c:stats().character_bytes < 2500)
      end)
    end)
  end

  it("keep a change whose own message was lost", function()
    open(nil)
    circle:write("a", "cat", { state = "fed" })
    circle:write("b", "cat", { animation = "eat" })
    assert(b:receive(circle:write("a", "cat", { position = { 2, 2 } }, "b")))
    assert.same({ "fed", "eat" }, { b:get("cat").state, b:get("cat").animation })
  end)

  it("put a field's strategy before a function for the whole kind", function()
    open(with_fields('state = "priority"', "function(_, incoming) return incoming end"))
    at_once({ a, { state = "by a", animation = "by a" } }, { b, { state = "by b", animation = "by b" } })
    assert.same({ "by a", "by b" }, { agreed().state, agreed().animation })
  end)

  it("take the later change when a field's function gives what the field cannot hold", function()
    open(with_fields("position = function() return { value = 'here' } end"))
    at_once({ a, { position = { 2, 2 } } }, { b, { position = { 3, 3 } } })
    assert.same({ 3, 3 }, agreed().position)
    local event = Circle.events(c, "policy")[1]
    assert.same({ "FAILED", "position" }, { event.code, event.field })
  end)

  it("keep a change past its expiry for as long as another writer keeps the character", function()
    open(nil, { expire_after = 15 })
    at_once({ b, { state = "fed" } }, { a, { position = { 2, 2 } } })
    for step = 1, 4 do
      a:set("cat", { position = { step, 0 } })
      circle:settle(step == 1 and 13.85 or 1)
      assert.same({ "fed", "sit" }, { agreed().state, agreed().animation })
    end
    circle:settle(15)
    assert.same({ nil, 0 }, { agreed(), c:stats().characters })
  end)

  it("give a late joiner a change that has expired while the character has not", function()
    open(nil, { expire_after = 15 })
    b:set("cat", { state = "fed" })
    circle:settle(4, apart)
    a:set("cat", { position = { 2, 2 } })
    circle:settle(1)
    circle:settle(12)
    c = circle:start("c")
    circle:settle(1, function(from) return from == "a" end)
    assert.equal("fed", agreed().state)
  end)

  it(
    "send a plain program each write in the fixed format too, and heed that copy only for want of the other",
    function()
      open(with_fields('state = "priority"'), { plain = true })
      assert(c:receive(circle:write("b", "cat", { state = "by b" }, "c")))
      circle:collect("a")
      a:set("cat", { position = { 2, 2 } })
      local messages = {}
      for _, packet in ipairs(circle:collect("a")) do
        if packet.to == "c" then table.insert(messages, packet.message) end
      end
      circle:settle(Circle.MOMENT, apart)
      assert.same({ x = 2, y = 2 }, tl.formats.decode("peer_signed", messages[2]).state.position)
      assert(c:receive(messages[2]))
      assert.equal("idle", c:get("cat").state)
      assert(c:receive(messages[1]))
      assert.equal("by b", c:get("cat").state)
    end
  )
end)
