spec_program(tick_rate host/support/tick_rate.c embedding/support/cast.c)
target_link_options(tidelock_spec_tick_rate PRIVATE -Wl,--wrap=uv_hrtime)
