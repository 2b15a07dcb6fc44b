spec_program(faulty_disk bindings/replay/support/faulty_disk.c $<TARGET_OBJECTS:tidelock_module_parts>)
target_link_options(tidelock_spec_faulty_disk PRIVATE -Wl,--wrap=uv_fs_write -Wl,--wrap=uv_fs_fsync)
