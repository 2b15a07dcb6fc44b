-- Runs the `tidelock` command as a user does.
local Folder = require("spec.support.folder")
local json = require("dkjson")
local socket = require("socket")

local EXECUTABLE = (os.getenv("TIDELOCK_BUILD") or "build") .. "/tidelock"
local PATIENCE_SECONDS = 30

local command = {}

local function shell_line(arguments)
  local words = {}
  for index, word in ipairs({ EXECUTABLE, table.unpack(arguments) }) do
    words[index] = "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
  end
  return table.concat(words, " ")
end

local Process = {}
Process.__index = Process

-- `prelude` is shell code to run first.
function command.start(arguments, prelude)
  local folder = Folder.new()
  local line = ("%s\necho $$; exec %s 2>'%s'"):format(prelude or "", shell_line(arguments), folder:write("stderr", ""))
  local pipe = assert(io.popen(line))
  return setmetatable({ folder = folder, pipe = pipe, id = pipe:read("l") }, Process)
end

function Process:read_line() return self.pipe:read("l") end

-- Waits for a pattern on standard error, and returns its captures.
function Process:await(pattern)
  local deadline = socket.gettime() + PATIENCE_SECONDS
  while not self.folder:read("stderr"):find(pattern) do
    assert(socket.gettime() < deadline, ("no %q in:\n%s"):format(pattern, self.folder:read("stderr")))
    socket.sleep(0.02)
  end
  return self.folder:read("stderr"):match(pattern)
end

-- Waits for the end, after sending a signal if one is named. `status` is a number only after an exit of its own.
function Process:finish(signal)
  if self.result then return self.result end
  if signal then os.execute(("kill -%s %s"):format(signal, self.id)) end
  local stdout = self.pipe:read("a")
  local _, how, code = self.pipe:close()
  self.result = { status = how == "exit" and code or how, stdout = stdout, stderr = self.folder:read("stderr") }
  self.folder:remove()
  return self.result
end

function command.run(arguments, prelude) return command.start(arguments, prelude):finish() end

-- The standard output of a run that must succeed.
function command.output(arguments, prelude)
  local result = command.run(arguments, prelude)
  assert(result.status == 0, result.stderr)
  return result.stdout
end

function command.figures(arguments, prelude) return assert(json.decode((command.output(arguments, prelude)))) end

-- The cause given by a run that must fail with one line and no result.
function command.refusal(arguments, prelude)
  local result = command.run(arguments, prelude)
  assert(result.status == 1 and result.stdout == "", ("status %s: %s"):format(result.status, result.stdout))
  return (assert(result.stderr:match("^tidelock: ([^\n]+)\n$"), result.stderr))
end

return command
