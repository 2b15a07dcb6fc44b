spec_program(work cost/support/work.c $<TARGET_OBJECTS:tidelock_module_parts>)
foreach(symbol tl_sight_decide tl_post_send tl_verdict_for tl_world_position)
  target_link_options(tidelock_spec_work PRIVATE -Wl,--wrap=${symbol})
endforeach()
