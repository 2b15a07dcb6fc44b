-- What is measured, and its targets.
local compat = require("spec.support.compat")
local files = require("spec.support.files")
local links = require("spec.bench.suite.links")
local motions = require("spec.bench.suite.motions")
local plot = require("spec.bench.suite.plot")
local runs = require("spec.bench.suite.runs")
local results = require("spec.bench.suite.results")
local shell = require("spec.support.shell")

local TOLERANT, EXACT = runs.policy("tolerant"), runs.policy("exact")
local TIERS = dofile(TOLERANT).tiers
local TRACES = "../shared/traces/"
local ROUNDS = 3

local rows = {}

local function row(name, title, run) rows[#rows + 1] = { name = name, title = title, run = run } end

local function bench(...)
  local arguments = { ... }
  return function() return runs.bench(compat.unpack(arguments)) end
end

local function check_errors(figures)
  for _, tier in ipairs(TIERS) do
    local metres = figures.position_error_p95[tier.name]
    if metres then results.target(("p95 error in %s, m"):format(tier.name), metres, "<=", tier.tolerance.position) end
  end
end

local function check_mismatches(rounds)
  local sum = 0
  for _, round in ipairs(rounds) do
    for _, figures in pairs(round) do
      sum = sum + (figures.mismatches or 0)
    end
  end
  results.target("mismatches", sum, "=", 0)
end

local function check_policy(rounds, name, bytes, ratio)
  local figures = rounds[1][name]
  local state, datagrams = figures.state_bytes_per_client_second, figures.datagrams_per_client_second
  local spread = runs.median(rounds, function(round) return round[name].tick_ms_p99 / round[name].tick_ms_median end)
  results.target(name .. ": state bytes per client a second", state, "<=", bytes)
  results.note(name .. ": median tick, ms", runs.time(rounds, name))
  results.target(name .. ": median tick / the yardstick's", runs.time_ratio(rounds, name, "yardstick"), "<=", ratio)
  results.target(name .. ": p99 tick / median", spread, "<=", 2)
  local overhead = (figures.wire_bytes_per_client_second - state) / datagrams
  results.target(name .. ": headers, acks and encryption, bytes a datagram", overhead, "<=", 28)
  results.target(name .. ": datagrams per client a tick", datagrams / 60, "<=", 1)
end

row("crowd", "10,000 entities and 1,000 clients on one thread", function()
  local rounds = runs.in_turn(ROUNDS, {
    { "tolerant", bench(TOLERANT, 10000, 1000) },
    { "yardstick", runs.yardstick },
    { "exact", bench(EXACT, 10000, 1000) },
  })
  results.note("yardstick: state bytes per client a second", rounds[1].yardstick.state_bytes_per_client_second)
  results.note("yardstick: median tick, ms", runs.time(rounds, "yardstick"))
  check_policy(rounds, "exact", 5800, 1)
  check_policy(rounds, "tolerant", 1450, 0.4)
  results.target(
    "tolerant: wire bytes per client a second",
    rounds[1].tolerant.wire_bytes_per_client_second,
    "<=",
    2600
  )
  check_errors(rounds[1].tolerant)
  check_mismatches(rounds)
end)

row("paths", "the crowd with classify, with 150 ms each way, and through set, against the tolerant tick", function()
  local rounds = runs.in_turn(ROUNDS, {
    { "classify", bench(runs.policy("classified"), 10000, 1000) },
    { "tolerant", bench(TOLERANT, 10000, 1000) },
    { "150 ms", bench(TOLERANT, 10000, 1000, "--latency 0.15") },
    { "set", bench(TOLERANT, 10000, 1000, "--set") },
  })
  for _, name in ipairs({ "classify", "150 ms" }) do
    results.target(name .. ": times the tolerant tick", runs.time_ratio(rounds, name, "tolerant"), "<=", 1.3)
  end
  results.note("set: times the tolerant tick", runs.time_ratio(rounds, "set", "tolerant"))
  local key = "state_bytes_per_client_second"
  results.target("set: state bytes, against those with columns", rounds[1].set[key], "=", rounds[1].tolerant[key])
  results.note("150 ms: state bytes per client a second", rounds[1]["150 ms"][key])
  check_mismatches(rounds)
end)

row("peers", "the same crowd, exactly, through plain C and @colyseus/schema", function()
  local warm_ticks, ticks, entities = 6, 30, runs.size(10000)
  local yardstick, own = runs.yardstick(), runs.baseline("spec/baseline")
  local line = "%s %d %d | node spec/bench/colyseus/crowd.js %d %d %d"
  local colyseus =
    runs.figures(line, runs.program("spec/walk"), entities, warm_ticks + ticks, entities, runs.size(1000), warm_ticks)
  results.remark(("@colyseus/schema runs at full size for %d ticks, after %d to join."):format(ticks, warm_ticks))
  for _, peer in ipairs({ { "spec/bench/baseline.c", own }, { "@colyseus/schema", colyseus } }) do
    results.note(peer[1] .. ": state bytes per client a second", peer[2].state_bytes_per_client_second)
    results.note(peer[1] .. ": median tick / the yardstick's", peer[2].tick_ms_median / yardstick.tick_ms_median)
  end
end)

row("threads", "50,000 entities and 5,000 clients on two threads against one", function()
  local rounds = runs.in_turn(1, {
    { "one", bench(TOLERANT, 50000, 5000) },
    { "two", bench(TOLERANT, 50000, 5000, "--threads 2") },
  })
  local one, two = rounds[1].one, rounds[1].two
  results.note("median tick on one, ms", one.tick_ms_median)
  results.target("times faster", runs.time_ratio(rounds, "one", "two"), ">=", 1.7)
  for _, kind in ipairs({ "state", "wire" }) do
    local key = kind .. "_bytes_per_client_second"
    results.target(kind .. " bytes per client a second, against one's", two[key], "=", one[key])
  end
  check_mismatches(rounds)
end)

row("scale", "100,000 entities and 10,000 clients against a tenth of both", function()
  local rounds = runs.in_turn(1, {
    { "before", bench(TOLERANT, 10000, 1000) },
    { "large", bench(TOLERANT, 100000, 10000) },
    { "after", bench(TOLERANT, 10000, 1000) },
  })
  local large, tenth = rounds[1].large, (runs.time(rounds, "before") + runs.time(rounds, "after")) / 2
  results.note("median tick, ms", large.tick_ms_median)
  results.target("times the tick of a tenth", large.tick_ms_median / tenth, "<=", 13)
  results.target(
    "peak memory, with the simulated links and clients, MiB",
    large.peak_rss_mb - large.history_mb,
    "<=",
    500
  )
  check_mismatches(rounds)
end)

row("rest", "1,000,000 entities of which 99% rest, and 100 clients", function()
  local function moving(count) return "--moving " .. runs.size(count) end
  local rounds = runs.in_turn(1, {
    { "alone", bench(TOLERANT, 10000, 100) },
    { "among", bench(TOLERANT, 1000000, 100, moving(10000)) },
    { "none", bench(TOLERANT, 1000000, 100, moving(0)) },
  })
  results.note("median tick, ms", runs.time(rounds, "among"))
  results.note("median tick when none moves, ms", runs.time(rounds, "none"))
  results.remark("A cost that followed all the entities would be 100 times that of the movers alone.")
  results.target("times the tick of the 10,000 movers alone", runs.time_ratio(rounds, "among", "alone"), "<=", 2)
  check_mismatches(rounds)
end)

row("dense", "500 clients in a 70 m square, with a budget of 32,000", function()
  local rounds = runs.in_turn(ROUNDS, {
    { "yardstick", runs.yardstick },
    { "dense", bench(runs.policy("dense"), 500, 500, "--side 70") },
  })
  results.note("state bytes per client a second", rounds[1].dense.state_bytes_per_client_second)
  results.target("median tick / the yardstick's in the crowd", runs.time_ratio(rounds, "dense", "yardstick"), "<=", 1)
  check_errors(rounds[1].dense)
  check_mismatches(rounds)
end)

-- One spectator watches a trace. Returns its state bytes a second.
local function watch(name, path, tick_rate)
  local line = "%s sim --trace '%s' --tick-rate %d --policy spec/bench/spectator.lua"
    .. " --latency 0.05 --jitter 0.01 --loss 0.02 --seed 1 --json"
  local figures = runs.figures(line, runs.program("tidelock"), path, tick_rate)
  results.target(name .. ": p95 error, m", figures.error_p95, "<=", 0.05)
  results.target(name .. ": p99 error, m", figures.error_p99, "<=", 0.15)
  if figures.yaw_error_p95 then results.target(name .. ": p95 error, degrees", figures.yaw_error_p95, "<=", 3) end
  results.target(name .. ": median lag, s", figures.lag_p50, "<=", 0.05 + math.max(0.1, 2.5 / tick_rate))
  return figures.state_bytes_per_second
end

row("traces", "recorded movement, within 5 cm and 3 degrees", function()
  if not runs.exists(TRACES .. "quake_4v4.csv") then return results.remark("Not run: there is no " .. TRACES) end
  for _, trace in ipairs({ { "quake_4v4", 30, 420 }, { "crowd_corridor", 25, 290 }, { "soccer_goal", 20, 160 } }) do
    local name, tick_rate, bytes = compat.unpack(trace)
    results.target(name .. ": state bytes a second", watch(name, TRACES .. name .. ".csv", tick_rate), "<=", bytes)
  end
end)

row("motions", "made-up movement of several kinds, within the same", function()
  local path = shell.BUILD .. "/spec/motion.csv"
  for _, kind in ipairs(motions.kinds) do
    files.write(path, motions.trace(kind, runs.is_small and 2 or 30, 1))
    results.note(kind.name .. ": state bytes a second", watch(kind.name, path, kind.rate))
  end
end)

row("still", "a world in which nothing moves", function()
  local figures = runs.bench(TOLERANT, 10000, 100, "--moving 0")
  results.target("wire bytes per client a second", figures.wire_bytes_per_client_second, "<=", 300)
  results.note("datagrams per client a second", figures.datagrams_per_client_second)
end)

row("udp", "10,000 entities and 1,000 bots over UDP on loopback", function()
  local bots, seconds = runs.size(1000), runs.is_small and 1 or 10
  local function serve(policy)
    return runs.figures("%s %s %d %d %d 1", runs.program("spec/loopback"), policy, runs.size(10000), bots, seconds)
  end
  local figures = serve(TOLERANT)
  results.target("bots connected at the end", figures.connected, "=", bots)
  results.target("ticks a second", figures.ticks_per_second, ">=", 59.5)
  results.target("values that were set and never got", figures.sets - figures.gets, "=", 0)
  results.note("set to get, median, ms", figures.set_to_get_ms_median)
  results.target("set to get, p99, ms", figures.set_to_get_ms_p99, "<", 50)
  results.note("the host's processor time, with the game and sockets, ms a tick", figures.host_ms_per_tick)
  results.note("the bots', ms a tick", figures.other_threads_ms_per_tick)
  local rounds = runs.in_turn(ROUNDS, {
    { "yardstick", runs.yardstick },
    { "host", function() return serve(runs.policy("half_rate")) end },
  })
  local milliseconds = runs.median(rounds, function(round) return round.host.host_ms_per_tick end)
  local ratio = runs.median(
    rounds,
    function(round) return round.host.host_ms_per_tick / round.yardstick.tick_ms_median end
  )
  results.note("at 30 packets a second: the host's time, ms a tick", milliseconds)
  results.note(
    "at 30 packets a second: the same less the game's own moves / the yardstick's tick",
    runs.median(
      rounds,
      function(round)
        return (round.host.host_ms_per_tick - round.host.game_ms_per_tick) / round.yardstick.tick_ms_median
      end
    )
  )
  results.target("at 30 packets a second: the host's time / the yardstick's tick", ratio, "<=", 1.6)
end)

row("client", "a frame that decodes, lists and samples 200 entities", function()
  for _, name in ipairs({ "tolerant", "exact" }) do
    local figures = runs.figures("%s %s %d", runs.program("spec/frame"), runs.policy(name), runs.size(6000))
    results.target(name .. ": entities drawn", figures.drawn_mean, "=", 200)
    results.target(name .. ": median frame, microseconds", figures.frame_us_median, "<=", 20)
  end
end)

row("replay", "a frame that replays 50 predicted entities over 12 ticks, with steps in C", function()
  local function replay()
    return runs.figures("%s %s %d", runs.program("spec/replay"), runs.policy("predicted"), runs.size(6000))
  end
  local rounds = runs.in_turn(ROUNDS, { { "replay", replay }, { "yardstick", runs.yardstick } })
  results.target("ticks replayed in a frame", rounds[1].replay.ticks_replayed, ">=", 12)
  results.note("median frame, microseconds", 1000 * runs.time(rounds, "replay"))
  results.target("median frame / the yardstick's tick", runs.time_ratio(rounds, "replay", "yardstick"), "<", 0.1)
end)

row("action", "grenades, a crate, cars and a turning ship, on the mobile link over 100 seeds", function()
  for _, figure in ipairs(runs.script("action", runs.size(100))) do
    local print_figure = figure[3] and results.target or results.note
    print_figure(compat.unpack(figure))
  end
end)

row("links", "dips, steps in latency, caps and policers, under each stock policy and three budgets", links)

row("growth", "each operation at ten times its size", function()
  results.remark("A cost that follows the work grows about 10 times, and a product or a square 100 times.")
  for _, operation in ipairs(runs.script("growth", runs.is_small and "--small" or "")) do
    results.target(operation.name, operation.growth, "<=", 30)
  end
end)

row("plot", "bytes against error, as the tolerances are scaled", function()
  if not shell.succeeds("command -v gnuplot") then return results.remark("Not run: there is no gnuplot") end
  local points, policy = {}, shell.BUILD .. "/spec/scaled.lua"
  local source = files.read(TOLERANT)
  for _, scale in ipairs({ 0.25, 0.5, 1, 2, 4 }) do
    local function scaled(position, yaw) return ("position = %g, yaw = %g"):format(position * scale, yaw * scale) end
    files.write(policy, (source:gsub("position = ([%d.]+), yaw = ([%d.]+)", scaled)))
    points[#points + 1] = { label = ("×%g"):format(scale), figures = runs.bench(policy, 10000, 200) }
  end
  table.insert(points, 1, { label = "exact", figures = runs.bench(EXACT, 10000, 200) })
  for _, point in ipairs(points) do
    results.note(
      "state bytes per client a second, " .. point.label:gsub("×", "x"),
      point.figures.state_bytes_per_client_second
    )
  end
  local path = (runs.is_small and shell.BUILD .. "/spec" or "docs/images") .. "/bytes-against-error.svg"
  files.write(path, plot(points, TIERS))
  results.remark("Wrote " .. path)
end)

return rows
