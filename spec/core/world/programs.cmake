spec_program(id_source core/world/support/id_source.c)
