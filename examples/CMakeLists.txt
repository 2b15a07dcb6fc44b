# The compiled examples. They see only the public headers, and are built into the build's examples/.
function(example_program name library)
  add_executable(tidelock_example_${name} ${ARGN})
  set_target_properties(tidelock_example_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  target_link_libraries(tidelock_example_${name} PRIVATE Tidelock::${library})
endfunction()

example_program(embed host embed.c)
example_program(animation_client client dialects/animation/client.c)

# A folder with programs of its own describes them itself.
file(GLOB descriptions CONFIGURE_DEPENDS */programs.cmake)
foreach(description ${descriptions})
  include(${description})
endforeach()
