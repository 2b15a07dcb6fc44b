-- Builds for a game's client, on systems that lack what only a host needs. Each client then joins the command's game.
local Site = require("spec.package.support.site")
local shell = require("spec.support.shell")

if Site.IS_SANITIZED or shell.INTERPRETER == "luajit" then
  return pending("builds without Lua (they would be the same as in the plain build)")
end

local TIDELOCK = shell.quote(Site.BUILD .. "/tidelock")
local SOURCE = shell.quote(Site.ROOT)
local QUICKLY = " -DCMAKE_BUILD_TYPE=None -DTIDELOCK_WERROR=ON -DTIDELOCK_WASM_CLANG=false"
local ITSELF = "cmake -S " .. SOURCE .. " -B out" .. QUICKLY
local AS_A_PART = "cmake -S added -B out -DTIDELOCK_SOURCE=" .. SOURCE .. QUICKLY
local BUILD = "; cmake --build out --parallel 2"

local LUA_HEADERS = { "lua.h", "lauxlib.h", "lualib.h", "csv.h" }
local CLIENT_HEADERS = { "uv.h", "jansson.h", "libwebsockets.h", "openssl/ssl.h" }

-- Returns shell code after which pkg-config lacks the packages that match, and including any of the headers fails.
local function without(site, packages, ...)
  site:run("mkdir -p absent/openssl")
  for _, headers in ipairs({ ... }) do
    for _, header in ipairs(headers) do
      site.folder:write("absent/" .. header, "#error this system has no " .. header .. "\n")
    end
  end
  return Site.without_packages(packages) .. "export CFLAGS=-I$PWD/absent\n"
end

local function installed_libraries(site) return site:run("find prefix -name 'libtidelock*.a' -printf '%f\n' | sort") end

describe("where Lua is absent", function()
  local site, prelude
  before_each(function()
    site = Site.new()
    prelude = without(site, "lua*", LUA_HEADERS)
  end)
  after_each(function() site:remove() end)

  it("Tidelock says so, and builds and installs the client's libraries", function()
    assert.matches("client libraries alone: the host needs Lua 5.4", site:run(prelude .. ITSELF .. BUILD))
    site:run("cmake --install out --prefix prefix; rm -r out")
    assert.equal("libtidelock_client.a\nlibtidelock_core.a\n", installed_libraries(site))

    local find = prelude .. 'cmake -S found -B out -DCMAKE_PREFIX_PATH="$PWD/prefix" '
    assert.matches("built%s+with%s+core,%s+client%.", site:refusal(find .. "-DNEEDED=host"))
    site:run(find .. "'-DNEEDED=core_static;client_static'" .. BUILD)
    for _, program in ipairs({ "watcher", "watcher_static", "own_socket", "own_socket_static" }) do
      assert.equal(Site.ENDING, site:watch(TIDELOCK, "out/" .. program), program)
    end
  end)

  it("a parent project builds its client, and nothing looks for the command's libraries", function()
    site:run(prelude .. AS_A_PART .. BUILD)
    assert.not_matches("TIDELOCK_CSV", site.folder:read("out/CMakeCache.txt"))
    assert.not_matches("TIDELOCK_ARGPARSE", site.folder:read("out/CMakeCache.txt"))
    assert.equal(Site.ENDING, site:watch(TIDELOCK, "out/watcher"))
  end)

  it(
    "configuring stops if the host was asked for",
    function() assert.matches("Tidelock needs Lua 5.4", site:refusal(prelude .. ITSELF .. " -DTIDELOCK_HOST=ON")) end
  )

  it("another version of Lua stops Tidelock's own build, but not a parent project's", function()
    local other = prelude .. [[printf 'Name: Lua\nDescription: Lua\nVersion: 5.3.6\n' >known/lua.pc; ]]
    assert.matches("TIDELOCK_HOST=OFF", site:refusal(other .. ITSELF))
    site:run(other .. ITSELF .. " -DTIDELOCK_HOST=OFF; rm -r out")
    assert.matches('client libraries alone: .* "lua" is version 5.3.6', site:run(other .. AS_A_PART))
  end)
end)

describe("where there is only libsodium", function()
  local site, prelude
  setup(function()
    site = Site.new()
    prelude = without(site, "lua* libuv* jansson* libwebsockets* openssl*", LUA_HEADERS, CLIENT_HEADERS)
  end)
  teardown(function() site:remove() end)

  it("Tidelock says so, and installs the core, on which a client plays through its own socket", function()
    assert.matches("core library alone", site:run(prelude .. ITSELF .. BUILD))
    site:run("cmake --install out --prefix prefix; rm -r out")
    assert.equal("libtidelock_core.a\n", installed_libraries(site))
    -- Every object is linked, so that none of them can need another library unnoticed.
    local archive = "-Wl,--whole-archive $(find prefix -name libtidelock_core.a) -Wl,--no-whole-archive"
    site:run(prelude .. "cc $CFLAGS own_socket.c -Iprefix/include " .. archive .. " -lsodium -lm -o program")
    assert.equal(Site.ENDING, site:watch(TIDELOCK, "./program"))
  end)

  it(
    "configuring stops if the host was asked for",
    function()
      assert.matches(
        "needs libuv and Jansson",
        site:refusal(prelude .. "rm -rf out; " .. ITSELF .. " -DTIDELOCK_HOST=ON")
      )
    end
  )
end)
