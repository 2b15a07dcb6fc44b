/* uv_fs_poll is not used: its work in libuv's thread pool would keep a caller's loop from closing. */
#include "uv/file_poll.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "uv/file.h"
#include "uv/thread.h"

enum { PERIOD_NANOSECONDS = 500 * 1000 * 1000 };

struct tl_file_poll {
  uv_async_t wake;
  tl_background background;
  _Atomic uint64_t known;
  void (*suspect)(void *context);
  const char *paths;
  size_t count;
  char folder[PATH_MAX]; /* the working one at the start: leaving it changes no file */
};

static uint64_t sum_up(const tl_file_poll *self) {
  uint64_t sum = 0;
  const char *path = self->paths;
  for (size_t i = 0; i < self->count; i++, path += strlen(path) + 1) {
    char whole[PATH_MAX];
    bool is_joined = *path != '/' && *self->folder && snprintf(whole, PATH_MAX, "%s/%s", self->folder, path) < PATH_MAX;
    uv_stat_t now;
    tl_file_stat(is_joined ? whole : path, &now);
    sum = tl_mix(sum + 1) ^ tl_file_stamp(&now);
  }
  return sum;
}

bool tl_file_poll_look(tl_file_poll *self) {
  uint64_t sum = sum_up(self);
  return atomic_exchange(&self->known, sum) != sum;
}

static void run(void *argument) {
  tl_file_poll *self = argument;
  tl_background *background = &self->background;
  uv_mutex_lock(&background->mutex);
  while (!background->is_ending)
    if (uv_cond_timedwait(&background->changed, &background->mutex, PERIOD_NANOSECONDS) &&
        sum_up(self) != atomic_load(&self->known))
      uv_async_send(&self->wake);
  uv_mutex_unlock(&background->mutex);
}

static void take_wake(uv_async_t *wake) { ((tl_file_poll *)wake)->suspect(wake->data); }

int tl_file_poll_start(const tl_allocator *allocator, uv_loop_t *loop, const char *paths, size_t count,
                       void (*suspect)(void *context), void *context, tl_file_poll **poll) {
  tl_file_poll *self = tl_allocate_from(allocator, sizeof *self);
  if (!self) return UV_ENOMEM;
  int failure = uv_async_init(loop, &self->wake, take_wake);
  if (failure) return tl_release(self), failure;
  self->wake.data = context;
  self->suspect = suspect;
  self->paths = paths;
  self->count = count;
  if (uv_cwd(self->folder, &(size_t){sizeof self->folder})) *self->folder = 0;
  tl_file_poll_look(self);
  failure = tl_background_start(&self->background, run, self);
  if (failure) return tl_handle_close(self), failure;
  *poll = self;
  return 0;
}

void tl_file_poll_stop(tl_file_poll *self) {
  if (self) tl_background_stop(&self->background), tl_handle_close(self);
}
