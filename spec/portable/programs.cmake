# One program, built for this machine, for WebAssembly and for aarch64. It has no Lua, so one kind of build is enough.
if(TIDELOCK_SANITIZE OR TIDELOCK_LUA STREQUAL luajit)
  return()
endif()
file(GLOB portable_sources CONFIGURE_DEPENDS portable/*.c)
spec_program(portable ${portable_sources})

set(portable_folder ${PROJECT_BINARY_DIR}/spec/portable_objects)
set(aarch64_flags --target=aarch64-linux-gnu -fuse-ld=lld -static)
file(WRITE ${portable_folder}/probe.c "#include <stdlib.h>\nint main(void) { return EXIT_SUCCESS; }\n")
execute_process(COMMAND ${TIDELOCK_WASM_CLANG} ${aarch64_flags} probe.c -o probe
  WORKING_DIRECTORY ${portable_folder} RESULT_VARIABLE aarch64_probe OUTPUT_QUIET ERROR_QUIET)
if(NOT web_probe EQUAL 0 OR NOT aarch64_probe EQUAL 0)
  return()
endif()

set(core ${PROJECT_SOURCE_DIR}/core)
file(GLOB portable_core CONFIGURE_DEPENDS ${core}/formats/anim.c ${core}/formats/components.c ${core}/formats/quant.c)
list(APPEND portable_core ${core_sources} ${host_sources})
list(FILTER portable_core INCLUDE REGEX "^${core}/")
list(FILTER portable_core EXCLUDE REGEX "/core/(link/netcode|recording|peer)/|/(stream_client|happy_eyeballs|connection|caller_transport)[.]c$")
file(GLOB_RECURSE portable_headers CONFIGURE_DEPENDS portable/*.h ${core}/*.h)

# Adds an object for each source to the list named `objects`.
function(portable_compile objects flags)
  foreach(source ${ARGN})
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
    string(MAKE_C_IDENTIFIER ${name} name)
    set(object ${portable_folder}/${objects}_${name}.o)
    add_custom_command(OUTPUT ${object} DEPENDS ${source} ${portable_headers} VERBATIM
      COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${TIDELOCK_WASM_CLANG} ${flags} -Qunused-arguments -c ${source} -o ${object})
    list(APPEND ${objects} ${object})
  endforeach()
  set(${objects} ${${objects}} PARENT_SCOPE)
endfunction()

function(portable_link name)
  set(program ${PROJECT_BINARY_DIR}/spec/${name})
  set(objects ${ARGN})
  list(FILTER objects INCLUDE REGEX "[.]o$")
  add_custom_command(OUTPUT ${program} DEPENDS ${objects} VERBATIM COMMAND ${TIDELOCK_WASM_CLANG} ${ARGN} -o ${program})
  set(portable_programs ${portable_programs} ${program} PARENT_SCOPE)
endfunction()

separate_arguments(release_flags UNIX_COMMAND ${CMAKE_C_FLAGS_RELEASE})
list(APPEND aarch64_flags -std=gnu11 ${release_flags} ${portable_flags} -I${core} -I${core}/include)
portable_compile(aarch64 "${aarch64_flags}" ${portable_sources} ${portable_core})
portable_link(portable_aarch64 ${aarch64_flags} ${aarch64} -lm)

# For the spec to show that it notices: the same, but one file may round a product and a sum as one.
portable_compile(fused "${aarch64_flags};-ffp-contract=fast" ${core}/client/playback/interpolation.c)
list(FILTER aarch64 EXCLUDE REGEX "core_client_playback_interpolation_c[.]o$")
portable_link(portable_fused ${aarch64_flags} ${aarch64} ${fused} -lm)

list(FILTER portable_sources EXCLUDE REGEX "/main[.]c$")
portable_compile(wasm "${web_flags}" ${portable_sources} ${portable_core} ${PROJECT_SOURCE_DIR}/bindings/web/no_files.c)
portable_link(portable.wasm ${web_flags} ${wasm})

add_custom_target(tidelock_spec_portable_builds DEPENDS ${portable_programs})
