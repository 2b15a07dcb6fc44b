# What `cmake --install` writes. No file names the prefix, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(generated ${PROJECT_BINARY_DIR}/package)
set(data_folder ${CMAKE_INSTALL_DATADIR}/tidelock)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tidelock)
set(doc_folder ${CMAKE_INSTALL_DATAROOTDIR}/doc/tidelock)
# Lua, and `tidelock init`, look here whatever the folder of other libraries.
set(module_folder lib/lua/${TIDELOCK_LUA_ABI})

if(TARGET tidelock)
  install(TARGETS tidelock COMPONENT tools)
endif()
if("host" IN_LIST libraries)
  install(TARGETS tidelock_module DESTINATION ${module_folder} COMPONENT tools)
  file(GLOB annotations CONFIGURE_DEPENDS bindings/lua/types/*.d.lua scripts/policies/*.d.lua scripts/cli/bot.d.lua)
  install(FILES ${annotations} DESTINATION ${data_folder}/types COMPONENT data)
  install(DIRECTORY scripts/policies DESTINATION ${data_folder} COMPONENT data)
  install(FILES ${notices_file} DESTINATION ${doc_folder} COMPONENT data)
endif()
install(FILES LICENSE DESTINATION ${doc_folder} RENAME copyright COMPONENT data)
if(web_page_files)
  install(FILES ${web_files} ${web_package}/package.json DESTINATION ${data_folder}/web COMPONENT data)
endif()

install(FILES ${public_headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tidelock COMPONENT development)
set(export_options NAMESPACE Tidelock:: DESTINATION ${cmake_folder} COMPONENT development)
foreach(library ${libraries})
  install(TARGETS tidelock_${library}_shared EXPORT shared
    LIBRARY COMPONENT libraries NAMELINK_COMPONENT development INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  # Each archive is exported apart, since it can be offered only where its own dependencies are found.
  install(TARGETS tidelock_${library} EXPORT ${library}_static
    ARCHIVE COMPONENT development INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${library}_static FILE ${library}_static_targets.cmake ${export_options})
endforeach()
install(EXPORT shared FILE shared_targets.cmake ${export_options})

list(JOIN libraries ", " library_names)
foreach(needs core_needs client_needs lua_needs)
  list(JOIN ${needs} ", " pc_${needs})
  string(REGEX REPLACE ">=|<" " \\0 " pc_${needs} "${pc_${needs}}")
endforeach()
file(RELATIVE_PATH data_from_cmake ${CMAKE_INSTALL_FULL_LIBDIR}/cmake/Tidelock ${CMAKE_INSTALL_FULL_DATADIR})
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/TidelockConfig.cmake.in ${generated}/TidelockConfig.cmake
  INSTALL_DESTINATION ${cmake_folder})
write_basic_package_version_file(${generated}/TidelockConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${generated}/TidelockConfig.cmake ${generated}/TidelockConfigVersion.cmake
  DESTINATION ${cmake_folder} COMPONENT development)

file(RELATIVE_PATH pc_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_prefix ${pc_prefix})
foreach(folder LIBDIR INCLUDEDIR DATADIR)
  file(RELATIVE_PATH pc_${folder} ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_${folder}})
endforeach()
foreach(library ${libraries})
  configure_file(${CMAKE_CURRENT_LIST_DIR}/tidelock-${library}.pc.in ${generated}/tidelock-${library}.pc @ONLY)
  install(FILES ${generated}/tidelock-${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
endforeach()
