local Circle = require("spec.bindings.peer.support.circle")

describe("among peers", function()
  local circle, a, b, c

  local function open(conflicts, extra)
    circle = Circle.new({ "a", "b", "c" }, conflicts, extra)
    a, b, c = circle.peers.a, circle.peers.b, circle.peers.c
  end

  local function states() return { a:get("cat").state, b:get("cat").state, c:get("cat").state } end

  -- a writes, and b does so later.
  local function contend(seconds)
    a:set("cat", { state = "by a", stats = { joy = 7, food = 1 } })
    circle:settle(seconds)
    b:set("cat", { state = "by b", stats = { joy = 2 } })
    circle:settle()
  end

  after_each(function() circle:close() end)

  it("a character arrives whole, and a write keeps what it leaves out", function()
    open()
    a:set(
      "cat",
      { position = { 1.5, -2 }, state = "idle", animation = "sit", stats = { joy = 0.1 }, romance = { b = 3 } }
    )
    circle:settle(1)
    b:set("cat", { state = "awake" })
    circle:settle()
    local expected = { id = "cat", position = { 1.5, -2 }, state = "awake", animation = "sit", stats = { joy = 0.1 } }
    expected.romance, expected.writer, expected.version, expected.time = { b = 3 }, "b", 2, Circle.EPOCH + 1
    assert.same(expected, c:get("cat"))
    assert.same(
      { { type = "change", id = "cat", peer = "a" }, { type = "change", id = "cat", peer = "b" } },
      c:events()
    )
  end)

  it("priority wins inside the window, is counted and is logged", function()
    open([[{ default = "priority", priorities = { a = 1 } }]], { log_decisions = true })
    contend(4.5)
    assert.same({ "by a", "by a", "by a" }, states())
    assert.same({ kept = 1, replaced = 0, merged = 0 }, c:stats().conflicts.priority)
    assert.same(
      { { type = "decision", id = "cat", peer = "b", code = "kept", text = "a" } },
      Circle.events(c, "decision")
    )
  end)

  it("priority does not matter outside the window", function()
    open([[{ default = "priority", priorities = { a = 1 } }]])
    contend(5)
    assert.same({ "by b", "by b", "by b" }, states())
  end)

  it("a write made after seeing another beats it, even by a clock set back", function()
    open([[{ default = "last_write" }]])
    c:set("cat", { state = "first" })
    circle:settle()
    circle.skews.a = -10
    circle:collect("a")
    a:set("cat", { state = "second" })
    circle:settle(1)
    assert.same({ "second", "second", "second" }, states())
  end)

  it("a function merges", function()
    open([[{ kinds = { character = function(held, incoming)
      return { value = { position = { 3, 4 }, stats = { joy = held.value.stats.joy + incoming.value.stats.joy } } }
    end } }]])
    contend(1)
    local cat = c:get("cat")
    assert.same({ "by b", { joy = 9 }, { 3, 4 } }, { cat.state, cat.stats, cat.position })
    assert.equal(1, c:stats().conflicts["function"].merged)
  end)

  for body, cause in pairs({ ["error('no')"] = "no", ["return { value = { state = 1 } }"] = "not a character" }) do
    it("the later write wins when a function does " .. body, function()
      open("{ default = function() " .. body .. " end }")
      contend(1)
      assert.same({ "by b", "by b", "by b" }, states())
      assert.matches(cause, Circle.events(c, "policy")[1].text)
    end)
  end

  it("a write dated ahead is held until it is due", function()
    open()
    circle.skews.a = 20
    circle:settle()
    contend(1)
    assert.same({ "by b", 1 }, { c:get("cat").state, c:stats().held })
    circle:settle(19)
    b:set("cat", { state = "by b again" })
    circle:settle(Circle.MOMENT)
    assert.same({ "by b again", "by b again", "by b again" }, states())
    assert.equal(0, c:stats().held)
  end)

  it("a busy writer whose clock is ahead is still seen", function()
    open()
    circle.skews.a = 2
    for x = 1, 40 do
      circle:settle(0.25)
      a:set("cat", { state = "run", position = { x, 0 } })
    end
    assert.is_true(c:get("cat").position[1] >= 24)
    assert.is_true(c:stats().held <= 4)
    circle:settle(3)
    assert.same({ 40, 0 }, c:get("cat").position)
  end)

  it("a reload decides again, and a different policy is reported", function()
    open()
    contend(1)
    circle:save([[{ default = "priority", priorities = { a = 1 } }]])
    assert(c:reload())
    circle:settle()
    assert.same({ "by b", "by b", "by a" }, states())
    assert.same({ { type = "policy", peer = "c", code = "DIFFERENT" } }, Circle.events(a, "policy"))
    assert.equal(2, c:stats().other_policies)
    assert(a:reload())
    assert(b:reload())
    circle:settle()
    assert.same({ "by a", "by a", "by a" }, states())
    assert.equal(0, c:stats().other_policies)
    circle:save([[{ default = "loudest" }]])
    assert.matches("loudest", select(2, c:reload()))
    assert.same({ "by a", 2 }, { c:get("cat").state, c:stats().policy_version })
  end)

  it("an idle character expires, and an old copy does not bring it back", function()
    open(nil, { expire_after = 10 })
    local late = circle:write("a", "owl", { state = "lost" }, "c")
    a:set("cat", { state = "idle" })
    circle:settle(9)
    assert.same({ "cat" }, c:characters())
    circle:settle(1)
    assert(c:receive(late))
    assert.same({ {}, {}, {} }, { a:characters(), b:characters(), c:characters() })
    assert.same({ { type = "expire", id = "cat" } }, Circle.events(c, "expire"))
  end)

  it("a write outlives its writer, and returns to it after a restart", function()
    open()
    a:set("cat", { state = "old" })
    circle:settle()
    a, c = circle:start("a"), circle:start("c")
    circle:settle(3600, function(from) return from == "b" end)
    assert.same({ "old", "old", "old" }, states())
    assert.equal("a", c:get("cat").writer)
  end)

  it("many writes between two sends make one message, and a character takes under 1 KiB", function()
    open()
    local sent = a:stats().sent
    for round = 1, 300 do
      a:set(
        "pet " .. round % 100,
        { state = "idle", stats = { hunger = round, happiness = 2, health = 3, energy = 4 } }
      )
    end
    circle:settle(Circle.MOMENT)
    assert.equal(200, a:stats().sent - sent)
    assert.equal(100, c:stats().characters)
    assert.is_true(c:stats().character_bytes <= 100 * 1024)
  end)
end)
