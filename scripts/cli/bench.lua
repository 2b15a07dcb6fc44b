-- `tidelock bench`: runs the crowd benchmark of bindings/cli/bench.c, and prints its figures.
local native = require("cli.native")
local report = require("cli.support.report")
local world = require("cli.support.world")

---@type Command
return {
  summary = "Measures the host's time and bytes for a crowd, over simulated links",
  options = {
    { "--policy FILE", "the policy to measure", required = true },
    { "--entities N", "people in the crowd", default = 10000, integers = { 1, 1e6 } },
    { "--clients N", "of whom this many are players", default = 1000, integers = { 1, 16384 } },
    {
      "--threads N",
      "the host's threads; with more than one, a tick's time is wall time",
      default = 1,
      integers = { 1, 64 },
    },
    { "--moving N", "only this many of the people move", integers = { 0, 1e6 } },
    { "--side METRES", "of the square, which otherwise grows with the crowd", numbers = { 1, 1e5 } },
    { "--latency SECONDS", "of each link, one way", default = 0.05, numbers = { 0, 0.25 } },
    { "--set", "write each person with `set`, and not all of them in columns" },
    { "--json", "print JSON" },
  },
  run = function(values)
    if values.clients > values.entities then error("--clients cannot be more than --entities", 0) end
    if (values.moving or 0) > values.entities then error("--moving cannot be more than --entities", 0) end
    local host = world.host({ policy = values.policy, threads = values.threads })
    local crowd = native.crowd(host, values.entities, values.moving, values.side, values.set)
    local figures, seconds, errors = native.bench(host, crowd, values.clients, values.latency)
    for index, tick in ipairs(seconds) do
      seconds[index] = tick * 1000
    end
    figures.tick_ms_median, figures.tick_ms_p99 = report.percentiles(seconds, 0.5, 0.99)
    for _, name in ipairs({ "visible_mean", "peak_rss_mb", "history_mb", "datagrams_per_client_second" }) do
      figures[name] = report.round(figures[name], 1)
    end
    figures.position_error_p95 = {}
    for tier, distances in pairs(errors) do
      figures.position_error_p95[tier] = report.percentiles(distances, 0.95)
    end
    for axis, coordinate in ipairs(figures.entity0) do
      figures.entity0[axis] = report.round(coordinate, 6)
    end
    report.print(figures, values.json)
  end,
}
