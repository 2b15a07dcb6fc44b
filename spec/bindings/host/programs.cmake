spec_program(tick_rate bindings/host/support/tick_rate.c bindings/host/embedding/support/game.c)
target_link_options(tidelock_spec_tick_rate PRIVATE -Wl,--wrap=uv_hrtime)
