/* Reports failures: a function returns a tl_status, and describes it in the caller's tl_error, which may be NULL. */
#pragma once

#include "base/assertion.h"
#include "tidelock/types.h"

TL_PRINTF(3) void tl_describe(tl_error *error, tl_status status, const char *format, ...);

/* A macro, so that compilers and analysers see which status comes back. */
#define tl_fail(error, status, ...) (tl_describe(error, status, __VA_ARGS__), (tl_status)(status))
#define tl_fail_memory(error) tl_fail(error, TL_NO_MEMORY, "out of memory")

#define TL_TRY(call)                  \
  do {                                \
    tl_status tried = (call);         \
    if (tried != TL_OK) return tried; \
  } while (0)

/* Puts context in front of the message of a failure. */
TL_PRINTF(2) void tl_error_prefix(tl_error *error, const char *format, ...);

/* Formats onto the end of a message, in a buffer of `room` bytes. What does not fit is cut off. */
TL_PRINTF(3) void tl_text_append(char *text, size_t room, const char *format, ...);

/* Copies a caller's size-versioned options over zeroes. */
tl_status tl_options_read(void *options, size_t size, const void *given, tl_error *error);
