-- Starts the runner in runner/ on a script, with a folder of its own as the script's first argument.
local Folder = require("spec.support.folder")
local shell = require("spec.support.shell")

local EXECUTABLE = shell.BUILD .. "/spec/starve"

-- Options: script, argument, pool, mode, trials, and prepare(folder). The result waits for the end, raises if there
-- was a fault, and gives the counts.
return function(options)
  local folder = Folder.new()
  if options.prepare then options.prepare(folder) end
  local words = { EXECUTABLE, options.pool or "c", options.mode or "once", options.trials or 0, options.script }
  local line = ("%s '%s' %s"):format(table.concat(words, " "), folder.path, options.argument or "")
  local job = shell.start(line .. " 2>&1")
  return function()
    local output, status = job:finish()
    folder:remove()
    if status ~= 0 then error(line .. "\n" .. output, 0) end
    local allocations, failed = output:match("(%d+) allocations, (%d+) failed in turn")
    return tonumber(allocations), tonumber(failed)
  end
end
