/* Temporary files, which are removed even when a signal ends the command. They belong to its main thread. */
#pragma once

#include <limits.h>
#include <signal.h>

#include "uv/file.h"

typedef struct tl_temporary {
  struct tl_temporary *next;
  uv_file file;
  char path[PATH_MAX]; /* empty while there is none */
} tl_temporary;

/* Makes one in the folder of `neighbour`, or with NULL in the system's. It must not move until it is removed. */
int tl_temporary_open(tl_temporary *temporary, const char *neighbour, int mode);
void tl_temporary_remove(tl_temporary *temporary);

/* Puts off signals during steps that must all be taken. The second takes what the first gave. */
sigset_t tl_signals_hold(void);
void tl_signals_release(const sigset_t *before);
