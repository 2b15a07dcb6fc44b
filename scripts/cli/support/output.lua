-- Queues the output of `serve`, its game and `replay`, so that a slow or closed reader never stalls or ends the host.
local native = require("cli.native")

local output = {}

---@return string text the arguments as `print` shows them
local function printed(...)
  local words = { ... }
  for index = 1, select("#", ...) do
    words[index] = tostring(words[index])
  end
  return table.concat(words, "\t") .. "\n"
end

---@return string text the arguments as `io.write` shows them, which gives a whole float no ".0"
local function written(...)
  local parts = { ... }
  for index = 1, select("#", ...) do
    if type(parts[index]) == "number" then parts[index] = tostring(parts[index]):gsub("%.0$", "") end
  end
  return table.concat(parts, "", 1, select("#", ...))
end

---From here on `print`, `io.write` and writes to the two standard files go through a bounded queue.
function output.queue()
  native.queue_output()
  local names = { [io.stdout] = "stdout", [io.stderr] = "stderr" }
  local methods = getmetatable(io.stdout).__index
  local write = methods.write
  function methods.write(file, ...)
    if not names[file] then return write(file, ...) end
    native.write_output(names[file], written(...))
    return file
  end
  rawset(io, "write", function(...) return io.output():write(...) end)
  rawset(_G, "print", function(...) native.write_output("stdout", printed(...)) end)
end

return output
