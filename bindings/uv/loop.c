#include "uv/loop.h"

#include <math.h>

#include "base/error.h"

tl_status tl_loop_open(const tl_allocator *allocator, uv_loop_t **loop, tl_error *error) {
  *loop = tl_allocate_from(allocator, sizeof **loop);
  int failure = *loop ? uv_loop_init(*loop) : UV_ENOMEM;
  if (!failure) return TL_OK;
  tl_release(*loop);
  *loop = NULL;
  if (failure == UV_ENOMEM) return tl_fail_memory(error);
  return tl_fail(error, TL_IO, "cannot create an event loop: %s", uv_strerror(failure));
}

uv_loop_t *tl_loop_create(const tl_allocator *allocator) {
  uv_loop_t *loop;
  return tl_loop_open(allocator, &loop, NULL), loop;
}

void tl_loop_destroy(uv_loop_t *loop) {
  if (!loop) return;
  uv_run(loop, UV_RUN_NOWAIT);
  /* A name lookup that has begun cannot be cancelled. */
  while (loop->active_reqs.count) uv_run(loop, UV_RUN_ONCE);
  if (!uv_loop_close(loop)) tl_release(loop);
}

static void stop_loop(uv_timer_t *timer) { uv_stop(timer->loop); }

void tl_loop_run(const tl_allocator *allocator, uv_loop_t *loop, double seconds) {
  uv_timer_t *timer = seconds > 0 ? tl_timer_create(allocator, loop, NULL) : NULL;
  if (timer) tl_timer_arm(timer, stop_loop, tl_now() + seconds);
  uv_run(loop, timer ? UV_RUN_DEFAULT : UV_RUN_NOWAIT);
  tl_handle_close(timer);
}

static void free_handle(uv_handle_t *handle) { tl_release(handle); }

void tl_handle_close(void *handle) {
  if (handle) uv_close(handle, free_handle);
}

uv_poll_t *tl_poll_create(const tl_allocator *allocator, uv_loop_t *loop, int socket, void *data) {
  uv_poll_t *poll = tl_allocate_from(allocator, sizeof *poll);
  if (!poll || uv_poll_init_socket(loop, poll, socket)) return tl_release(poll), NULL;
  poll->data = data;
  return poll;
}

uv_timer_t *tl_timer_create(const tl_allocator *allocator, uv_loop_t *loop, void *data) {
  uv_timer_t *timer = tl_allocate_from(allocator, sizeof *timer);
  if (!timer) return NULL;
  uv_timer_init(loop, timer);
  timer->data = data;
  return timer;
}

void tl_timer_arm(uv_timer_t *timer, uv_timer_cb fire, double deadline) {
  uv_update_time(timer->loop);
  uv_timer_start(timer, fire, (uint64_t)tl_bound(ceil((deadline - tl_now()) * 1000), 1, 1e15), 0);
}
