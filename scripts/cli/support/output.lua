-- Keeps what `serve` and its game write from ever waiting for a reader, or dying with one.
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

---From here on `print`, `io.write` and writes to the two standard files go through a bounded queue.
function output.queue()
  native.queue_output()
  local names = { [io.stdout] = "stdout", [io.stderr] = "stderr" }
  local methods = getmetatable(io.stdout).__index
  local write = methods.write
  function methods.write(file, ...)
    if not names[file] then return write(file, ...) end
    native.write_output(names[file], table.concat({ ... }, "", 1, select("#", ...)))
    return file
  end
  rawset(io, "write", function(...) return io.output():write(...) end)
  rawset(_G, "print", function(...) native.write_output("stdout", printed(...)) end)
end

return output
