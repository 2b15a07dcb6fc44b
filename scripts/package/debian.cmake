# Lets `cpack` make one .deb of all that is installed.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_NAME tidelock)
set(CPACK_PACKAGE_VERSION ${PROJECT_VERSION})
set(CPACK_PACKAGE_CONTACT Tidelock)
set(CPACK_PACKAGE_DESCRIPTION "A host replicates entities to clients over encrypted UDP and streams, and each
client plays them back smoothly. Who sees what, how often and how exactly is a
Lua policy that can change while players stay connected.

This package has the tidelock command, the C libraries (host, client and core)
with their headers, the Lua module and the stock policies.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

set(depends libc6-dev pkg-config libuv1-dev libsodium-dev libjansson-dev)
if(TIDELOCK_WEB)
  list(APPEND depends libwebsockets-dev libssl-dev)
endif()
if(TIDELOCK_LUA_ABI STREQUAL 5.4)
  list(APPEND depends liblua5.4-dev)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "lua5.4, lua-busted")
else()
  list(APPEND depends libluajit-5.1-dev)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "luajit, lua-busted")
endif()
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

# Under /usr, Debian's LuaJIT looks for modules only in the architecture's folder.
if(CMAKE_LIBRARY_ARCHITECTURE)
  set(links ${PROJECT_BINARY_DIR}/package/links-${TIDELOCK_LUA_ABI})
  set(folder ${links}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/lua/${TIDELOCK_LUA_ABI})
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ../../../../${module_folder}/tidelock.so ${folder}/tidelock.so SYMBOLIC)
  set(CPACK_INSTALLED_DIRECTORIES ${links} .)
endif()
include(CPack)
