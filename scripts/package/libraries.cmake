# How sources become libraries. Each source is compiled once, into parts that the static and shared libraries share.

# The number in the sonames. Raise it whenever a line of spec/package/abi.txt or symbols.txt has to change or go.
set(abi_version 2)
set(libraries "")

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

# Compiles the further arguments as tidelock_NAME_parts, with the headers of `needs` and no others.
function(tidelock_parts name needs)
  add_library(tidelock_${name}_parts OBJECT ${ARGN})
  target_include_directories(tidelock_${name}_parts PRIVATE core/include core bindings)
  target_link_libraries(tidelock_${name}_parts PRIVATE ${needs})
endfunction()

# Links PARTS into a static and a shared library, which both link NEEDS, and adds the name to `libraries`.
function(tidelock_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PARTS;NEEDS")
  list(TRANSFORM arg_PARTS REPLACE ".+" "$<TARGET_OBJECTS:tidelock_\\0_parts>" OUTPUT_VARIABLE objects)
  set(static tidelock_${name})
  set(shared tidelock_${name}_shared)
  add_library(${static} STATIC ${objects})
  add_library(${shared} SHARED ${objects})
  target_link_libraries(${static} PUBLIC ${arg_NEEDS} m)
  target_link_libraries(${shared} PRIVATE ${arg_NEEDS} m)
  foreach(target ${static} ${shared})
    target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>)
  endforeach()
  set_target_properties(${static} PROPERTIES EXPORT_NAME ${name}_static)
  set_target_properties(${shared} PROPERTIES EXPORT_NAME ${name} OUTPUT_NAME ${static} SOVERSION ${abi_version})
  tidelock_export_only(${shared} ${public_functions})

  add_library(Tidelock::${name}_static ALIAS ${static})
  if(BUILD_SHARED_LIBS AND NOT is_top_level)
    add_library(Tidelock::${name} ALIAS ${shared})
  else()
    add_library(Tidelock::${name} ALIAS ${static})
  endif()
  set(libraries ${libraries} ${name} PARENT_SCOPE)
endfunction()
