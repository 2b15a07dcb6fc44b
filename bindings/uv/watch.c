/* Watches the folder rather than the file, since editors save by renaming. */
#include <limits.h>
#include <stdlib.h>

#include "base/error.h"
#include "uv/loop.h"

#define QUIET_SECONDS 0.02

struct tl_watch {
  uv_fs_event_t handle;
  uv_timer_t *timer;
  void (*changed)(void *context);
  const char *name;
  char folder[PATH_MAX];
};

static void report(uv_timer_t *timer) {
  tl_watch *watch = timer->data;
  watch->changed(watch->handle.data);
}

static void take_event(uv_fs_event_t *handle, const char *name, int events, int status) {
  (void)events;
  tl_watch *watch = (tl_watch *)handle;
  if (!status && name && !strcmp(name, watch->name)) tl_timer_arm(watch->timer, report, tl_now() + QUIET_SECONDS);
}

tl_status tl_watch_open(uv_loop_t *loop, const char *path, void (*changed)(void *context), void *context,
                        tl_watch **opened, tl_error *error) {
  tl_watch *watch = calloc(1, sizeof *watch);
  if (!watch) return tl_fail_memory(error);
  uv_fs_event_init(loop, &watch->handle);
  watch->handle.data = context;
  watch->changed = changed;
  watch->timer = tl_timer_create(loop, watch);
  int failure = !watch->timer ? UV_ENOMEM : realpath(path, watch->folder) ? 0 : UV_ENOENT;
  if (!failure) {
    char *slash = strrchr(watch->folder, '/');
    *slash = 0;
    watch->name = slash + 1;
    failure = uv_fs_event_start(&watch->handle, take_event, *watch->folder ? watch->folder : "/", 0);
  }
  if (failure) return tl_watch_close(watch), tl_fail(error, TL_IO, "cannot watch %s: %s", path, uv_strerror(failure));
  *opened = watch;
  return TL_OK;
}

void tl_watch_close(tl_watch *watch) {
  if (watch) tl_handle_close(watch->timer);
  tl_handle_close(watch);
}
