# Finds the libraries of the `tidelock` command, and Chart.js, which the inspector's page shares with it. It sets:
#   has_command_needs   whether the command can be built; nothing else needs libcsv or argparse
#   argparse_file       argparse.lua, to embed
#   chart_file          chart.min.js, to embed; a blank line if there is no Chart.js
#   notices_file        the licences of what is embedded, to install
set(embedded ${PROJECT_BINARY_DIR}/embedded)
set(argparse_file ${embedded}/argparse.lua)
set(chart_file ${embedded}/chart.min.js)
set(notices_file ${embedded}/third-party-notices)
set(notices "")

find_path(TIDELOCK_CSV_INCLUDE_DIR csv.h DOC "The folder of libcsv's header")
find_library(TIDELOCK_CSV_LIBRARY csv DOC "libcsv")
# Scripts suit any processor, so a cross build may take the build machine's.
set(anywhere PATHS ${CMAKE_PREFIX_PATH} ${CMAKE_SYSTEM_PREFIX_PATH} CMAKE_FIND_ROOT_PATH_BOTH)
find_file(TIDELOCK_ARGPARSE argparse.lua ${anywhere} PATH_SUFFIXES share/lua/${TIDELOCK_LUA_ABI}
  DOC "argparse.lua, of version 0.7")
find_file(TIDELOCK_CHART_JS chart.min.js ${anywhere} PATH_SUFFIXES share/javascript/chart.js
  lib/node_modules/chart.js/dist DOC "chart.min.js, of Chart.js 3")

set(argparse_source "")
if(EXISTS "${TIDELOCK_ARGPARSE}")
  file(READ ${TIDELOCK_ARGPARSE} argparse_source)
endif()
set(has_command_needs OFF)
if(NOT TIDELOCK_CSV_INCLUDE_DIR OR NOT TIDELOCK_CSV_LIBRARY)
  message(STATUS "The tidelock command is left out: it needs libcsv (Debian's libcsv-dev)")
elseif(NOT argparse_source MATCHES "argparse.version = \"0[.][7-9]")
  message(STATUS "The tidelock command is left out: it needs argparse 0.7 (Debian's lua-argparse, or "
    "TIDELOCK_ARGPARSE)")
else()
  set(has_command_needs ON)
  add_library(tidelock_csv INTERFACE)
  target_include_directories(tidelock_csv SYSTEM INTERFACE ${TIDELOCK_CSV_INCLUDE_DIR})
  target_link_libraries(tidelock_csv INTERFACE ${TIDELOCK_CSV_LIBRARY})
  configure_file(${TIDELOCK_ARGPARSE} ${argparse_file} COPYONLY)
  string(REGEX MATCH "^(--[^\n]*\n|\n)+" licence "${argparse_source}")
  string(APPEND notices "The tidelock command loads libcsv, which is under the GNU LGPL, version 2.1 or later.\n\n"
    "The tidelock command contains argparse:\n\n${licence}")
endif()

set(chart_source "")
if(EXISTS "${TIDELOCK_CHART_JS}")
  file(READ ${TIDELOCK_CHART_JS} chart_source)
endif()
if(chart_source MATCHES "^/[*]![^/]*Chart.js v3[.]")
  configure_file(${TIDELOCK_CHART_JS} ${chart_file} COPYONLY)
  # Its banners name the MIT licence without giving the terms, which are also those of our own LICENSE.
  string(REGEX MATCHALL "/[*]!\n( [*] [^\n]*\n)+ [*]/" banners "${chart_source}")
  list(JOIN banners "\n" banners)
  file(READ ${PROJECT_SOURCE_DIR}/LICENSE licence)
  string(REGEX MATCH "Permission is.*" licence "${licence}")
  string(APPEND notices "The host's library, the Lua module and the command contain Chart.js:\n\n"
    "${banners}\n\n${licence}")
else()
  message(STATUS "Reports and the inspector will have no charts: they need Chart.js 3 (Debian's libjs-chart.js, or "
    "TIDELOCK_CHART_JS)")
  file(GENERATE OUTPUT ${chart_file} CONTENT "\n")
endif()
file(WRITE ${notices_file} "${notices}")
