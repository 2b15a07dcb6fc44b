# All that needs Lua: the host's library, the Lua module and the command, with the files that are built into them.

# Builds files below `root` into a C file, whose path goes in the variable named by `symbol`.
function(tidelock_embed_files symbol root files)
  set(script ${PROJECT_SOURCE_DIR}/bindings/lua_support/embed.cmake)
  set(output ${PROJECT_BINARY_DIR}/${symbol}.c)
  add_custom_command(OUTPUT ${output} DEPENDS ${files} ${script} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DSYMBOL=${symbol} -DROOT=${root} "-DFILES=${files}" ${ARGN}
    -P ${script})
  set(${symbol} ${output} PARENT_SCOPE)
endfunction()

# Further arguments are more files.
macro(tidelock_embed_lua symbol root folder)
  file(GLOB_RECURSE lua_files CONFIGURE_DEPENDS ${root}/${folder}/*.lua)
  list(FILTER lua_files EXCLUDE REGEX "[.]d[.]lua$")
  list(APPEND lua_files ${ARGN})
  tidelock_embed_files(${symbol} ${root} "${lua_files}")
endmacro()
include(bindings/cli/libraries.cmake)
tidelock_embed_lua(tl_policy_scripts ${PROJECT_SOURCE_DIR}/bindings policy)
tidelock_embed_lua(tl_command_scripts ${PROJECT_SOURCE_DIR}/scripts cli ${argparse_file}
  ${PROJECT_SOURCE_DIR}/scripts/cli/sim/charts.js)
tidelock_embed_lua(tl_module_scripts ${PROJECT_SOURCE_DIR}/bindings/lua tidelock)
file(GLOB_RECURSE starter_files CONFIGURE_DEPENDS scripts/starter/* bindings/lua/types/*.d.lua scripts/policies/*.d.lua
  scripts/cli/bot.d.lua)
tidelock_embed_files(tl_starter_files ${PROJECT_SOURCE_DIR} "${starter_files}" -DKEEP_NAMES=ON)
tidelock_embed_files(tl_web_files ${web_package} "${web_page_files}")
file(GLOB inspector_files CONFIGURE_DEPENDS bindings/web/inspector/*)
tidelock_embed_files(tl_inspector_files ${PROJECT_SOURCE_DIR}/bindings/web/inspector "${inspector_files};${chart_file}")

set(host_needs PkgConfig::TIDELOCK_CLIENT_NEEDS PkgConfig::TIDELOCK_HOST_NEEDS)
tidelock_parts(host "${host_needs}" ${host_sources} ${tl_policy_scripts} ${tl_web_files} ${tl_inspector_files})
add_dependencies(tidelock_host_parts tidelock_web)
tidelock_parts(module "${host_needs}" ${module_sources} ${tl_module_scripts})

# The host calls the client's hidden functions, so its shared library holds the whole client too. Naming the client's
# library as a dependency puts it after the host's in a program that links both, where it then goes unused.
tidelock_library(host PARTS host NEEDS ${host_needs})
target_link_libraries(tidelock_host PUBLIC tidelock_client)
target_sources(tidelock_host_shared PRIVATE
  $<TARGET_OBJECTS:tidelock_client_parts> $<TARGET_OBJECTS:tidelock_core_parts>)
target_link_libraries(tidelock_host_shared INTERFACE tidelock_client_shared)

# The module must use its interpreter's Lua, so it links none.
add_library(tidelock_module MODULE $<TARGET_OBJECTS:tidelock_module_parts> $<TARGET_OBJECTS:tidelock_host_parts>)
set_target_properties(tidelock_module PROPERTIES
  PREFIX "" OUTPUT_NAME tidelock LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lua)
target_link_libraries(tidelock_module PRIVATE tidelock_client)
tidelock_export_only(tidelock_module luaopen_tidelock)
# libuv runs code at exit, and sanitizers name symbols then.
target_link_options(tidelock_module PRIVATE -Wl,-z,nodelete)

if(has_command_needs)
  add_executable(tidelock ${command_sources} ${tl_command_scripts} ${tl_starter_files}
    $<TARGET_OBJECTS:tidelock_module_parts>)
  target_include_directories(tidelock PRIVATE core bindings)
  target_link_libraries(tidelock PRIVATE tidelock_host tidelock_csv PkgConfig::TIDELOCK_CLIENT_NEEDS)
endif()
