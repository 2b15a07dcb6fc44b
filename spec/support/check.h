/* Ends a program at the first call that fails. Give each call `&error`. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "tidelock/types.h"

static _Thread_local tl_error error;

static inline void check(tl_status status) {
  if (status != TL_OK) fprintf(stderr, "%s\n", error.message), exit(1);
}
