-- A scratch folder in which one page's samples run in turn, as its reader would run them.
local Folder = require("spec.support.folder")
local compat = require("spec.support.compat")
local shell = require("spec.support.shell")
local socket = require("socket")

local ROOT = shell.output("pwd -P"):match("[^\n]+")
local BUILD = shell.output("realpath " .. shell.quote(shell.BUILD)):match("[^\n]+")
local LUA = shell.LUA:gsub(shell.BUILD:gsub("%p", "%%%0") .. "/lua", function() return BUILD .. "/lua" end)

-- Hosts take a free port and soon stop, and a sample that changes folder leaves the next one there.
local PRELUDE = [[set -e; exec 2>&1; BUILD=%s; export LUA_CPATH="$BUILD/lua/?.so;;"; cd %s; TOP=$PWD; cd "$(cat .here)"
lua() { %s "$@"; }
busted() { lua /usr/bin/busted "$@"; }
tidelock() {
  case "$*" in
    replay*--info*) ;;
    serve*--record*) set -- $(echo "$@" | sed 's/--seconds [0-9]*//') --listen 127.0.0.1:0 --seconds 4 ;;
    serve* | replay*) set -- $(echo "$@" | sed 's/--seek [0-9]*/--seek 1/') --listen 127.0.0.1:0 --seconds 0.3 ;;
  esac
  "$BUILD/tidelock" "$@"
}
]]

local Stage = {}
Stage.__index = Stage

function Stage.new()
  local folder = Folder.new()
  folder:write(".here", folder.path)
  local self = setmetatable({ folder = folder }, Stage)
  self:run(("ln -s %s/examples %s/scripts ."):format(shell.quote(ROOT), shell.quote(ROOT)))
  return self
end

-- Returns the output and the status.
function Stage:try(code)
  local prelude = PRELUDE:format(shell.quote(BUILD), shell.quote(self.folder.path), LUA)
  return shell.run(("exec </dev/null\n%s%s"):format(prelude, code))
end

function Stage:run(code)
  local output, status = self:try(code)
  assert(status == 0, output)
  return output
end

function Stage:write(name, text) self:run(("printf %%s %s >%s"):format(shell.quote(text), name)) end

local function with_free_ports(text)
  local ports, holders = {}, {}
  text = text:gsub("([%w.]+):(%d%d%d%d)%f[%D]", function(name, port)
    if name ~= "127.0.0.1" and name ~= "localhost" then return end
    if not ports[port] then
      holders[#holders + 1] = assert(socket.bind("127.0.0.1", 0))
      ports[port] = select(2, holders[#holders]:getsockname())
    end
    return name .. ":" .. ports[port]
  end)
  for _, holder in ipairs(holders) do
    holder:close()
  end
  return text
end

local PLAY = [[
local tl, game = require("tidelock"), dofile(arg[1])
if not game then return end
local dialects = game.dialects or {}
game.dialects, game.policy, game.log = nil, arg[2], function(_, line) error(line) end
local host = assert(tl.host(game))
local sim = tl.sim(host)
local client = sim:connect({ avatar = host:spawn((next(game.schema))) })
for kind in pairs(game.schema) do host:spawn(kind) end
for dialect, mapping in pairs(dialects) do
  assert(host:attach({ dialect = dialect, mapping = mapping, send = function() end }))
end
sim:step(30)
assert(#client:entities() > 1 and not host:stats().policy_error, host:stats().policy_error)
]]

-- A program must print what its `-->` comments say, and raise where it says `-- error:`. A game or a policy is played.
function Stage:lua(source, prepare)
  self:write("play.lua", PLAY)
  if source:find("^return {") and not source:find("schema =") then
    self:write("sample.lua", source)
    return self:run(("lua play.lua %s/spec/docs/support/game.lua sample.lua"):format(shell.quote(ROOT)))
  end
  source = source:gsub(
    "([^\n]+) %-%- error: ([^\n]+)",
    function(statement, message)
      return ("assert(select(2, pcall(function() %s end)):find(%q, 1, true))"):format(statement, message)
    end
  )
  self:write("sample.lua", with_free_ports(source))
  local output =
    self:run(("(%s) >prepared 2>&1; %s; lua play.lua sample.lua"):format(prepare, prepare:match("export .*") or ":"))
  for said in source:gmatch("%-%-> ([^\n]*)") do
    -- LuaJIT prints a whole number with no fraction.
    said = compat.IS_LUAJIT and said:gsub("%.0%f[%D]", "") or said
    assert(("\n" .. output:gsub("\t", " ")):find("\n" .. said .. "\n", 1, true), ("no %q in:\n%s"):format(said, output))
  end
end

function Stage:c(source)
  local sanitizers = (os.getenv("TIDELOCK_SANITIZE") or ""):gsub(".+", "-fsanitize=%0")
  self:write("sample.c", source)
  local line = 'cc -std=c11 -Wall -Werror %s -I%s/core/include sample.c -L"$BUILD" -Wl,-rpath,"$BUILD" -ltidelock_host'
  self:run(line:format(sanitizers, shell.quote(ROOT)) .. "; ./a.out")
end

function Stage:sh(code)
  self:run(with_free_ports(code):gsub("build/tidelock", "tidelock") .. '\necho "$PWD" >"$TOP/.here"')
end

-- Each line that starts with `$` must print the lines below it.
function Stage:console(session)
  for exchange in (session:gsub("\n%$ ", "\n\1"):sub(3)):gmatch("[^\1]+") do
    local code, expected = exchange:match("([^\n]*)\n(.*)")
    local output = self:try(code)
    assert(output == expected, ("%s printed:\n%s"):format(code, output))
  end
end

function Stage:remove() self.folder:remove() end

return Stage
