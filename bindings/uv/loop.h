/* Clocks, event loops and timers. A handle made here can be closed at any moment, and frees itself afterward. */
#pragma once

#include <time.h>
#include <uv.h>

#include "base/memory.h"
#include "base/numbers.h"

/* Seconds on the monotonic clock. */
static inline double tl_now(void) { return (double)uv_hrtime() / 1e9; }

/* The processor time of the calling thread. */
static inline double tl_thread_seconds(void) {
  struct timespec time = {0};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline int64_t tl_unix_nanoseconds(void) {
  uv_timeval64_t time;
  uv_gettimeofday(&time);
  return time.tv_sec * 1000000000 + (int64_t)time.tv_usec * 1000;
}

uv_loop_t *tl_loop_create(const tl_allocator *allocator);
tl_status tl_loop_open(const tl_allocator *allocator, uv_loop_t **loop, tl_error *error); /* says why it failed */

/* Finishes closing handles, and waits for any name lookup that is under way. NULL is allowed. */
void tl_loop_destroy(uv_loop_t *loop);

/* Runs the loop for that long; with 0, for one turn that does not wait. */
void tl_loop_run(const tl_allocator *allocator, uv_loop_t *loop, double seconds);

/* Closes a handle that is at the start of a block from tl_allocate_from, and then frees the block. NULL is allowed. */
void tl_handle_close(void *handle);

/* These return NULL if they fail. The handle is not started. */
uv_poll_t *tl_poll_create(const tl_allocator *allocator, uv_loop_t *loop, int socket, void *data);
uv_timer_t *tl_timer_create(const tl_allocator *allocator, uv_loop_t *loop, void *data);

/* Fires once, no sooner than `deadline` on tl_now's clock less a millisecond, and never in this turn of the loop. */
void tl_timer_arm(uv_timer_t *timer, uv_timer_cb fire, double deadline);
