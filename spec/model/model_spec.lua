local compat = require("spec.support.compat")
local shell = require("spec.support.shell")

local PROGRAM = shell.BUILD .. "/spec/model"

local MATCHES, SKIRMISHES = 30, "--game skirmish --seed 29 --seeds 15"

local function run(line)
  local output, status = shell.run(line .. " 2>&1")
  return output, status == 0
end

-- The counts of a run that must find nothing.
local function passes(arguments)
  local output, has_passed = run(PROGRAM .. " " .. arguments)
  assert(has_passed, output)
  local counts = {}
  for name, count in output:gmatch("([%a_]+) (%d+)") do
    counts[name] = tonumber(count)
  end
  return counts
end

describe("a host and its clients on a faulty network", function()
  it("agree with the model, and are sent nothing that depends on a secret", function()
    local counts = passes("--game worlds --seeds 40")
    assert.equal(40, counts.seeds)
    for name in
      ("states events one_shots reconnections resumptions relaunches reloads kept damaged compared"):gmatch("%S+")
    do
      assert(counts[name] > 0, name)
    end
  end)

  for seed, case in pairs({
    [351] = "a ref to an id that was reused after its entity left the view",
    [550] = "a packet with a long head, at the edge of a budget",
    [655] = "a budget that leaves regular slots out of a packet",
    [833] = "an event about a hidden entity, before any other",
    [1145] = "a client's first input, after such an event",
    [1938] = "one-shots of a reused id, before the end of its last life is heard of",
    [2224] = "an entity that is kept before its new owner was sent",
    [4041] = "a short life with a ref to a reused id",
    [5419] = "a held child that comes back into view, far from its parent",
  }) do
    it("get past " .. case, function() assert.equal(1, passes("--game worlds --seed " .. seed).seeds) end)
  end

  for seed, case in pairs({
    [514] = "a change of refs on the tick that a slot joins another client's track",
    [540] = "a hidden rider on the child of a kept entity that despawns",
  }) do
    it(
      "send a crowd the same bytes after " .. case,
      function() assert.equal(1, passes("--game worlds --crowd --threads 2 --seed " .. seed).seeds) end
    )
  end

  it("agree with it when parents turn their children", function()
    local worlds, matches = passes("--game worlds --turning --seeds 15"), passes("--game match --turning --seeds 15")
    assert(worlds.compared > 0 and worlds.kept > 0 and matches.mounts > 0)
  end)

  it("play a seed the same way each time", function()
    -- Lua hashes at random, so a policy's heap differs by a few bytes.
    local function play() return (run(PROGRAM .. " --seed 3 --verbose"):gsub("peak_bytes %d+", "")) end
    assert.is_true(play() == play())
  end)
end)

describe("a match under a stock policy, on links that change", function()
  it("keeps every player playing", function()
    local counts = passes("--game match --seeds " .. MATCHES)
    for _, name in ipairs({ "frames", "events", "changes", "floods", "mounts", "inputs", "strides", "deaths" }) do
      assert(counts[name] > 0, name)
    end
  end)

  it(
    "gets past a move from wifi to tor, and then a long frame in a flood",
    function() assert.equal(1, passes("--game match --seed 8999").seeds) end
  )

  it(
    "gets past an avatar that passes to a new parent with the id of its last",
    function() assert.equal(1, passes("--game match --seed 14").seeds) end
  )

  it("lets an avatar's change of parent be eased on a slow link", function()
    assert.equal(1, passes("--game match --seed 121").seeds)
    assert.equal(1, passes("--game match --seed 544").seeds)
  end)
end)

describe("players who predict the world on a faulty network", function()
  it("are told of each spawn and event once, take a step for each tick, and come to agree with the host", function()
    local counts = passes(SKIRMISHES)
    for name in ("events resumptions relaunches reloads foreseen withdrawn steps turns corrections"):gmatch("%S+") do
      assert(counts[name] > 0, name)
    end
  end)

  for seed, case in pairs({
    [42] = { "steps", "a relaunch while the host waits for a late input" },
    [3] = { "effect", "the host's copy of an event that was never predicted" },
    [64] = { "effect", "a long frame, after which the host's copy comes first" },
    [66] = { "effect", "an event about an avatar that is not yet shown" },
    [90] = { "effect", "an input that the host never applies" },
    [158] = { "effect", "an event that a correction puts off past the present" },
    [238] = { "life", "a search that meets two entities with one id" },
    [407] = { "effect", "a copy that is held up for over ten seconds" },
    [1381] = { "effect", "an event that a mispredicted snapshot has passed" },
    [217] = { "life", "a straggling packet with the earlier entity of an id" },
    [306] = { "effect", "an input before the client knows its avatar" },
    [583] = { "double", "a shard of a bolt that has yet to burst on the host" },
  }) do
    it(
      "get past " .. case[2],
      function() assert.equal(1, passes(("--game skirmish --check %s --seed %d"):format(case[1], seed)).seeds) end
    )
  end
end)

describe("the model", function()
  for _, case in ipairs({
    { "lost_write", "host", "--check host" }, -- It also puts a pose out.
    { "wrong_value", "state" },
    { "wrong_motion", "state" },
    { "no_hiding", "sight" },
    { "wide_audience", "audience" },
    { "stale_ref", "ref", "--check ref" }, -- It also keeps a client from healing.
    { "doubled_event", "event" },
    { "dropped_event", "event" },
    { "doubled_one_shot", "one-shot" },
    { "dropped_one_shot", "one-shot" },
    { "doubled_upstream", "upstream" },
    { "no_resuming", "resumption" },
    { "respawning", "resumption", "--check resumption" },
    { "overspending", "budget" },
    { "hoarding", "memory" },
    { "leak", "leak" },
    { "no_settling", "healing" },
    { "telling_timing", "secrecy" },
    { "no_authentication", "damage" },
    { "wrong_checksum", "desync" },
    { "crash", "crash" },
  }) do
    local fault, check, more = compat.unpack(case)
    it(("finds %s by its %s check"):format(fault, check), function()
      local output, has_passed = run(("%s --game worlds --plant %s --seeds 100 %s"):format(PROGRAM, fault, more or ""))
      assert.is_false(has_passed)
      assert.equal(check, output:match("seed %d+, tick %d+: ([%a-]+): "), output)
    end)
  end

  -- These are the seeds that pass above, so it is the fault that fails them.
  for _, case in ipairs({
    { "forgotten_entity", "wait", "to draw entity" },
    { "frozen_state", "stall", "no state" },
    { "starved_large", "share", "no large value" },
    { "starved_reliable", "share", "no reliable event" },
    { "starved_unreliable", "share", "no unreliable event" },
    { "lagging_input", "input", "has waited" },
    { "skipped_input", "input", "inputs skipped" },
    { "doubled_step", "speed", "steps in" },
    { "missing_parent", "space", "at a height of" },
    { "stepping_avatar", "stride", "'s avatar moves" },
    { "sudden_correction", "stride", "corrected avatar" },
    { "missing_despawn", "order", "second spawn" },
    { "early_despawn", "order", "before event" },
    { "stale_health", "last-value", "with a health of" },
  }) do
    local fault, check, words = compat.unpack(case)
    it(("finds %s in a match by its %s check"):format(fault, check), function()
      local output, has_passed =
        run(("%s --game match --plant %s --check %s --seeds %d"):format(PROGRAM, fault, check, MATCHES))
      assert.is_false(has_passed)
      assert.matches((": %s: "):format(check), output, 1, true)
      assert.matches(words, output, 1, true)
    end)
  end

  for _, case in ipairs({
    { "silent_withdrawal", "life", "second spawn" },
    { "silent_withdrawal", "calm", "is told of" },
    { "wrong_ids", "spawn", "predicted as" },
    { "lingering_spawn", "double", "as both" },
    { "echoed_effect", "effect", "again" },
    { "swallowed_effect", "effect", "never hears" },
    { "lost_correction", "calm", "wrong position" },
    { "slow_clock", "calm", "ticks behind" },
    { "missing_step", "steps", "too few" },
    { "surplus_step", "steps", "too many" },
    { "leaked_prediction", "leak", "outlast" },
  }) do
    local fault, check, words = compat.unpack(case)
    it(("finds %s in a skirmish by its %s check"):format(fault, check), function()
      local output, has_passed = run(("%s %s --plant %s --check %s"):format(PROGRAM, SKIRMISHES, fault, check))
      assert.is_false(has_passed)
      assert.matches((": %s: [^\n]*%s"):format(check, words), output)
    end)
  end

  it("prints a command that replays a failure alone", function()
    local output = run(PROGRAM .. " --game worlds --seed 5 --seeds 100 --plant overspending")
    local failure, replay = output:match("(seed %d+, [^\n]+)\n  replay: ([^\n]+)")
    assert.equal(failure, run(replay):match("^[^\n]+"))
  end)
end)
