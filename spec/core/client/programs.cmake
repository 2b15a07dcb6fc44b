spec_program(stalls core/client/support/stalls.c)
spec_program(own_transport core/client/support/own_transport.c)
