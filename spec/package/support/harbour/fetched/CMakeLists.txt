# A game in C++, with settings of its own that would harm Tidelock if it took them on.
cmake_minimum_required(VERSION 3.16)
project(Harbour CXX)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_UNITY_BUILD ON)
add_compile_options(-ffast-math)

set(TIDELOCK_WEB OFF)
include(FetchContent)
FetchContent_Declare(tidelock GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
get_cmake_property(before CACHE_VARIABLES)
FetchContent_MakeAvailable(tidelock)
get_cmake_property(added CACHE_VARIABLES)
list(REMOVE_ITEM added ${before})
file(WRITE ${CMAKE_BINARY_DIR}/added_settings "${added}")

set_source_files_properties(../game.c PROPERTIES LANGUAGE CXX SKIP_UNITY_BUILD_INCLUSION ON)
add_executable(game ../game.c)
target_link_libraries(game PRIVATE Tidelock::host)
