local json = require("dkjson")
local shell = require("spec.support.shell")

local PORT, NETWORK, FAMILY, THERE_AND_BACK, SWAP = 1, 2, 3, 4, 5
local CHANGES = { ["port"] = PORT, ["network"] = NETWORK, ["port and back"] = THERE_AND_BACK }

-- In milliseconds. A client that only acknowledges sends its next packet when the host is overdue.
local DELAY, FRAME, OVERDUE, CUT_OFF, SETTLE = 40, 16, 100, 850, 1000

-- The settings are those of support/moves.c.
local function play(settings)
  local words = { shell.BUILD .. "/spec/moves", "delay=" .. DELAY }
  for name, value in pairs(settings) do
    table.insert(words, name .. "=" .. value)
  end
  local figures = json.decode(shell.output(table.concat(words, " ")))
  assert.same({ 0, 0 }, { figures.amplified, figures.miscounted })
  return figures
end

local function two_round_trips(delay) return OVERDUE + 4 * (delay or DELAY) + 2 * FRAME end

local function expect_stall(most, figures)
  assert.equal(0, figures.dropped)
  assert(figures.stall <= most, ("the stream stalled for %d ms, of %d allowed"):format(figures.stall, most))
  return figures
end

describe("a client's stream", function()
  for name, change in pairs(CHANGES) do
    it("follows a change of " .. name .. " within two round trips, and no payload is lost", function()
      for _, delay in ipairs({ 5, DELAY, 300 }) do
        local figures = expect_stall(two_round_trips(delay), play({ change = change, delay = delay }))
        assert.same({ change == THERE_AND_BACK and 2 or 1, 0 }, { figures.moves, figures.unheard })
      end
    end)
  end

  it("follows it to a network that reaches only the token's other address", function()
    for _, delay in ipairs({ 5, DELAY, 300 }) do
      assert.equal(1, expect_stall(two_round_trips(delay) + 250, play({ change = FAMILY, delay = delay })).moves)
    end
  end)

  it("follows it through loss, after an outage, and when neither end has anything to say", function()
    expect_stall(1000, play({ change = NETWORK, loss = 10, jitter = 40 }))
    expect_stall(1500 + two_round_trips(), play({ change = NETWORK, outage = 1500 }))
    expect_stall(1100, play({ change = PORT, idle = 1 }))
  end)

  it("stays put through loss and outages, and an idle client sends no more for it", function()
    assert.equal(0, play({ loss = 10, jitter = 40, outage = 1500 }).moves)
    assert.equal(12, play({ idle = 1 }).sent)
  end)

  it(
    "follows two clients that get each other's address",
    function() expect_stall(two_round_trips(), play({ change = SWAP })) end
  )

  it("is found past a carry in its sequence, and among clients that copy its high bytes", function()
    for carry = 0, 1 do
      local figures = expect_stall(two_round_trips(), play({ change = PORT, rivals = 10, carry = carry }))
      assert.is_true(figures.tries <= 7)
    end
  end)

  it("counts toward the limit of the network that it is on", function()
    expect_stall(two_round_trips(), play({ change = PORT, limit = 1 }))
    expect_stall(two_round_trips(), play({ change = NETWORK, resident = 1, limit = 2 }))
    assert.equal(0, play({ change = NETWORK, resident = 1, limit = 1 }).moves)
  end)

  it(
    "ends if the new address never answers, however much comes from there",
    function() assert.equal(10, play({ change = PORT, mute = 1 }).dropped) end
  )

  it("is the same when the host decrypts datagrams ahead of acting on them", function()
    local settings = { change = SWAP, rivals = 6, copiers = 3, lead = 5, relays = 1, jitter = 5 }
    local digest = play(settings).digest
    settings.batched = 1
    assert.equal(digest, play(settings).digest)
  end)
end)

describe("a copier of a client's datagrams", function()
  it("gets no answer if it is the slower", function()
    local figures = expect_stall(FRAME, play({ copiers = 1, lead = -10, relays = 1 }))
    assert.same({ 0, 0 }, { figures.challenges, figures.stolen })
  end)

  it("neither takes nor stalls the stream by being the faster, even if it passes challenges on", function()
    for _, case in ipairs({ { lead = 10, relays = 1 }, { lead = DELAY - 1 } }) do
      case.copiers = 1
      local figures = expect_stall(FRAME, play(case))
      assert.same({ 0, 0, 0 }, { figures.moves, figures.stolen, figures.unheard })
    end
  end)

  it("is challenged at a limited rate, from however many addresses", function()
    assert.is_true(play({ copiers = 1, lead = 10 }).challenges <= 7 * 20)
    assert.is_true(play({ copiers = 50, lead = 10 }).challenges <= 8 * 200)
  end)

  it("does not keep the client from moving", function()
    assert.equal(0, expect_stall(two_round_trips(), play({ copiers = 3, lead = 10, change = PORT })).stolen)
    assert.equal(0, expect_stall(CUT_OFF + two_round_trips(), play({ copiers = 300, lead = 10, change = PORT })).stolen)
  end)

  it(
    "has the stream once and briefly, if it passes challenges on and gains a whole round trip",
    function()
      assert.equal(2, expect_stall(two_round_trips(), play({ copiers = 1, lead = DELAY - 1, relays = 1 })).moves)
    end
  )

  it("has it until the client says that it is cut off, if it wins the race when the client moves", function()
    local settings = { copiers = 1, lead = 10, relays = 1, change = PORT }
    assert.equal(2, expect_stall(SETTLE + OVERDUE + two_round_trips(), play(settings)).moves)
    settings.lead = DELAY - 1
    assert.equal(4, expect_stall(CUT_OFF + SETTLE + two_round_trips(), play(settings)).moves)
  end)
end)
