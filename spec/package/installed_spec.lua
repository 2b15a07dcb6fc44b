local Site = require("spec.package.support.site")
local json = require("dkjson")
local shell = require("spec.support.shell")
local socket = require("socket")
local tl = require("tidelock")

if Site.IS_SANITIZED then return pending("installing (a sanitized build is not for that)") end

local HAS_WEB = shell.succeeds("grep -q libwebsockets " .. shell.quote(Site.BUILD .. "/package/tidelock-client.pc"))
local HAS_BROWSER_CLIENT = shell.succeeds("test -f " .. shell.quote(Site.BUILD .. "/web/tidelock.wasm"))
local STRICT = "-pedantic -Wall -Wextra -Werror"

local function fetch(address, path)
  local connection = assert(socket.connect(address:match("(.*):(%d+)")))
  connection:settimeout(20)
  assert(connection:send(("GET %s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n"):format(path, address)))
  local status = connection:receive("*l")
  connection:close()
  return status
end

describe("an installed tree that was then moved", function()
  local site
  local TIDELOCK = "moved/bin/tidelock"
  local PKG_CONFIG = [[export PKG_CONFIG_PATH=$(dirname "$(find "$PWD/moved" -name tidelock-host.pc)")
export LD_LIBRARY_PATH=$(pkg-config --variable=libdir tidelock-host)
]]

  setup(function()
    site = Site.new()
    site:run(("cmake --install %s --strip --prefix first; mv first moved"):format(shell.quote(Site.BUILD)))
  end)
  teardown(function() site:remove() end)

  it("names neither the checkout, the build nor its first place", function()
    local text = site:run("find moved -type f ! -name '*.a' -exec strings {} +")
    assert.is_truthy(text:find("tl_host_create", 1, true))
    for _, path in ipairs({ Site.ROOT, Site.BUILD, site.path }) do
      assert.is_nil(text:find(path .. "/", 1, true), path)
    end
  end)

  it("has headers that each compile alone, as C11 and as C++17", function()
    assert.equal(shell.output("ls core/include/tidelock"), site:run("ls moved/include/tidelock"))
    site:run(
      [[for header in $(ls moved/include/tidelock); do echo "#include <tidelock/$header>" >alone_$header.c; done]]
    )
    site:run(("cc -std=c11 %s -fsyntax-only -Imoved/include alone_*.c"):format(STRICT))
    site:run(("c++ -std=c++17 %s -fsyntax-only -Imoved/include -x c++ alone_*.c"):format(STRICT))
  end)

  describe("found by CMake", function()
    local CONFIGURE = 'cmake -S found -DCMAKE_PREFIX_PATH="$PWD/moved" '
    setup(function() site:run(CONFIGURE .. "-B out '-DNEEDED=host;host_static'; cmake --build out") end)

    for _, program in ipairs({ "game", "both" }) do
      it("plays " .. program .. " on the host's shared library, ahead of any other", function()
        assert.equal(Site.ENDING, site:run("out/" .. program))
        assert.equal("libtidelock_host.so.2", site:libraries("out/" .. program):match("libtidelock%S+"))
      end)
    end

    for _, program in ipairs({ "game_static", "both_static" }) do
      it("plays " .. program .. " with no shared library of ours", function()
        assert.equal(Site.ENDING, site:run("out/" .. program))
        assert.not_matches("libtidelock", site:libraries("out/" .. program))
      end)
    end

    for program, library in pairs({ watcher = "libtidelock_client.so.2", watcher_static = false }) do
      it("joins the command's game with " .. program .. ", which has no Lua", function()
        assert.equal(Site.ENDING, site:watch(TIDELOCK, "out/" .. program))
        assert.equal(library, site:libraries("out/" .. program):match("libtidelock%S+") or false)
        assert.not_matches("liblua", site:libraries("out/" .. program))
        assert.not_matches(" luaL?_", site:run("nm out/" .. program))
      end)
    end

    for program, library in pairs({ own_socket = "libtidelock_core.so.2", own_socket_static = false }) do
      it("joins the command's game with " .. program .. ", which loads only libsodium", function()
        assert.equal(Site.ENDING, site:watch(TIDELOCK, "out/" .. program))
        local loaded = site:libraries("out/" .. program)
        assert.equal(library, loaded:match("libtidelock%S+") or false)
        for name in loaded:gmatch("(lib[%w_]+)%.so%S* =>") do
          assert.is_truthy(
            (" libtidelock_core libsodium libm libc libpthread "):find(" " .. name .. " ", 1, true),
            name
          )
        end
      end)
    end

    it("offers all but the static host where Lua's headers are absent, and says why", function()
      local without_lua = Site.without_packages("lua*") .. CONFIGURE .. "-B lean "
      site:run(without_lua .. "'-DNEEDED=client_static;host'")
      assert.matches("host_static%s+if%s+it%s+also%s+finds%s+lua", site:refusal(without_lua .. "-DNEEDED=host_static"))
    end)
  end)

  it("builds as the manual says, by CMake and by pkg-config", function()
    local samples = {}
    for _, sample in ipairs(require("spec.docs.support.pages").samples("docs/install.md")) do
      samples[sample.text:match("^[%w_]+")] = sample.text
    end
    site:run("mkdir manual; cp game.c manual/server.c; cp watcher.c manual/game.c; cp watch.h manual")
    local head = "cmake_minimum_required(VERSION 3.16)\nproject(Manual C)\n"
    local programs = "add_executable(server server.c)\nadd_executable(game game.c)\n"
    site.folder:write("manual/CMakeLists.txt", head .. programs .. samples.find_package)
    site:run('cmake -S manual -B manual/out -DCMAKE_PREFIX_PATH="$PWD/moved"; cmake --build manual/out')
    assert.equal(Site.ENDING, site:run("manual/out/server"))
    assert.matches("/policies\n$", site:run(PKG_CONFIG .. "cd manual\n" .. samples.cc))
  end)

  describe("found by pkg-config", function()
    local function build(line) return site:run(PKG_CONFIG .. line .. " -o program; ./program") end

    it("plays from C++", function()
      local line = "c++ -std=c++17 %s -x c++ game.c $(pkg-config --cflags --libs tidelock-host)"
      assert.equal(Site.ENDING, build(line:format(STRICT)))
    end)

    it("plays with the client's library ahead of the host's", function()
      assert.equal(Site.ENDING, build("cc game.c -ltidelock_client $(pkg-config --cflags --libs tidelock-host)"))
      assert.equal("libtidelock_client.so.2", site:libraries("program"):match("libtidelock%S+"))
    end)

    it("plays statically", function()
      local flags =
        "$(pkg-config --cflags --libs --static tidelock-host | sed -E 's/-l(tidelock_[a-z]+)/-l:lib\\1.a/g')"
      assert.equal(Site.ENDING, build("cc game.c " .. flags))
      assert.not_matches("libtidelock", site:libraries("program"))
    end)

    it("gives a client no Lua", function()
      local flags = site:run(PKG_CONFIG .. "pkg-config --cflags --libs --static tidelock-client")
      assert.not_matches("%-llua", flags)
      site:run("cc watcher.c -o program " .. flags)
      local libraries = site:run(PKG_CONFIG .. 'printf %s "$LD_LIBRARY_PATH"')
      assert.equal(Site.ENDING, site:watch(TIDELOCK, ("LD_LIBRARY_PATH=%s ./program"):format(shell.quote(libraries))))
    end)

    it("gives the core only libsodium", function()
      assert.equal("libsodium\n", site:run(PKG_CONFIG .. "pkg-config --print-requires-private tidelock-core"))
      site:run(
        PKG_CONFIG
          .. "cc own_socket.c -o program $(pkg-config --cflags --libs tidelock-core) -Wl,-rpath,$LD_LIBRARY_PATH"
      )
      assert.equal(Site.ENDING, site:watch(TIDELOCK, "./program"))
    end)

    it("names the stock policies", function()
      local listing = site:run(PKG_CONFIG .. 'ls "$(pkg-config --variable=policydir tidelock-host)"')
      assert.equal(shell.output("ls scripts/policies"), listing)
    end)
  end)

  it("has the module, with its annotations", function()
    assert.equal(Site.ENDING, site:play("moved/lib/lua/" .. Site.LUA_ABI))
    assert.matches("^%-%-%-@meta tidelock", site.folder:read("moved/share/tidelock/types/tidelock.d.lua"))
  end)

  describe("has a command that", function()
    local POLICY = " --policy moved/share/tidelock/policies/default.lua"

    it("starts a project whose spec passes", function()
      local output = site:run(TIDELOCK .. " init meadow; cd meadow; busted")
      assert.matches("[1-9] successes / 0 failures / 0 errors", output)
      assert.matches(site.path .. "/moved/lib/lua/", site.folder:read("meadow/.busted"), 1, true)
      assert.equal(site:run("ls meadow/types"), site:run("ls moved/share/tidelock/types"))
    end)

    it("serves a stock policy to bots", function()
      site:serve(TIDELOCK, "--crowd 20" .. POLICY, function(address)
        local figures = json.decode(site:run(("%s bots --connect %s --seconds 1 --json"):format(TIDELOCK, address)))
        assert.same({ 1, 0 }, { figures.connected, figures.disconnects })
      end)
    end)

    it("serves its own pages", function()
      if not HAS_WEB then return pending("this build has no HTTP") end
      site:serve(TIDELOCK, "--crowd 20" .. POLICY .. " --web 127.0.0.1:0 --inspect", function(_, job)
        local web, inspector = job:read_line():match("127[%d.:]+"), job:read_line():match("127[%d.:]+")
        assert.matches(" 200 ", fetch(inspector, "/main.js"))
        assert.matches(HAS_BROWSER_CLIENT and " 200 " or " 404 ", fetch(web, "/tidelock/tidelock.wasm"))
      end)
    end)

    it("simulates a trace", function()
      site.folder:write("walk.csv", "time,id,x,y,z,yaw\n0,1,0,0,0,0\n1,1,1,0,0,0\n2,1,2,0,0,0\n")
      assert.is_true(
        json.decode(site:run(TIDELOCK .. " sim --trace walk.csv --json" .. POLICY)).state_bytes_per_second > 0
      )
    end)
  end)
end)

describe("the .deb", function()
  local site
  local function field(name) return site:run("dpkg-deb --field tidelock_*.deb " .. name):match("(.-)\n$") end

  setup(function()
    site = Site.new()
    site:run(
      ("cpack --config %s; dpkg-deb --extract tidelock_*.deb ."):format(shell.quote(Site.BUILD .. "/CPackConfig.cmake"))
    )
  end)
  teardown(function() site:remove() end)

  it("says what it is, and has the licence", function()
    assert.same({ "tidelock", tl.version }, { field("Package"), field("Version") })
    assert.matches("^State sync engine[^\n]*\n A host", field("Description"))
    assert.matches("^MIT License", site.folder:read("usr/share/doc/tidelock/copyright"))
  end)

  it("depends on the packages of all that it loads, and of all that pkg-config looks for", function()
    local owners = site:run([[export PKG_CONFIG_PATH=$(dirname "$(find usr -name tidelock-host.pc)")
loaded=$(objdump -p usr/bin/tidelock | awk '$1 == "NEEDED" { print "*/" $2 }')
sought=$(pkg-config --print-requires-private tidelock-host tidelock-client tidelock-core |
  awk '{ print "*/" $1 ".pc" }')
set -f; for pattern in $loaded $sought; do dpkg-query --search $pattern | cut -d: -f1 | xargs; done]])
    assert.matches("libuv1%-dev", owners)
    local depends = " " .. field("Depends"):gsub(",", " ") .. " "
    for line in owners:gmatch("[^\n]+") do
      local is_met = false
      for package in line:gmatch("%S+") do
        is_met = is_met or depends:find(" " .. package .. " ", 1, true) ~= nil
      end
      assert(is_met, ("none of %s is in%s"):format(line, depends))
    end
  end)

  it("plays by its libraries, found through Debian's link /lib, and by its command", function()
    site:run("ln -s usr/lib lib")
    site:run('cmake -S found -B out -DCMAKE_PREFIX_PATH="$PWD"; cmake --build out --target game watcher own_socket')
    assert.equal(Site.ENDING, site:run("out/game"))
    assert.equal(Site.ENDING, site:watch("usr/bin/tidelock", "out/watcher"))
    assert.equal(Site.ENDING, site:watch("usr/bin/tidelock", "out/own_socket"))
  end)

  it("plays by its module, from where Debian's Lua looks", function()
    local paths = site:run(shell.INTERPRETER .. " -e 'io.write(package.cpath)'")
    assert.equal(Site.ENDING, site:play(assert(paths:match(";/(usr/lib/[^;]+)/%?%.so"))))
  end)
end)
