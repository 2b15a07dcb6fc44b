-- The routes that compile Tidelock anew: unoptimized, and from a copy that is gone before the game is played.
local Site = require("spec.package.support.site")
local shell = require("spec.support.shell")
local tl = require("tidelock")

if Site.IS_SANITIZED then return pending("building anew (it would be the same as in the plain build)") end

local CACHED = "export CCACHE_BASEDIR=$PWD\n"
local WITHOUT_CLANG = [[echo 'set(TIDELOCK_WASM_CLANG false CACHE FILEPATH "")' >toolchain.cmake
export CMAKE_TOOLCHAIN_FILE=$PWD/toolchain.cmake
]]
-- Debian's package stands in for the rock, so nothing is fetched.
local SYSTEM_ROCKS = 'rocks_provided = { argparse = "0.7.1-1" }'

local function site_with_source()
  local site = Site.new()
  local pack = "tar -c --exclude=node_modules CMakeLists.txt LICENSE bindings core examples scripts spec"
  site:run(("mkdir source; (cd %s; %s) | tar -x -C source"):format(shell.quote(Site.ROOT), pack))
  return site
end

describe("a project that takes Tidelock by FetchContent", function()
  if shell.INTERPRETER == "luajit" then return pending("FetchContent (one Lua is enough for it)") end
  local site, built

  setup(function()
    site = site_with_source()
    site:run([[cd source; git init --quiet --initial-branch=main; git add .
git -c user.name=Tidelock -c user.email= -c commit.gpgsign=false commit --quiet --no-verify --message=Copy]])
    local configure = 'cmake -S fetched -B out -DREPOSITORY="file://$PWD/source"'
    built = site:run(CACHED .. configure .. "; rm -rf source; cmake --build out --parallel 2")
  end)
  teardown(function() site:remove() end)

  it("builds only what it links, and installs none of it", function()
    local targets = {}
    for target in built:gmatch("Built target (%S+)") do
      targets[#targets + 1] = target:gsub("_parts$", "")
    end
    table.sort(targets)
    local expected = "game tidelock_client tidelock_client tidelock_core tidelock_host tidelock_host tidelock_web"
    assert.equal(expected, table.concat(targets, " "))
    assert.not_matches("spec_", site:run("cmake --build out --target help"))
    assert.equal("", site:run("mkdir prefix; cmake --install out --prefix prefix >&2; ls prefix"))
  end)

  it("keeps its own settings", function()
    assert.matches("\nCMAKE_BUILD_TYPE:STRING=\n", site.folder:read("out/CMakeCache.txt"))
    assert.matches("\nCXX_FLAGS = %-ffast%-math\n", site.folder:read("out/CMakeFiles/game.dir/flags.make"))
    assert.not_matches("compile_commands", site:run("ls out"))
    local foreign = {}
    for name in site.folder:read("out/added_settings"):gmatch("[^;]+") do
      local is_expected = false
      for _, part in ipairs({ "TIDELOCK", "^CMAKE_C_", "FETCHCONTENT", "GIT", "PKG_?CONFIG", "^PREFIX_RESULT$" }) do
        is_expected = is_expected or name:upper():find(part) ~= nil
      end
      if not is_expected then foreign[#foreign + 1] = name end
    end
    assert.same({}, foreign)
  end)

  it("plays", function() assert.equal(Site.ENDING, site:run("mv out/game .; rm -rf out; ./game")) end)
end)

describe("the rock", function()
  local site

  -- As an installation of LuaRocks for that Lua would.
  local function luarocks(interpreter, version)
    site.folder:write("rocks.lua", ("lua_interpreter = %q %s"):format(interpreter, SYSTEM_ROCKS))
    local line = "LUAROCKS_CONFIG=%s/rocks.lua luarocks --lua-version %s --tree %s/tree "
    return line:format(shell.quote(site.path), version, shell.quote(site.path))
  end

  setup(function() site = site_with_source() end)
  teardown(function() site:remove() end)

  it("refuses another Lua", function()
    local errors = site:refusal("cd source; " .. luarocks("lua5.1", "5.1") .. "make scripts/package/*.rockspec")
    assert.matches("needs Lua 5.4 or LuaJIT, and .* is Lua 5.1", errors)
  end)

  it("gives the module, the command, the annotations and the stock policies", function()
    local rocks = luarocks(shell.INTERPRETER, Site.LUA_ABI)
    site:run(
      CACHED .. WITHOUT_CLANG .. "cd source; CMAKE_BUILD_TYPE=None " .. rocks .. "make scripts/package/*.rockspec"
    )
    site:run("rm -r source")
    assert.equal(Site.ENDING, site:play("tree/lib/lua/" .. Site.LUA_ABI))
    assert.equal(tl.version .. "-1\n", site:run(rocks .. "show --mversion tidelock"))
    assert.matches("[1-9] successes / 0 failures / 0 errors", site:run("tree/bin/tidelock init a; cd a; busted"))
    local data = site:run(rocks .. "show --rock-dir tidelock"):match("[^\n]+") .. "/share/tidelock"
    assert.equal(shell.output("ls scripts/policies"), site:run("ls " .. shell.quote(data .. "/policies")))
    assert.equal(site:run("ls a/types"), site:run("ls " .. shell.quote(data .. "/types")))
  end)
end)
