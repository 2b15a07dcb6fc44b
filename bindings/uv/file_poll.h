/* Looks at files twice a second, on a thread of its own: one on a network can keep a caller waiting. */
#pragma once

#include "uv/loop.h"

typedef struct tl_file_poll tl_file_poll;

/* Calls `suspect` on the loop when the files seem to have changed since the last look. The paths stand one after
   another, and are not copied. Gives 0 or libuv's code. */
int tl_file_poll_start(const tl_allocator *allocator, uv_loop_t *loop, const char *paths, size_t count,
                       void (*suspect)(void *context), void *context, tl_file_poll **poll);
void tl_file_poll_stop(tl_file_poll *poll);

/* Looks now, and gives whether they have changed. */
bool tl_file_poll_look(tl_file_poll *poll);
