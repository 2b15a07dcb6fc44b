# A game that has Tidelock's source as a subdirectory, and links only a client.
cmake_minimum_required(VERSION 3.16)
project(Harbour C)
add_subdirectory(${TIDELOCK_SOURCE} tidelock)

add_executable(own_socket ../own_socket.c)
target_link_libraries(own_socket PRIVATE Tidelock::core)
if(TARGET Tidelock::client)
  add_executable(watcher ../watcher.c)
  target_link_libraries(watcher PRIVATE Tidelock::client)
endif()
