cmake_minimum_required(VERSION 3.16)
# A VERSION here would also become that of a parent project that has none.
project(Tidelock LANGUAGES C DESCRIPTION "State sync engine for multiplayer games")
file(STRINGS core/include/tidelock/types.h version_line REGEX "^#define TL_VERSION ")
string(REGEX MATCH "([0-9]+)[.][0-9]+[.][0-9]+" PROJECT_VERSION "${version_line}")
set(PROJECT_VERSION_MAJOR ${CMAKE_MATCH_1})
string(COMPARE EQUAL ${CMAKE_SOURCE_DIR} ${PROJECT_SOURCE_DIR} is_top_level)

option(TIDELOCK_WERROR "Treat warnings as errors" OFF)
option(TIDELOCK_WEB "WebSocket, HTTP and TLS, through libwebsockets and OpenSSL" ON)
option(TIDELOCK_INSTALL "Build all of Tidelock, and give it install rules" ${is_top_level})
set(TIDELOCK_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(is_top_level)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
elseif(NOT TIDELOCK_INSTALL)
  # A parent project builds only what it links.
  set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_UNITY_BUILD OFF)

# With exact arithmetic, whatever flags a game brings, the same world gives the same bytes on every processor.
set(portable_flags -Wall -Wextra -Wconversion -fno-fast-math -ffp-contract=off -fno-math-errno)
if(TIDELOCK_WERROR)
  list(APPEND portable_flags -Werror)
endif()
add_compile_options(${portable_flags})
if(TIDELOCK_SANITIZE)
  add_compile_options(-fsanitize=${TIDELOCK_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
  add_link_options(-fsanitize=${TIDELOCK_SANITIZE})
endif()

find_package(PkgConfig REQUIRED)
include(bindings/lua/lua.cmake)
set(client_needs libuv libsodium jansson)
if(TIDELOCK_WEB)
  set(web_needs libwebsockets>=4.1 openssl>=1.1.1)
  pkg_check_modules(TIDELOCK_WEB_NEEDS QUIET ${web_needs})
  if(TIDELOCK_WEB_NEEDS_FOUND)
    list(APPEND client_needs ${web_needs})
  else()
    message(STATUS "libwebsockets or OpenSSL is absent: building without WebSocket, HTTP and TLS")
    set(TIDELOCK_WEB OFF)
  endif()
endif()
pkg_check_modules(TIDELOCK_CLIENT_NEEDS REQUIRED IMPORTED_TARGET ${client_needs})

# Builds files below `root` into a C file, whose path goes in the variable named by `symbol`.
function(tidelock_embed_files symbol root files)
  set(script ${PROJECT_SOURCE_DIR}/bindings/lua/embed.cmake)
  set(output ${PROJECT_BINARY_DIR}/${symbol}.c)
  add_custom_command(OUTPUT ${output} DEPENDS ${files} ${script} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DSYMBOL=${symbol} -DROOT=${root} "-DFILES=${files}" ${ARGN}
    -P ${script})
  set(${symbol} ${output} PARENT_SCOPE)
endfunction()

macro(tidelock_embed_lua symbol root folder)
  file(GLOB_RECURSE lua_files CONFIGURE_DEPENDS ${root}/${folder}/*.lua)
  list(FILTER lua_files EXCLUDE REGEX "[.]d[.]lua$")
  tidelock_embed_files(${symbol} ${root} "${lua_files}")
endmacro()
tidelock_embed_lua(tl_policy_scripts ${PROJECT_SOURCE_DIR}/bindings/lua policy)
tidelock_embed_lua(tl_command_scripts ${PROJECT_SOURCE_DIR}/scripts cli)
tidelock_embed_lua(tl_module_scripts ${PROJECT_SOURCE_DIR}/bindings/lua tidelock)
file(GLOB_RECURSE starter_files CONFIGURE_DEPENDS scripts/starter/* bindings/lua/*.d.lua scripts/policies/*.d.lua
  scripts/cli/bot.d.lua)
list(FILTER starter_files EXCLUDE REGEX "/bindings/lua/policy/[^/]*$")
tidelock_embed_files(tl_starter_files ${PROJECT_SOURCE_DIR} "${starter_files}" -DKEEP_NAMES=ON)
include(bindings/web/web.cmake)
tidelock_embed_files(tl_web_files ${web_package} "${web_page_files}")
file(GLOB inspector_files CONFIGURE_DEPENDS bindings/web/inspector/*)
tidelock_embed_files(tl_inspector_files ${PROJECT_SOURCE_DIR}/bindings/web/inspector "${inspector_files}")

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*.c)
file(GLOB uv_sources CONFIGURE_DEPENDS bindings/uv/*.c bindings/uv/channel/*.c bindings/mailbox/*.c)
file(GLOB host_sources CONFIGURE_DEPENDS bindings/host/*.c bindings/lua/*.c bindings/host/inspector/*.c
  bindings/host/authority/*.c bindings/host/dialect/*.c bindings/host/listen/*.c bindings/host/peer/*.c
  bindings/host/recording/*.c)
file(GLOB_RECURSE policy_sources CONFIGURE_DEPENDS bindings/lua/policy/*.c)
file(GLOB module_sources CONFIGURE_DEPENDS bindings/lua/module/*.c)
file(GLOB command_sources CONFIGURE_DEPENDS bindings/host/command/*.c)
if(TIDELOCK_WEB)
  file(GLOB web_sources CONFIGURE_DEPENDS bindings/uv/channel/web/*.c)
  list(APPEND uv_sources ${web_sources})
  set_source_files_properties(bindings/uv/channel/without_web.c PROPERTIES COMPILE_DEFINITIONS TIDELOCK_WEB)
endif()

# Each source is compiled once. The client's parts have no Lua in them.
add_library(tidelock_client_parts OBJECT ${core_sources} ${uv_sources})
add_library(tidelock_host_parts OBJECT ${host_sources} ${policy_sources} ${tl_policy_scripts} ${tl_web_files}
  ${tl_inspector_files})
add_dependencies(tidelock_host_parts tidelock_web)
add_library(tidelock_module_parts OBJECT ${module_sources} ${tl_module_scripts})
include(scripts/package/libraries.cmake)

# The module must use its interpreter's Lua, so it links none.
add_library(tidelock_module MODULE $<TARGET_OBJECTS:tidelock_module_parts> $<TARGET_OBJECTS:tidelock_host_parts>)
set_target_properties(tidelock_module PROPERTIES
  PREFIX "" OUTPUT_NAME tidelock LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lua)
target_link_libraries(tidelock_module PRIVATE tidelock_client)
tidelock_export_only(tidelock_module luaopen_tidelock)
# libuv runs code at exit, and sanitizers name symbols then.
target_link_options(tidelock_module PRIVATE -Wl,-z,nodelete)

add_executable(tidelock ${command_sources} ${tl_command_scripts} ${tl_starter_files}
  $<TARGET_OBJECTS:tidelock_module_parts>)
target_link_libraries(tidelock PRIVATE tidelock_host)

foreach(target tidelock_client_parts tidelock_host_parts tidelock_module_parts tidelock)
  target_include_directories(${target} PRIVATE core/include core bindings)
  target_link_libraries(${target} PRIVATE PkgConfig::TIDELOCK_CLIENT_NEEDS)
endforeach()
target_link_libraries(tidelock_host_parts PRIVATE PkgConfig::TIDELOCK_HOST_NEEDS)
target_link_libraries(tidelock_module_parts PRIVATE PkgConfig::TIDELOCK_HOST_NEEDS)

if(TIDELOCK_INSTALL)
  include(scripts/package/install.cmake)
endif()
if(TIDELOCK_INSTALL AND is_top_level)
  include(scripts/package/debian.cmake)
endif()
if(is_top_level)
  add_subdirectory(examples)
  add_subdirectory(spec)
endif()
