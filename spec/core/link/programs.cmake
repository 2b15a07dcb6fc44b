spec_program(moves core/link/support/moves.c)
target_link_options(tidelock_spec_moves PRIVATE -Wl,--wrap=tl_netcode_decrypt)
spec_program(standard_netcode core/link/support/standard_netcode.c)
