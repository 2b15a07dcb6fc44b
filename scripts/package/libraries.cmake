# Links the compiled parts into the client and host libraries, static and shared.

# Hidden visibility is not enough: GCC ignores it for a function that has clones.
function(tidelock_export_only target)
  set(script ${PROJECT_BINARY_DIR}/package/${target}.map)
  # As patterns, since some linkers refuse a plain name that the library lacks.
  list(TRANSFORM ARGN REPLACE "^(.)(.*)" "[\\1]\\2" OUTPUT_VARIABLE patterns)
  file(GENERATE OUTPUT ${script} CONTENT "{ global: ${patterns}; local: *; };\n")
  target_link_options(${target} PRIVATE -Wl,--version-script=${script})
  set_property(TARGET ${target} PROPERTY LINK_DEPENDS ${script})
endfunction()

file(GLOB public_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/core/include/tidelock/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${public_headers})
set(public_functions "")
foreach(header ${public_headers})
  file(READ ${header} text)
  string(REGEX MATCHALL "\nTL_API [^(]+" declarations "${text}")
  list(TRANSFORM declarations REPLACE ".*[ *\n]" "")
  list(APPEND public_functions ${declarations})
endforeach()

add_library(tidelock_client STATIC $<TARGET_OBJECTS:tidelock_client_parts>)
target_link_libraries(tidelock_client PUBLIC PkgConfig::TIDELOCK_CLIENT_NEEDS m)
add_library(tidelock_host STATIC $<TARGET_OBJECTS:tidelock_host_parts>)
target_link_libraries(tidelock_host PUBLIC tidelock_client PkgConfig::TIDELOCK_HOST_NEEDS)

add_library(tidelock_client_shared SHARED $<TARGET_OBJECTS:tidelock_client_parts>)
target_link_libraries(tidelock_client_shared PRIVATE PkgConfig::TIDELOCK_CLIENT_NEEDS m)
# The host calls the client's hidden functions, so its library holds the whole client too. Naming the client's library
# as a dependency puts it after the host's in a program that links both, where it then goes unused.
add_library(tidelock_host_shared SHARED $<TARGET_OBJECTS:tidelock_host_parts> $<TARGET_OBJECTS:tidelock_client_parts>)
target_link_libraries(tidelock_host_shared PRIVATE PkgConfig::TIDELOCK_CLIENT_NEEDS PkgConfig::TIDELOCK_HOST_NEEDS m
  INTERFACE tidelock_client_shared)

foreach(library client host)
  set_target_properties(tidelock_${library} PROPERTIES EXPORT_NAME ${library}_static)
  set_target_properties(tidelock_${library}_shared PROPERTIES EXPORT_NAME ${library} OUTPUT_NAME tidelock_${library}
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  tidelock_export_only(tidelock_${library}_shared ${public_functions})
  add_library(Tidelock::${library}_static ALIAS tidelock_${library})
  if(BUILD_SHARED_LIBS AND NOT is_top_level)
    add_library(Tidelock::${library} ALIAS tidelock_${library}_shared)
  else()
    add_library(Tidelock::${library} ALIAS tidelock_${library})
  endif()
endforeach()
foreach(target tidelock_client tidelock_client_shared)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>)
endforeach()
