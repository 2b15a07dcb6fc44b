-- `tidelock tune`: searches a policy's rates and tolerances by simulation, and writes the best as a new policy.
local PolicySource = require("cli.tune.policy_source")
local Search = require("cli.tune.search")
local Space = require("cli.tune.space")
local WholeFile = require("cli.support.whole_file")
local fit_budget = require("cli.tune.fit_budget")
local native = require("cli.native")
local play = require("cli.sim.run")
local portable = require("cli.support.portable")
local report = require("cli.support.report")
local rewrite = require("cli.tune.rewrite")
local setup = require("cli.sim.setup")
local summary = require("cli.tune.summary")
local text_table = require("cli.support.text_table")

---What `--json` prints. The figures of a run are those of `sim`.
---@class TuneResult
---@field budget number
---@field out string
---@field tick_rate number
---@field tiers TierValues[]
---@field original table<string, any>
---@field tuned table<string, any>
---@field tolerances_alone? table<string, any>
---@field rates_alone? table<string, any>
---@field curve table<string, any>[]

---Runs versions of a policy, each once for a seed.
---@param policy PolicySource
---@param chosen SimSetup
---@param space Space
---@return fun(params: Parameters, seed?: integer): Trial try
---@return Trial[] trials those on the setup's own seed, so far
local function new_trial_runner(policy, chosen, space)
  local known, trials, count, progress = {}, {}, 0, report.new_progress()
  local function show_progress(share) progress("trial %d: %.0f%% of the trace played", count, share * 100) end
  return function(params, seed)
    local tiers = space:at(params)
    local source = rewrite(policy, tiers)
    local key = (seed and portable.digits(seed) or "own") .. source
    if not known[key] then
      count = count + 1
      local run = WholeFile.with_temporary(
        policy:bundle(source),
        function(path) return play(chosen, { policy = path, seed = seed, quiet = true, progress = show_progress }) end
      )
      local bytes = math.max(run.figures.state_bytes_per_second, 0.01)
      known[key] = { params = params, tiers = tiers, figures = run.figures, bytes = bytes }
      trials[#trials + 1] = not seed and known[key] or nil
    end
    return { params = params, tiers = tiers, figures = known[key].figures, bytes = known[key].bytes }
  end,
    trials
end

---@param values table<string, any>
---@param chosen SimSetup
---@return WholeFile
local function choose_output(values, chosen)
  local inputs = setup.policy_files(chosen, values.policy)
  -- A policy finds what it requires beside it.
  local stem = inputs[2] and values.policy or values.policy:match("[^/]*$")
  local path = values.out or stem:gsub("%.lua$", "") .. ".tuned.lua"
  table.insert(inputs, values.trace)
  if native.file_size(path) and not values.force then
    error(path .. " exists; name another with --out, or replace it with --force", 0)
  end
  return WholeFile.new({ flag = "--out" }, path, inputs)
end

---@param values table<string, any>
local function tune(values)
  local chosen = setup.read(values, function(source) return source.tick_rate or 60 end)
  local output = choose_output(values, chosen)
  local original = play(chosen, { policy = values.policy }).figures
  if not next(original.fields) then
    error("there is no error to measure: the client draws nothing after the first second", 0)
  end
  local policy = PolicySource.open(values.policy)
  local out, space = output.path, Space.new(policy.tiers, original.fields, chosen.tick_rate, values.min_rate)
  local try, trials = new_trial_runner(policy, chosen, space)
  local best, most, search = fit_budget(space, try, values.budget, chosen.seed)
  if most > values.budget then
    local cause = "--budget %g cannot be met: even at a rate of %g, with tolerances %d times as loose, and with room "
      .. "for chance, this costs %s state bytes a second. Raise the budget, or show less with a view"
    error(cause:format(values.budget, space.least, Search.TOLERANCE_SCALE_MAX, text_table.number(most)), 0)
  end
  search:sample_other_budgets(best)
  local result = { ---@type TuneResult
    budget = values.budget,
    out = out,
    tick_rate = chosen.tick_rate,
    tiers = best.tiers,
    original = original,
    tuned = best.figures,
    tolerances_alone = search.alone.tolerances and search.alone.tolerances.figures,
    rates_alone = search.alone.rates and search.alone.rates.figures,
    curve = summary.curve(trials, best.figures),
  }
  local source, computed = rewrite(policy, best.tiers)
  local title, conditions = values.trace:match("[^/]*$"), setup.describe(chosen)
  local about = { values.budget, title:gsub("%c", " "), (conditions:gsub("%c", " ")) }
  local heading = ("-- Tuned for %g state bytes a second on %s\n-- at %s.\n"):format(portable.unpack(about))
  output:finish(heading .. source:gsub("^%-%- Tuned for [^\n]*\n%-%- at [^\n]*\n", ""))
  if computed[1] then
    local note = "%s has no plain number for %s, so the last lines of %s set that.\n"
    io.stderr:write(note:format(values.policy, table.concat(computed, ", "), out))
  end
  if next(policy.modules) then io.stderr:write(("%s needs the files that it requires beside it.\n"):format(out)) end
  if values.json then return report.print(result, true) end
  io.write(title, " at ", conditions, "\n\n", summary.text(result, policy.tiers))
  io.write(("\nWrote %s. To compare it in `sim`, give --tick-rate %g.\n"):format(out, chosen.tick_rate))
end

---@type Command
return {
  summary = "Searches a policy's rates and tolerances for the least error within a budget, and writes a new policy",
  options = setup.options({
    { "--policy FILE", "where to start; it is left alone", required = true },
    { "--budget BYTES", "state bytes a second, as `sim` counts them", required = true, numbers = { 1, 1e12 } },
    { "--min-rate HZ", "for the fastest tier, whose rate sets the delay", default = 1, numbers = { 1, 1000 } },
    { "--out FILE", "the new policy; NAME.tuned.lua by default" },
    { "--force", "replace that file if it exists" },
    { "--tick-rate HZ", "the trace's own by default, or 60 if that is unclear", numbers = { 1, 1000 } },
  }, { { "--json", "print JSON" } }),
  run = tune,
}
