spec_program(later_release core/protocol/support/later_release.c)
