-- Runs the `tidelock` command as a user does.
local Folder = require("spec.support.folder")
local compat = require("spec.support.compat")
local json = require("dkjson")
local shell = require("spec.support.shell")
local socket = require("socket")

local EXECUTABLE = shell.BUILD .. "/tidelock"
local PATIENCE_SECONDS = 30

local command = {}

local function shell_line(arguments)
  local words = {}
  for index, word in ipairs({ EXECUTABLE, compat.unpack(arguments) }) do
    words[index] = shell.quote(word)
  end
  return table.concat(words, " ")
end

local Process = {}
Process.__index = Process

-- `prelude` is shell code to run first.
function command.start(arguments, prelude)
  local folder = Folder.new()
  local line = ("%s\necho $$; exec %s 2>'%s'"):format(prelude or "", shell_line(arguments), folder:write("stderr", ""))
  local job = shell.start(line)
  return setmetatable({ folder = folder, job = job, id = job:read_line() }, Process)
end

function Process:read_line() return self.job:read_line() end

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
  local stdout, status = self.job:finish()
  self.result = { status = status > 128 and "signal" or status, stdout = stdout, stderr = self.folder:read("stderr") }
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
