# Programs that specs and benchmarks run, for parts that Lua does not reach. They are built into the build's spec/.
function(spec_program name)
  add_executable(tidelock_spec_${name} ${ARGN})
  set_target_properties(tidelock_spec_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/spec)
  target_include_directories(tidelock_spec_${name} PRIVATE ${PROJECT_SOURCE_DIR}/core ${PROJECT_SOURCE_DIR}/bindings)
  target_link_libraries(tidelock_spec_${name} PRIVATE tidelock_host)
endfunction()

foreach(source abuse/support/challenges.c abuse/support/endless_flood.c bench/authority.c bench/formats.c
  core/formats/support/peer_format.c bindings/uv/support/channel_scenes.c
  bindings/peer/support/link_scenes.c core/world/support/columns.c)
  get_filename_component(name ${source} NAME_WE)
  spec_program(${name} ${source})
endforeach()

foreach(name baseline frame inspector links loopback replay setting walk)
  spec_program(${name} bench/${name}.c ${PROJECT_SOURCE_DIR}/bindings/cli/crowd.c)
endforeach()

# A folder with programs of many files describes them itself.
file(GLOB descriptions CONFIGURE_DEPENDS */programs.cmake */*/programs.cmake */*/*/programs.cmake)
foreach(description ${descriptions})
  include(${description})
endforeach()
