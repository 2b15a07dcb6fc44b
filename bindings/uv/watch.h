/* Calls back when any of a set of files changes, as for reloading a policy. */
#pragma once

#include "uv/loop.h"

typedef struct tl_watch tl_watch;

/* Calls `changed` once a burst of writes to the files has ended. They need not exist yet, nor their folders.
   The paths are copied, and `changed` may close the watch. */
tl_status tl_watch_open(const tl_allocator *allocator, uv_loop_t *loop, const char *const *paths, size_t count,
                        void (*changed)(void *context), void *context, tl_watch **watch, tl_error *error);
void tl_watch_close(tl_watch *watch);

/* Also reports a change that came before the watch was opened, but after that time. */
void tl_watch_look_back(tl_watch *watch, int64_t unix_nanoseconds);
