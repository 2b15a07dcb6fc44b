spec_program(stalls core/client/support/stalls.c)
