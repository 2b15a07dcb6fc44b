spec_program(stalls client/support/stalls.c)
