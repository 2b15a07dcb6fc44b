# The browser client. It leaves an npm package in web/, and the files that a page needs in `web_page_files`.
set(web_source ${CMAKE_CURRENT_LIST_DIR})
set(web_package ${PROJECT_BINARY_DIR}/web)
set(web_page_files "")
add_custom_target(tidelock_web ALL)
if(NOT TIDELOCK_WEB)
  message(STATUS "The browser client is left out: TIDELOCK_WEB is off")
  return()
endif()

find_program(TIDELOCK_WASM_CLANG clang DOC "A clang that can link for wasm32-wasi")
set(web_flags --target=wasm32-wasi -mexec-model=reactor)
file(WRITE ${PROJECT_BINARY_DIR}/CMakeFiles/wasm_probe.c "#include <stdlib.h>\n")
execute_process(COMMAND ${TIDELOCK_WASM_CLANG} ${web_flags} wasm_probe.c -o wasm_probe.wasm
  WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/CMakeFiles RESULT_VARIABLE web_probe OUTPUT_QUIET ERROR_QUIET)
if(NOT web_probe EQUAL 0)
  message(STATUS "The browser client is left out: it needs clang with its wasm32 runtime, lld and wasi-libc")
  return()
endif()

# The client's core without its cryptography, which TLS replaces. The linker keeps what the exports reach.
set(core ${PROJECT_SOURCE_DIR}/core)
file(GLOB web_sources CONFIGURE_DEPENDS ${web_source}/*.c)
list(APPEND web_sources ${core_sources})
list(FILTER web_sources EXCLUDE REGEX "/core/link/netcode/|/caller_transport[.]c$")
list(APPEND web_sources ${core}/link/netcode/public_token.c)
file(GLOB_RECURSE web_headers CONFIGURE_DEPENDS ${web_source}/*.h ${core}/*.h)
list(APPEND web_flags -std=c11 -Os -flto -mbulk-memory -mnontrapping-fptoint -msign-ext ${portable_flags}
  -I${core} -I${core}/include -I${PROJECT_SOURCE_DIR}/bindings
  -Wl,--strip-debug,--compress-relocations,--stack-first,-z,stack-size=262144)
file(MAKE_DIRECTORY ${web_package})

# The lowest addresses are the far end of the stack, so Binaryen may fold small offsets into loads and stores.
find_program(TIDELOCK_WASM_OPT wasm-opt DOC "Binaryen's optimizer, which makes the browser client smaller")
set(web_shrink "")
if(TIDELOCK_WASM_OPT)
  set(web_shrink COMMAND ${TIDELOCK_WASM_OPT} -Os --low-memory-unused --strip-producers --enable-bulk-memory
    --enable-nontrapping-float-to-int --enable-sign-ext ${web_package}/tidelock.wasm -o ${web_package}/tidelock.wasm)
endif()
add_custom_command(OUTPUT ${web_package}/tidelock.wasm DEPENDS ${web_sources} ${web_headers} VERBATIM
  COMMAND ${TIDELOCK_WASM_CLANG} ${web_flags} ${web_sources} -o ${web_package}/tidelock.wasm ${web_shrink})

add_custom_command(OUTPUT ${web_package}/bundled_wasm.js DEPENDS ${web_package}/tidelock.wasm ${web_source}/hex.cmake
  VERBATIM COMMAND ${CMAKE_COMMAND} -DINPUT=${web_package}/tidelock.wasm -DOUTPUT=${web_package}/bundled_wasm.js
  -P ${web_source}/hex.cmake)

set(web_files ${web_package}/tidelock.wasm ${web_package}/bundled_wasm.js)
file(GLOB web_originals CONFIGURE_DEPENDS ${web_source}/package/*)
foreach(original ${web_originals} ${PROJECT_SOURCE_DIR}/LICENSE)
  get_filename_component(name ${original} NAME)
  add_custom_command(OUTPUT ${web_package}/${name} DEPENDS ${original} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy ${original} ${web_package}/${name})
  list(APPEND web_files ${web_package}/${name})
endforeach()
configure_file(${web_source}/package.json.in ${web_package}/package.json @ONLY)
add_custom_target(tidelock_web_package DEPENDS ${web_files})
add_dependencies(tidelock_web tidelock_web_package)

set(web_page_files ${web_files})
list(FILTER web_page_files INCLUDE REGEX "\\.(js|wasm)$")
list(FILTER web_page_files EXCLUDE REGEX "/(node|bundled|bundled_wasm)\\.js$")
