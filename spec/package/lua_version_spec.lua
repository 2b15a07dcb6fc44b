local Folder = require("spec.support.folder")
local shell = require("spec.support.shell")

if shell.INTERPRETER == "luajit" then return pending("finding Lua 5.4 (one Lua is enough for it)") end

local PROJECT = [[cmake_minimum_required(VERSION 3.16)
project(Probe C)
find_package(PkgConfig REQUIRED)
include(${ROOT}/bindings/lua_support/lua.cmake)
message("chose ${lua_needs}")
]]

describe("configuring for Lua 5.4", function()
  local folder
  setup(function()
    folder = Folder.new()
    folder:write("CMakeLists.txt", PROJECT)
  end)
  teardown(function() folder:remove() end)

  -- On a system with just these versions, by their names for pkg-config. One build folder sees them all in turn.
  local function configure(versions, header)
    shell.output(("rm -f '%s'/*.pc"):format(folder.path))
    for name, version in pairs(versions) do
      folder:write(
        name .. ".pc",
        ("Name: Lua\nDescription: Lua\nVersion: %s\nCflags: -I%s\n"):format(version, folder.path)
      )
    end
    folder:write("lua.h", ('#define LUA_VERSION_NUM %d\n#define LUA_RELEASE "Lua"\n'):format(header or 504))
    local line =
      "F='%s'; PKG_CONFIG_PATH= PKG_CONFIG_LIBDIR=$F cmake -S $F -B $F/out -DROOT=\"$PWD\" 2>&1; echo status $?"
    return (shell.output(line:format(folder.path)):gsub("%s+", " "))
  end

  it("takes 5.4 under any name, even beside 5.5", function()
    assert.matches("chose lua54>=5.4;lua54<5.5 .* status 0", configure({ lua = "5.5.0", lua54 = "5.4.8" }))
    assert.matches("chose lua>=5.4;lua<5.5 .* status 0", configure({ lua = "5.4.8" }))
  end)

  it("stops at any other, and names it", function()
    for _, version in ipairs({ "5.5.0", "5.3.6" }) do
      assert.matches('needs Lua 5.4.* "lua" is version ' .. version .. ".* status 1", configure({ lua = version }))
    end
  end)

  it(
    "stops at the headers of another",
    function() assert.matches("the lua.h that the compiler finds .* status 1", configure({ lua = "5.4.8" }, 505)) end
  )
end)
