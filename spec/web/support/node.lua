-- Runs the scripts of spec/web/node as a user's, in a project where the packed package is installed.
local Folder = require("spec.support.folder")
local shell = require("spec.support.shell")
local tl = require("tidelock")

local PATIENCE_SECONDS = 60

local Project = { package = shell.BUILD .. "/web" }
Project.__index = Project

-- Real hosts run meanwhile. `$root` is the repository.
function Project:shell(line)
  local script = self.folder:write("run.sh", line)
  local status = self.folder:write("status", "")
  local wrapper =
    "export root=$PWD; cd '%s'; (timeout %d sh -e '%s' >output 2>&1; echo $? >'%s') </dev/null >/dev/null &"
  shell.output(wrapper:format(self.folder.path, PATIENCE_SECONDS, script, status))
  while self.folder:read("status") == "" do
    tl.run(0.02)
  end
  local output, code = self.folder:read("output"), tonumber(self.folder:read("status"))
  assert(code == 0, ("status %d:\n%s"):format(code, output))
  return output
end

-- The script must reach its last line, and then exit by itself.
function Project:run(name, ...)
  local output = self:shell(("exec node %s.js '%s'"):format(name, table.concat({ ... }, "' '")))
  assert(output:find("finished\n$"), output)
  return output
end

function Project:remove() self.folder:remove() end

-- `ws` is taken from the tools, so that no registry is asked.
function Project.install()
  local self = setmetatable({ folder = Folder.new() }, Project)
  self.folder:write("package.json", '{ "type": "module" }')
  self:shell(([[
    export npm_config_cache=$PWD/cache npm_config_offline=true npm_config_ignore_scripts=true
    npm pack "$(cd "$root"; realpath '%s')" "$root/spec/web/node_modules/ws"
    npm install --no-audit --no-fund ./*.tgz
    cp "$root"/spec/web/node/* .
  ]]):format(Project.package))
  return self
end

return Project
