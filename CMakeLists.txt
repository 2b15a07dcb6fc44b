cmake_minimum_required(VERSION 3.16)
project(Tidelock VERSION 0.1.0 LANGUAGES C)

option(TIDELOCK_WERROR "Treat warnings as errors" OFF)
set(TIDELOCK_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# With contraction off, the same world gives the same bytes on every processor.
add_compile_options(-Wall -Wextra -Wconversion -ffp-contract=off -fno-math-errno)
if(TIDELOCK_WERROR)
  add_compile_options(-Werror)
endif()
if(TIDELOCK_SANITIZE)
  add_compile_options(-fsanitize=${TIDELOCK_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g)
  add_link_options(-fsanitize=${TIDELOCK_SANITIZE})
endif()

find_package(PkgConfig REQUIRED)
pkg_search_module(LUA REQUIRED IMPORTED_TARGET lua5.4 lua-5.4 lua54 lua>=5.4)
pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

# Builds the Lua files under root/folder into a C file, whose path goes in the variable named by `symbol`.
function(embed_lua symbol root folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${root}/${folder}/*.lua)
  list(FILTER files EXCLUDE REGEX "\\.d\\.lua$")
  set(script ${PROJECT_SOURCE_DIR}/bindings/lua/embed.cmake)
  set(output ${PROJECT_BINARY_DIR}/${symbol}.c)
  add_custom_command(OUTPUT ${output} DEPENDS ${files} ${script} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DSYMBOL=${symbol} -DROOT=${root} "-DFILES=${files}" -P ${script})
  set(${symbol} ${output} PARENT_SCOPE)
endfunction()
embed_lua(tl_policy_scripts ${PROJECT_SOURCE_DIR}/bindings/lua policy)
embed_lua(tl_command_scripts ${PROJECT_SOURCE_DIR}/scripts cli)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*.c)
file(GLOB uv_sources CONFIGURE_DEPENDS bindings/uv/*.c)
file(GLOB host_sources CONFIGURE_DEPENDS bindings/host/*.c bindings/lua/*.c
  bindings/host/authority/*.c bindings/host/peer/*.c)
file(GLOB_RECURSE policy_sources CONFIGURE_DEPENDS bindings/lua/policy/*.c)
file(GLOB module_sources CONFIGURE_DEPENDS bindings/lua/module/*.c)
file(GLOB command_sources CONFIGURE_DEPENDS bindings/host/command/*.c)
set(private_headers core bindings ${LUA_INCLUDE_DIRS})

# All that a client needs; there is no Lua in it.
add_library(tidelock_client STATIC ${core_sources} ${uv_sources})
target_include_directories(tidelock_client PUBLIC core/include PRIVATE core bindings)
target_link_libraries(tidelock_client PUBLIC PkgConfig::UV PkgConfig::SODIUM PkgConfig::JANSSON m)

# The Lua module must use its interpreter's Lua, so the library is linked by each program instead.
add_library(tidelock_host_parts OBJECT ${host_sources} ${policy_sources} ${tl_policy_scripts})
add_library(tidelock_module_parts OBJECT ${module_sources})
add_library(tidelock_host STATIC $<TARGET_OBJECTS:tidelock_host_parts>)
target_link_libraries(tidelock_host PUBLIC tidelock_client PkgConfig::LUA)
add_library(Tidelock::client ALIAS tidelock_client)
add_library(Tidelock::host ALIAS tidelock_host)

add_library(tidelock_module MODULE $<TARGET_OBJECTS:tidelock_module_parts> $<TARGET_OBJECTS:tidelock_host_parts>)
set_target_properties(tidelock_module PROPERTIES
  PREFIX "" OUTPUT_NAME tidelock LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lua)
# libuv runs code at exit, and sanitizers name symbols then.
target_link_options(tidelock_module PRIVATE -Wl,-z,nodelete)

add_executable(tidelock ${command_sources} ${tl_command_scripts} $<TARGET_OBJECTS:tidelock_module_parts>)
target_link_libraries(tidelock PRIVATE tidelock_host PkgConfig::JANSSON)

foreach(target tidelock_host_parts tidelock_module_parts tidelock_module tidelock)
  target_include_directories(${target} PRIVATE ${private_headers})
  target_link_libraries(${target} PRIVATE tidelock_client)
endforeach()

add_executable(tidelock_example_embed examples/embed.c)
set_target_properties(tidelock_example_embed PROPERTIES
  OUTPUT_NAME embed RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_link_libraries(tidelock_example_embed PRIVATE Tidelock::host)

# Programs that specs and benchmarks run, for parts that Lua does not reach.
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  foreach(source bench/authority.c formats/support/peer_format.c link/support/mesh_scenes.c)
    get_filename_component(name ${source} NAME_WE)
    add_executable(tidelock_spec_${name} spec/${source})
    set_target_properties(tidelock_spec_${name} PROPERTIES
      OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/spec)
    target_include_directories(tidelock_spec_${name} PRIVATE core bindings)
    target_link_libraries(tidelock_spec_${name} PRIVATE tidelock_host)
  endforeach()
endif()
