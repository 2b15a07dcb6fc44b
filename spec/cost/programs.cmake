spec_program(work cost/support/work.c $<TARGET_OBJECTS:tidelock_module_parts>)
foreach(symbol tl_relevance_decide tl_messages_send tl_classify tl_world_position)
  target_link_options(tidelock_spec_work PRIVATE -Wl,--wrap=${symbol})
endforeach()
