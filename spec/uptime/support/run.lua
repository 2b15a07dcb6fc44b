-- Runs the programs of this folder.
local json = require("dkjson")
local shell = require("spec.support.shell")

local PROGRAMS = shell.BUILD .. "/spec/"

local run = {}

function run.output(program, arguments)
  -- Freed blocks in the thread's cache would count as in use.
  return shell.output(("GLIBC_TUNABLES=glibc.malloc.tcache_count=0 %s%s %s 2>&1"):format(PROGRAMS, program, arguments))
end

-- The figures of each period; main.c lists the options.
function run.game(options)
  local arguments, periods = { "spec/uptime/support/policy.lua" }, {}
  for name, value in pairs(options) do
    arguments[#arguments + 1] = (type(value) == "number" and "'%s=%d'" or "'%s=%s'"):format(name, value)
  end
  for line in run.output("uptime", table.concat(arguments, " ")):gmatch("[^\n]+") do
    periods[#periods + 1] = assert(json.decode(line), line)
  end
  return periods
end

return run
