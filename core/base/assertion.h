/* TL_ASSERT states an invariant that only a bug in Tidelock can break. Bad input, from a packet, a file, a script or a
 * caller, is an error and never an assertion.
 *
 * Assertions are checked where TL_ASSERTS is defined: with sanitizers, and with the CMake option TIDELOCK_ASSERTS.
 * Elsewhere the condition is compiled but not evaluated, so it must have no side effects. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "base/compiler.h"

#ifdef TL_ASSERTS
/* Defined here, so that a library without assertions never refers to `abort`. */
TL_NORETURN static inline void tl_assertion_failed(const char *condition, const char *file, int line) {
  fprintf(stderr, "%s:%d: assertion failed: %s\n", file, line, condition);
  abort();
}
#define TL_ASSERT(condition) (TL_LIKELY(condition) ? (void)0 : tl_assertion_failed(#condition, __FILE__, __LINE__))
#else
#define TL_ASSERT(condition) ((void)sizeof !(condition))
#endif
