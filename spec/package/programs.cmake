# The specs build these against an installed Tidelock. This target only gives the linter their compile commands.
add_library(tidelock_spec_harbour OBJECT EXCLUDE_FROM_ALL package/support/harbour/game.c
  package/support/harbour/own_socket.c package/support/harbour/watcher.c)
target_link_libraries(tidelock_spec_harbour PRIVATE Tidelock::host)
