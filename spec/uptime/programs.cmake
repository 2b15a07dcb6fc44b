spec_program(uptime uptime/support/main.c uptime/support/game.c uptime/support/players.c uptime/support/aging.c)
spec_program(netcode_sequences uptime/support/netcode_sequences.c)
