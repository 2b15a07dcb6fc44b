-- `tidelock sim`: plays a trace to a simulated client under each policy, and reports the bytes and the error.
local WholeFile = require("cli.support.whole_file")
local page = require("cli.sim.page")
local play = require("cli.sim.run")
local read_text = require("cli.support.text")
local read_trace = require("cli.trace.reader")
local report = require("cli.support.report")
local setup = require("cli.sim.setup")
local tables = require("cli.sim.tables")
local text_table = require("cli.support.text_table")

local DUMP = {
  flag = "--dump",
  name = "a dump",
  start = "now,time,id,x,y,z,yaw\n",
  -- A file that cannot be read as text may be a trace in UTF-16.
  accepts = function(path)
    return path:lower():find("%.csv$") ~= nil and pcall(read_text, path) and not pcall(read_trace, path)
  end,
}
local REPORT = {
  flag = "--report",
  name = "a report",
  start = page.START,
  accepts = function(path) return path:lower():find("%.html?$") ~= nil end,
}

---Each file's own name, unless two share one.
---@param paths string[]
---@return string[]
local function short_names(paths)
  local names, taken = {}, {}
  for index, path in ipairs(paths) do
    names[index] = path:match("[^/]*$")
    if taken[names[index]] then return paths end
    taken[names[index]] = true
  end
  return names
end

---@param values table<string, any>
---@param policies string[]
---@param chosen SimSetup
---@return WholeFile? dump
---@return WholeFile? report
local function choose_outputs(values, policies, chosen)
  if values.dump and #policies > 1 then error("--dump takes the run of one --policy", 0) end
  local inputs = { values.trace }
  -- A mistake in the last policy should not wait for the runs before it.
  for _, policy in ipairs(policies) do
    local paths = setup.policy_files(chosen, policy)
    table.move(paths, 1, #paths, #inputs + 1, inputs)
  end
  local dump = values.dump and WholeFile.new(DUMP, values.dump, inputs)
  local html = values.report and WholeFile.new(REPORT, values.report, inputs)
  if dump and html and dump:is_same(html) then error("--dump and --report name the same file", 0) end
  return dump, html
end

---@param runs NamedRun[]
---@param policies string[]
local function print_json(runs, policies)
  local all = {}
  for index, run in ipairs(runs) do
    all[index], run.figures.policy = run.figures, #runs > 1 and policies[index] or nil
  end
  report.print(#runs > 1 and { policies = all } or all[1], true)
end

---@param values table<string, any>
local function simulate(values)
  local chosen = setup.read(values, function(source) return source.is_recording and source.tick_rate or 60 end)
  local policies = values.policy or {}
  local dump, html = choose_outputs(values, policies, chosen)
  if dump then dump:write(DUMP.start) end
  local runs, progress = {}, report.new_progress()
  local names = policies[1] and short_names(policies) or { chosen.source.is_recording and "as recorded" or "no policy" }
  for index, name in ipairs(names) do
    local function show_progress(share) progress("%s: %.0f%% of the trace played", name, share * 100) end
    runs[index] = play(chosen, { policy = policies[index], dump = dump, progress = show_progress })
    runs[index].name = name
  end
  if dump then dump:finish() end
  local title = values.trace:match("[^/]*$")
  local subtitle = ("%s s at %s"):format(text_table.number(runs[1].figures.seconds), setup.describe(chosen))
  if html then html:finish(page.html(title, subtitle, runs)) end
  if values.json then return print_json(runs, policies) end
  io.write(
    title,
    ": ",
    subtitle,
    "\n\n",
    text_table.text(tables.totals(runs)),
    "\n",
    text_table.text(tables.tiers(runs))
  )
end

---@type Command
return {
  summary = "Plays a movement trace to one client, and reports what a policy costs and how it looks",
  options = setup.options({
    { "--policy FILE", "give several to compare them; with none, all is sent exactly", many = true },
    { "--tick-rate HZ", "the host's ticks a second", default = 60, numbers = { 1, 1000 } },
  }, {
    { "--report FILE", "write a page of plots, as HTML" },
    { "--dump FILE", "write what the client drew, as CSV" },
    { "--json", "print JSON" },
  }),
  run = simulate,
}
