-- Runs the benchmark's rows. It fails if a program does, but not for a missed target, as times depend on the machine.
local rows = require("spec.bench.suite.rows")
local runs = require("spec.bench.suite.runs")
local results = require("spec.bench.suite.results")

local by_name, chosen = {}, {}
for _, row in ipairs(rows) do
  by_name[row.name] = row
end

local function usage()
  local lines =
    { "usage: spec/bench/run.sh [--small] [ROW...]", "  --small    a hundredth of each size, to see that it works" }
  for _, row in ipairs(rows) do
    lines[#lines + 1] = ("  %-10s %s"):format(row.name, row.title)
  end
  return table.concat(lines, "\n") .. "\n"
end

for _, word in ipairs(arg) do
  if word == "--small" then
    runs.is_small = true
  elseif by_name[word] then
    chosen[#chosen + 1] = by_name[word]
  elseif word == "--help" then
    io.write(usage())
    os.exit(0)
  else
    io.stderr:write(("there is no row %q\n%s"):format(word, usage()))
    os.exit(2)
  end
end

io.stdout:setvbuf("line")
if runs.is_small then print("Sizes are a hundredth of those named, so the targets do not apply.") end
local began = os.time()
for _, row in ipairs(chosen[1] and chosen or rows) do
  print(("\n%s: %s"):format(row.name, row.title))
  row.run()
end
print(("\n%d targets met and %d missed, in %d s"):format(results.met, results.missed, os.time() - began))
