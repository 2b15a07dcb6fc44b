# Finds the Lua that policies and the module run on, as PkgConfig::TIDELOCK_HOST_NEEDS. `lua_needs` is what pkg-config
# is asked for, and TIDELOCK_LUA_ABI the version that names its folders of modules. Without that Lua, `lua_needs`
# is empty, or with `needs_host` configuring stops.
set(TIDELOCK_LUA 5.4 CACHE STRING "The Lua to build for: 5.4 or luajit")
set_property(CACHE TIDELOCK_LUA PROPERTY STRINGS 5.4 luajit)
if(TIDELOCK_LUA STREQUAL "5.4")
  set(TIDELOCK_LUA_ABI 5.4)
  set(lua_title "Lua 5.4")
  set(lua_packages lua5.4 lua-5.4 lua54 lua)
  set(lua_bounds >=5.4 <5.5)
elseif(TIDELOCK_LUA STREQUAL "luajit")
  set(TIDELOCK_LUA_ABI 5.1)
  set(lua_title "LuaJIT 2.1")
  set(lua_packages luajit)
  set(lua_bounds >=2.1)
else()
  message(FATAL_ERROR "TIDELOCK_LUA must be 5.4 or luajit, not \"${TIDELOCK_LUA}\"")
endif()

# Nothing is taken from the cache, as the system's Lua may have been upgraded since.
set(lua_others "")
set(lua_needs "")
foreach(package IN LISTS lua_packages)
  unset(TIDELOCK_LUA_CANDIDATE_FOUND CACHE)
  pkg_check_modules(TIDELOCK_LUA_CANDIDATE QUIET ${package})
  if(TIDELOCK_LUA_CANDIDATE_FOUND)
    list(TRANSFORM lua_bounds PREPEND ${package} OUTPUT_VARIABLE lua_needs)
    unset(TIDELOCK_HOST_NEEDS_FOUND CACHE)
    pkg_check_modules(TIDELOCK_HOST_NEEDS QUIET IMPORTED_TARGET ${lua_needs})
    if(TIDELOCK_HOST_NEEDS_FOUND)
      break()
    endif()
    set(lua_needs "")
    string(APPEND lua_others " Its \"${package}\" is version ${TIDELOCK_LUA_CANDIDATE_VERSION}.")
  endif()
endforeach()

# Another Lua stops a build of Tidelock itself, whose user will want the host. A parent project may want only a client.
if(NOT lua_needs)
  list(JOIN lua_packages ", " lua_packages)
  string(CONCAT lua_fault "needs ${lua_title}, and pkg-config has none as ${lua_packages}.${lua_others} "
    "Install its development package, or add its folder to PKG_CONFIG_PATH. TIDELOCK_LUA chooses 5.4 or luajit.")
  if(needs_host OR (lua_others AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR))
    message(FATAL_ERROR "Tidelock ${lua_fault} TIDELOCK_HOST=OFF builds the client's libraries alone.")
  endif()
  message(STATUS "Building Tidelock's client libraries alone: the host ${lua_fault}")
  return()
endif()

# The headers of another Lua, as in /usr/local/include, can hide those that pkg-config means.
string(REPLACE "." "0" lua_number ${TIDELOCK_LUA_ABI})
set(lua_probe ${PROJECT_BINARY_DIR}/CMakeFiles/lua_probe.c)
file(WRITE ${lua_probe} "#include <lua.h>\n_Static_assert(LUA_VERSION_NUM == ${lua_number}, LUA_RELEASE);\n"
  "int main(void) { return 0; }\n")
try_compile(TIDELOCK_LUA_HEADERS_MATCH ${PROJECT_BINARY_DIR} ${lua_probe}
  CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${TIDELOCK_HOST_NEEDS_INCLUDE_DIRS}" OUTPUT_VARIABLE lua_complaint)
if(NOT TIDELOCK_LUA_HEADERS_MATCH)
  message(FATAL_ERROR "Tidelock needs ${lua_title}, and the lua.h that the compiler finds is not its own:\n"
    "${lua_complaint}")
endif()
