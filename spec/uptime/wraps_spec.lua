local Folder = require("spec.support.folder")
local run = require("spec.uptime.support.run")
local word = require("spec.support.word")

local THIRTY_DAYS = 30 * 24 * 60 * 60
-- Ticks also decide whose turn it is, in cycles that divide this.
local CYCLE = 60

local function in_phase_below(wrap, margin) return math.floor((wrap - margin) / CYCLE) * CYCLE end

describe("a host and its clients", function()
  local TICKS = 2700
  local young

  setup(function() young = run.game({ ticks = TICKS })[1] end)

  local function assert_like_young(old)
    assert.equal(young.digest, old.digest)
    assert.same(young.counts, old.counts)
    for _, figure in ipairs({ "error", "worst_error", "delay", "lag" }) do
      assert.near(young[figure], old[figure], 1e-5, figure)
    end
  end

  it("play a game worth comparing", function()
    assert.is_true(young.error > 0.001 and young.error < 0.1, young.error)
    for name, count in pairs(young.counts) do
      assert.is_true(count > 0, name)
    end
  end)

  -- A packet has 16 bits of the tick, an input's time 20, a float 24, and a slot 32.
  for _, bits in ipairs({ 16, 20, 24, 31, 32 }) do
    it(("do as from zero when the tick passes 2^%d"):format(bits), function()
      local old = run.game({ ticks = TICKS, tick = in_phase_below(2 ^ bits, TICKS / 2) })[1]
      assert.is_true(old.reached.tick > 2 ^ bits)
      assert_like_young(old)
    end)
  end

  for _, rate in ipairs({ 60, 1000 }) do
    it(("do as from zero after as many ticks as 30 days have at %d Hz"):format(rate), function()
      local ticks = THIRTY_DAYS * rate
      assert_like_young(run.game({ ticks = TICKS, tick = ticks, link = ticks, version = ticks })[1])
    end)
  end

  for _, bits in ipairs({ 15, 16, 31, 32 }) do
    it(("do as from zero when sequences, offsets and versions pass 2^%d"):format(bits), function()
      local wrap = 2 ^ bits
      local old = run.game({ ticks = TICKS, link = wrap - 100, version = wrap - 2 })[1]
      assert.is_true(old.reached.link > wrap and old.reached.version >= wrap)
      assert_like_young(old)
    end)
  end

  -- Ids decide on which ticks an entity or a client has its turn, so the frames differ a little.
  for _, bits in ipairs({ 32, 33, 53 }) do
    it(("draw as well when ids pass 2^%d"):format(bits), function()
      local old = run.game({ ticks = TICKS, entity = 2 ^ bits, client = 2 ^ (bits - 2) })[1]
      assert.is_true(old.reached.entity > 2 ^ bits and old.reached.client > 2 ^ (bits - 2))
      assert.near(young.error, old.error, young.error / 10)
    end)
  end

  it("make the same recording at any tick", function()
    local folder = Folder.new()
    finally(function() folder:remove() end)
    run.game({ ticks = 900, record = folder.path .. "/young" })
    run.game({ ticks = 900, record = folder.path .. "/old", tick = in_phase_below(2 ^ 32, 400) })
    assert.is_true(#folder:read("young") > 10000)
    assert.is_true(folder:read("young") == folder:read("old"))
  end)
end)

describe("netcode's sequences", function()
  it("are accepted once each as they grow by a byte, and past 2^31 and 2^63", function()
    for _, bits in ipairs({ 8, 16, 24, 31, 32, 40, 48, 56, 63 }) do
      local output = run.output("netcode_sequences", word.digits(word.lshift(1, bits) - 100))
      assert.equal("of 4096: 4096 accepted, 8192 replayed\n", output, bits)
    end
  end)
end)
