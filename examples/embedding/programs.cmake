foreach(name own_loop pumped own_transport several threads)
  example_program(${name} host embedding/${name}.c embedding/ferry.c)
endforeach()
target_link_libraries(tidelock_example_threads PRIVATE pthread)
