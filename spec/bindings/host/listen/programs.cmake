spec_program(other_token bindings/host/listen/support/other_token.c)
spec_program(odd_machine bindings/host/listen/support/odd_machine.c)
target_link_options(tidelock_spec_odd_machine PRIVATE -Wl,--wrap=uv_gettimeofday -Wl,--wrap=uv_hrtime
  -Wl,--wrap=getaddrinfo)
