local Folder = require("spec.support.folder")
local blocks = require("spec.core.recording.support.blocks")
local closing = require("spec.support.closing")
local command = require("spec.support.command")
local compat = require("spec.support.compat")
local files = require("spec.support.files")
local shell = require("spec.support.shell")
local story = require("spec.core.recording.support.story")
local tl = require("tidelock")

local TICKS = 260

local function flip(bytes, at, bit)
  return bytes:sub(1, at - 1) .. string.char(compat.bxor(bytes:byte(at), bit or 4)) .. bytes:sub(at + 1)
end

-- The blocks, each with its first byte and the ticks so far.
local function locate(bytes)
  local list, tick = blocks.split(bytes), 0
  local of = { T = {}, F = {}, P = {}, H = {}, E = {} }
  for _, block in ipairs(list) do
    tick = tick + (block.type == "T" and 1 or 0)
    block.first, block.tick = block.last - #block.contents - 12, tick
    table.insert(of[block.type], block)
  end
  return of
end

-- Each of these takes a file and the block of a tick. The last three reach into the sixth block after it.
local DAMAGES = {
  { "a flipped bit", function(bytes, block) return flip(bytes, block.last) end },
  { "a damaged type", function(bytes, block) return flip(bytes, block.first) end },
  { "a damaged length", function(bytes, block) return flip(bytes, block.first + 3) end },
  { "a damaged checksum", function(bytes, block) return flip(bytes, block.first + 10) end },
  {
    "a zeroed stretch",
    function(bytes, block, far)
      local zeroes = ("\0"):rep(far - block.first)
      return bytes:sub(1, block.first) .. zeroes .. bytes:sub(far + 1)
    end,
    is_wide = true,
  },
  {
    "a missing stretch",
    function(bytes, block, far) return bytes:sub(1, block.last - 1) .. bytes:sub(far + 1) end,
    is_wide = true,
  },
  {
    "a stretch of other bytes",
    function(bytes, block, far) return bytes:sub(1, block.first) .. ("T\1\0\0\0"):rep(999) .. bytes:sub(far + 1) end,
    is_wide = true,
  },
}

describe("a damaged recording", function()
  local folder, bytes, history, of

  local function open(contents) return closing.later(tl.recording(folder:write("damaged.tlr", contents))) end

  local function played(recording)
    local policy -- The stand-in for a lost one lacks the story's animation states.
    for _, gap in ipairs(recording:about().gaps) do
      policy = gap.lacks_policy and folder.path .. "/policy.lua" or policy
    end
    local host, ticks = closing.later(story.stage(recording, policy)), {}
    for index = 1, recording:about().ticks - recording:about().lost_ticks do
      ticks[index] = assert(recording:advance(host))
      assert.same(history[ticks[index]], story.states(host), "tick " .. ticks[index])
    end
    return ticks, host
  end

  local function all_but(first, last)
    local ticks = {}
    for tick = 1, TICKS do
      ticks[#ticks + 1] = (tick < first or tick > last) and tick or nil
    end
    return ticks
  end

  setup(function()
    folder = Folder.new()
    history = select(2, story.record(folder, 4, TICKS))
    bytes = folder:read("4.tlr")
    of = locate(bytes)
    assert(#of.F >= 4)
  end)
  after_each(closing.now)
  teardown(function() folder:remove() end)

  for _, damage in ipairs(DAMAGES) do
    it("plays and seeks on from the next full state after " .. damage[1], function()
      local first, last = of.F[1].tick + 9, of.F[2].tick
      local recording = open(damage[2](bytes, of.T[first], of.T[first + 6].first + 4))
      local about = recording:about()
      assert.same({ "damaged", TICKS }, { about.ending, about.ticks })
      assert.same({ { offset = of.T[first].first - 1, first = first, ticks = last - first + 1 } }, about.gaps)
      local ticks, host = played(recording)
      assert.same(all_but(first, last), ticks)
      for wanted, reached in pairs({ [first] = last + 1, [last] = last + 1, [first - 1] = first - 1, [250] = 250 }) do
        assert.equal(reached, recording:seek(host, wanted))
        assert.same(history[reached], story.states(host))
      end
    end)

    it("of release 1.0 does so too after " .. damage[1], function()
      local old = files.read("spec/core/recording/support/version1.tlr")
      local places = locate(old)
      local recording = open(damage[2](old, places.T[10], places.T[16].first + 4))
      local about = recording:about()
      assert.same({ 10, damage.is_wide }, { about.gaps[1].first, about.gaps[1].is_estimate })
      assert.near(places.F[1].tick - 9, about.lost_ticks, damage.is_wide and 4 or 0)
      assert.equal(9 + 60 - places.F[1].tick, about.ticks - about.lost_ticks)
      local host, _, play = closing.later(story.stage(recording))
      assert.same(dofile("spec/core/recording/support/version1_states.lua"), play(60))
      assert.equal(2, host:policy_version() - 1)
    end)
  end

  it("loses no tick to a damaged full state or policy", function()
    local recording = open(flip(flip(flip(bytes, of.F[1].last), of.F[2].first + 2), of.P[2].last))
    assert.same(all_but(0, 0), (played(recording)))
    local gaps = recording:about().gaps
    assert.same({ 3, 0, true }, { #gaps, recording:about().lost_ticks, gaps[3].lacks_policy })
  end)

  it("takes a policy from among lost ticks, or says that it is lost", function()
    local function versions(recording)
      local found = {}
      assert(recording:scan(function(note) found[#found + 1] = note.version end))
      return { found, recording:about().gaps[1].lacks_policy }
    end
    local before, after = of.T[of.P[2].tick], of.T[of.P[2].tick + 1]
    assert.same({ { 1, 2 } }, versions(open(flip(bytes, before.last))))
    assert.same({ { 1 }, true }, versions(open(bytes:sub(1, before.first) .. bytes:sub(after.last))))
  end)

  it("shows clients nothing while the policy is lost, unless the host has its own", function()
    -- What a client has at each of those ticks, both when they are played up to and when they are sought.
    local function sees(contents, ticks, policy)
      local recording = open(contents)
      local host, sim = story.stage(recording, policy)
      closing.later(host)
      assert(recording:seek(host, 1))
      local client, seen = sim:connect({}), {}
      local function look()
        sim:step(20)
        assert.is_not_nil(next(story.states(host)))
        return #client:entities() > 0
      end
      local position = 1
      for index, tick in ipairs(ticks) do
        position = assert(recording:advance(host, tick - position))
        seen[index] = look()
        if seen[index] then assert.same(history[position], story.states(host)) end
      end
      for index, tick in ipairs(ticks) do
        assert(recording:seek(host, tick))
        assert.equal(seen[index], look(), tick)
      end
      return seen
    end
    local change = of.P[2].tick
    local ticks, before, after = { change - 1, change + 1, TICKS }, of.T[change], of.T[change + 1]
    assert.same({ true, true, true }, sees(bytes, ticks))
    assert.same({ false, true, true }, sees(flip(bytes, of.P[1].last), ticks))
    assert.same({ true, false, false }, sees(flip(bytes, of.P[2].last), ticks))
    assert.same({ true, false, false }, sees(flip(bytes, of.P[2].first), ticks))
    assert.same({ true, false, false }, sees(bytes:sub(1, before.first) .. bytes:sub(after.last), ticks))
    assert.same({ true, true, true }, sees(flip(bytes, of.P[2].last), ticks, folder.path .. "/policy.lua"))
    assert.matches(
      "lost a policy.* see no entity",
      command.run({ "sim", "--trace", folder:write("bad.tlr", flip(bytes, of.P[2].last)) }).stderr
    )
  end)

  it("plays only true ticks, whatever is hit", function()
    math.randomseed(11)
    local total = 0
    for _ = 1, 12 do
      local changed = bytes
      for _ = 1, 3 do
        local at, size = math.random(of.P[1].last + 1, #changed - 1), math.random(700)
        local filler = ({ "", ("\0"):rep(size), changed:sub(at - 200, at) })[math.random(3)]
        changed = changed:sub(1, at) .. filler .. changed:sub(at + size + 1)
      end
      local recording = open(changed)
      total = total + (recording:about().ticks > 0 and #played(recording) or 0)
    end
    assert.is_true(total > 12 * TICKS / 2, total)
  end)

  it("is read in proportion to its size, however many heads lead into one another", function()
    local start, count = bytes:sub(1, of.P[1].last), 1500
    local size, parts = #start + count * 13 + 8000000, { start }
    for index = 1, count do
      local offset = #start + (index - 1) * 13
      parts[index + 1] = blocks.head("T", size - offset - 13, "....", offset)
    end
    parts[#parts + 1] = ("T\1\0\0\0........."):rep(20000) .. ("\0"):rep(8000000 - 280000)
    local script = ([[%s/tidelock replay %s --info >/dev/null; grep rchar /proc/$$/io]]):format(
      shell.BUILD,
      folder:write("hostile.tlr", table.concat(parts))
    )
    assert.is_true(tonumber(shell.output(script):match("%d+")) < 20 * size)
  end)

  it("has its lost ticks named by each command", function()
    local last = of.F[1].tick
    local path, lost =
      folder:write("bad.tlr", flip(bytes, of.T[11].last)), ("ticks 11 to %d %%(1.00 s to "):format(last)
    local info = command.run({ "replay", path, "--info" })
    assert.same({ 1, "26.00" }, { info.status, info.stdout:match("lost +" .. lost .. ".*length +(%S+)") })
    local notes = command.run({ "replay", path, "--notes" })
    assert.matches("lost " .. lost .. '.*"text":"up"', notes.stderr .. notes.stdout)
    local sim = command.run({ "sim", "--trace", path })
    assert.matches("lost " .. lost, sim.stderr)
    assert.near((TICKS - last + 10) / 10, tonumber(sim.stdout:match("^bad.tlr: ([%d.]+) s")), 0.2)
    local listening = { "--listen", "127.0.0.1:0", "--key", folder.path .. "/key", "--seconds", 0.05 }
    local replay = command.run({ "replay", path, "--seek", 2, "--paused", compat.unpack(listening) })
    assert.matches(("lost %s.*paused at .*tick %d%%)"):format(lost, last + 1), replay.stderr)
    assert.matches("lost " .. lost, command.run({ "serve", "--trace", path, compat.unpack(listening) }).stderr)
  end)
end)
