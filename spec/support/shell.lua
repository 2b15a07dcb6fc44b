-- Runs shell code. Under LuaJIT, os.execute is truthy and a pipe closes well whatever the status, so specs use this.
local compat = require("spec.support.compat")
local files = require("spec.support.files")

local shell = {}

function shell.quote(word) return "'" .. tostring(word):gsub("'", [['\'']]) .. "'" end

shell.BUILD = os.getenv("TIDELOCK_BUILD") or (compat.IS_LUAJIT and "build-luajit" or "build")
shell.INTERPRETER = compat.IS_LUAJIT and "luajit" or "lua5.4"
-- Shell words that start the same Lua as runs the specs, able to load a sanitized module too.
shell.LUA = ([[env LD_PRELOAD=$(ldd %s | awk '$1 ~ /^libasan/ { print $1 }') %s]]):format(
  shell.quote(shell.BUILD .. "/lua/tidelock.so"),
  shell.INTERPRETER
)

local Job = {}
Job.__index = Job

-- The outer shell notes the status, and is kept from remarking on a signal.
local WRAPPER = "exec 9>&2 2>/dev/null; (exec sh -c %s 2>&9 9>&-); echo $? >%s"

function shell.start(code)
  local status_path = os.tmpname()
  local pipe = assert(io.popen(WRAPPER:format(shell.quote(code), shell.quote(status_path))))
  return setmetatable({ pipe = pipe, status_path = status_path }, Job)
end

function Job:read_line() return self.pipe:read("l") end

-- Waits for the end. Returns the rest of the standard output, and the status: above 128 after a signal.
function Job:finish()
  local output = self.pipe:read("a")
  self.pipe:close()
  local status = tonumber(files.read(self.status_path))
  os.remove(self.status_path)
  return output, status
end

-- Returns the standard output and the status.
function shell.run(code) return shell.start(code):finish() end

function shell.succeeds(code) return select(2, shell.run(code)) == 0 end

-- The standard output of code that must succeed.
function shell.output(code)
  local output, status = shell.run(code)
  if status ~= 0 then error(("status %s from: %s\n%s"):format(status, code, output), 2) end
  return output
end

return shell
