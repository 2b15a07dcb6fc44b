if(NOT has_command_needs)
  return() # The reader of traces is the command's.
endif()
# Every build has the targets, to replay inputs. The one that run.sh makes also has libFuzzer.
file(GLOB_RECURSE fuzz_sources CONFIGURE_DEPENDS fuzz/*.c)
spec_program(fuzz ${fuzz_sources} ${PROJECT_SOURCE_DIR}/bindings/cli/csv.c)
target_link_libraries(tidelock_spec_fuzz PRIVATE tidelock_csv)
target_compile_definitions(tidelock_spec_fuzz PRIVATE SOURCE_ROOT="${PROJECT_SOURCE_DIR}" HAS_WEB=$<BOOL:${TIDELOCK_WEB}>)
if(TIDELOCK_LIBFUZZER)
  target_compile_definitions(tidelock_spec_fuzz PRIVATE HAS_LIBFUZZER)
  target_link_libraries(tidelock_spec_fuzz PRIVATE ${TIDELOCK_LIBFUZZER} stdc++)
  # The harness's own branches would count as coverage.
  target_compile_options(tidelock_spec_fuzz PRIVATE -O0 -fno-sanitize=fuzzer-no-link)
endif()
