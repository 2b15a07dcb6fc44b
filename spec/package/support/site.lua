-- A folder outside the checkout, where a user builds and plays the game in harbour/.
local Folder = require("spec.support.folder")
local shell = require("spec.support.shell")

local Site = {}
Site.__index = Site

-- What a client must end with: the host's state, less the boat that the policy hides.
Site.ENDING = "Tern is at 5\n"
Site.ROOT = shell.output("pwd -P"):match("[^\n]+")
Site.BUILD = shell.output("realpath " .. shell.quote(shell.BUILD)):match("[^\n]+")
Site.LUA_ABI = shell.INTERPRETER == "luajit" and "5.1" or "5.4"

-- A sanitized build is not for installing, and its specs would only repeat the plain one's.
Site.IS_SANITIZED = (os.getenv("TIDELOCK_SANITIZE") or "") ~= ""

-- Shell code after which pkg-config finds none of the packages that match those patterns.
function Site.without_packages(patterns)
  return ([[rm -rf known; mkdir known
for folder in $(pkg-config --variable=pc_path pkg-config | tr : ' '); do cp -sn "$folder"/*.pc known || true; done
(cd known; rm -f %s); unset PKG_CONFIG_PATH; export PKG_CONFIG_LIBDIR=$PWD/known
]]):format(patterns)
end

function Site.new()
  local folder = Folder.new()
  shell.output("cp -r spec/package/support/harbour/. " .. shell.quote(folder.path))
  return setmetatable({ folder = folder, path = folder.path }, Site)
end

-- Nothing in the environment may lead back to the checkout.
function Site:script(code)
  local prelude = "set -e; cd %s; unset LUA_PATH LUA_CPATH LUA_PATH_5_4 LUA_CPATH_5_4 LD_LIBRARY_PATH\n"
  return prelude:format(shell.quote(self.path)) .. code
end

-- Runs shell code there, which must succeed. Returns its standard output.
function Site:run(code)
  local output, status = shell.run(self:script("exec 2>errors\n" .. code))
  if status ~= 0 then
    error(("status %s from: %s\n%s%s"):format(status, code, output, self.folder:read("errors")), 2)
  end
  return output
end

-- Returns the errors of shell code that must fail.
function Site:refusal(code)
  assert(not shell.succeeds(self:script("exec 2>errors\n" .. code)), "it succeeded: " .. code)
  return self.folder:read("errors")
end

-- Has the command host while `client(address)` runs, and returns what that does.
function Site:serve(tidelock, arguments, client)
  local code = "echo $$; exec %s serve %s --listen 127.0.0.1:0 --seconds 60 --log-level error"
  local job = shell.start(self:script(code:format(tidelock, arguments)))
  local id = job:read_line()
  local is_done, result = pcall(
    function() return client(assert((job:read_line() or ""):match("^listening on (%S+)"), "no host"), job) end
  )
  shell.run("kill " .. id)
  job:finish()
  if not is_done then error(result, 0) end
  return result
end

-- What a build of watcher.c or own_socket.c prints, with the command as its host.
function Site:watch(tidelock, watcher)
  return self:serve(
    tidelock,
    "game.lua --policy policy.lua",
    function(address)
      return self:run(("%s token --address %s | base64 -d | %s %s"):format(tidelock, address, watcher, address))
    end
  )
end

-- What play.lua prints, with the module in that folder.
function Site:play(modules) return self:run(("LUA_CPATH='%s/?.so' %s play.lua"):format(modules, shell.INTERPRETER)) end

-- The shared libraries that a program loads, as one string.
function Site:libraries(program) return self:run("ldd " .. program) end

function Site:remove() self.folder:remove() end

return Site
