# Finds the Lua that policies and the module run on, as PkgConfig::TIDELOCK_HOST_NEEDS. TIDELOCK_LUA_PC is its name for
# pkg-config, and TIDELOCK_LUA_ABI the version that names its folders of modules.
set(TIDELOCK_LUA 5.4 CACHE STRING "The Lua to build for: 5.4 or luajit")
set_property(CACHE TIDELOCK_LUA PROPERTY STRINGS 5.4 luajit)
if(TIDELOCK_LUA STREQUAL "5.4")
  set(TIDELOCK_LUA_ABI 5.4)
  set(lua_packages lua5.4 lua-5.4 lua54 lua>=5.4)
elseif(TIDELOCK_LUA STREQUAL "luajit")
  set(TIDELOCK_LUA_ABI 5.1)
  set(lua_packages luajit>=2.1)
else()
  message(FATAL_ERROR "TIDELOCK_LUA must be 5.4 or luajit, not \"${TIDELOCK_LUA}\"")
endif()

# Or a build folder that changes its Lua would keep what it found for the other.
if(NOT TIDELOCK_LUA STREQUAL TIDELOCK_LUA_SOUGHT)
  unset(TIDELOCK_HOST_NEEDS_FOUND CACHE)
  set(TIDELOCK_LUA_SOUGHT ${TIDELOCK_LUA} CACHE INTERNAL "")
endif()
pkg_search_module(TIDELOCK_HOST_NEEDS REQUIRED IMPORTED_TARGET ${lua_packages})
set(TIDELOCK_LUA_PC ${TIDELOCK_HOST_NEEDS_MODULE_NAME})
