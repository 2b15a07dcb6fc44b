/* Folders are watched rather than files, since editors save by renaming. Each step of a path is watched in the folder
 * that holds it, so that a folder which appears later, or a symlink which is pointed elsewhere, counts as a change too.
 * The file itself is watched as well, for writes that reach it by another path, as through a bind mount. Where the
 * system gives no events, polling finds the change. */
#include "uv/watch.h"
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include "base/error.h"
#include "uv/file.h"
#include "uv/thread.h"

/* ---- Polling ---- */

enum { PERIOD_NANOSECONDS = 500 * 1000 * 1000 };

/* Checks the files twice a second, on a thread of its own, as a file on a network can block. uv_fs_poll is not used:
 * its work in libuv's thread pool would keep a caller's loop from closing. */
typedef struct file_poll {
  uv_async_t wake;
  tl_background background;
  _Atomic uint64_t last_hash;
  void (*on_change)(void *context);
  const char *paths;
  size_t count;
  char folder[PATH_MAX]; /* the working folder at the start, so that a later chdir is not seen as a change */
} file_poll;

static uint64_t hash_stamps(const file_poll *self) {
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

/* Checks now, and returns whether the files have changed since the last such check. */
static bool poll_now(file_poll *self) {
  uint64_t sum = hash_stamps(self);
  return atomic_exchange(&self->last_hash, sum) != sum;
}

static void run_poll(void *argument) {
  file_poll *self = argument;
  tl_background *background = &self->background;
  uv_mutex_lock(&background->mutex);
  while (!background->is_ending)
    if (uv_cond_timedwait(&background->changed, &background->mutex, PERIOD_NANOSECONDS) &&
        hash_stamps(self) != atomic_load(&self->last_hash))
      uv_async_send(&self->wake);
  uv_mutex_unlock(&background->mutex);
}

static void on_wake(uv_async_t *wake) { ((file_poll *)wake)->on_change(wake->data); }

/* Calls `on_change` on the loop when the files seem to have changed. The paths are not copied. */
static int start_polling(const tl_allocator *allocator, uv_loop_t *loop, const char *paths, size_t count,
                         void (*on_change)(void *context), void *context, file_poll **poll) {
  file_poll *self = tl_allocate_from(allocator, sizeof *self);
  if (!self) return UV_ENOMEM;
  int failure = uv_async_init(loop, &self->wake, on_wake);
  if (failure) return tl_release(self), failure;
  self->wake.data = context;
  self->on_change = on_change;
  self->paths = paths;
  self->count = count;
  if (uv_cwd(self->folder, &(size_t){sizeof self->folder})) *self->folder = 0;
  poll_now(self);
  failure = tl_background_start(&self->background, run_poll, self);
  if (failure) return tl_handle_close(self), failure;
  *poll = self;
  return 0;
}

static void stop_polling(file_poll *self) {
  if (self) tl_background_stop(&self->background), tl_handle_close(self);
}

/* ---- Watching ---- */

#define QUIET_SECONDS 0.02

enum {
  LINKS_MAX = 16,
  FILE_CLOCK_LAG_NANOSECONDS = 10 * 1000 * 1000 /* files get the time of the kernel's last tick */
};

/* Watches one name in one folder; or, with an empty name, a file itself. */
typedef struct watched_name {
  uv_fs_event_t handle;
  struct watched_name *next;
  char name[];
} watched_name;

struct tl_watch {
  const tl_allocator *allocator;
  uv_loop_t *loop;
  uv_timer_t *timer;
  watched_name *names;
  file_poll *poll;
  bool is_settling; /* the poll found a change, and no event will tell when the writing ends */
  void (*changed)(void *context);
  void *context;
  size_t count;
  char paths[]; /* one after another, each ended by a zero */
};

static void report(uv_timer_t *timer);

static void report_when_quiet(tl_watch *watch) { tl_timer_arm(watch->timer, report, tl_now() + QUIET_SECONDS); }

static void on_event(uv_fs_event_t *handle, const char *name, int events, int status) {
  (void)events;
  tl_watch *watch = handle->data;
  const char *wanted = ((watched_name *)handle)->name;
  if (!status && (!*wanted || (name && !strcmp(name, wanted)))) report_when_quiet(watch);
}

static void on_polled_change(void *context) {
  tl_watch *watch = context;
  if (uv_is_active((uv_handle_t *)watch->timer) || !poll_now(watch->poll)) return;
  watch->is_settling = true;
  report_when_quiet(watch);
}

/* What cannot be watched, as at the system's limit, is left to the poll. */
static void watch_name(tl_watch *watch, const char *place, const char *name) {
  size_t size = strlen(name) + 1;
  watched_name *added = tl_allocate_from(watch->allocator, sizeof *added + size);
  if (!added) return;
  memcpy(added->name, name, size);
  uv_fs_event_init(watch->loop, &added->handle);
  added->handle.data = watch;
  added->next = watch->names;
  watch->names = added;
  uv_fs_event_start(&added->handle, on_event, place, 0);
}

static void close_names(watched_name *first) {
  for (watched_name *next; first; first = next) next = first->next, tl_handle_close(first);
}

static void watch_path(tl_watch *watch, const char *path, int links);

static void watch_link_target(tl_watch *watch, const char *folder, const char *link, int links) {
  char target[PATH_MAX], path[PATH_MAX];
  ssize_t size = readlink(link, target, sizeof target - 1);
  if (size <= 0 || links == LINKS_MAX) return;
  target[size] = 0;
  if (snprintf(path, sizeof path, "%s/%s", *target == '/' ? "" : folder, target) < PATH_MAX)
    watch_path(watch, path, links + 1);
}

/* Goes down from the top, so that a folder made meanwhile is either found or reported. */
static void watch_path(tl_watch *watch, const char *path, int links) {
  char folder[PATH_MAX] = ".", step[PATH_MAX];
  if (strlen(path) >= PATH_MAX) return;
  if (*path == '/') *folder = '/';
  for (size_t start = strspn(path, "/"), end; path[start]; start = end + strspn(path + end, "/")) {
    end = start + strcspn(path + start, "/");
    memcpy(step, path, end);
    step[end] = 0;
    watch_name(watch, folder, step + start);
    watch_link_target(watch, folder, step, links);
    if (access(step, F_OK)) break;
    memcpy(folder, step, end + 1);
  }
}

/* The old watches are closed last, so that no event falls in a gap. */
static void watch_paths(tl_watch *watch) {
  watched_name *old = watch->names;
  watch->names = NULL;
  const char *path = watch->paths;
  for (size_t i = 0; i < watch->count; i++, path += strlen(path) + 1) {
    uv_stat_t status;
    watch_path(watch, path, 0);
    if (!tl_file_stat(path, &status) && S_ISREG(status.st_mode)) watch_name(watch, path, "");
  }
  close_names(old);
}

static void report(uv_timer_t *timer) {
  tl_watch *watch = timer->data;
  watch_paths(watch); /* The paths may lead elsewhere by now. */
  watch->is_settling &= poll_now(watch->poll);
  if (watch->is_settling)
    report_when_quiet(watch);
  else
    watch->changed(watch->context);
}

tl_status tl_watch_open(const tl_allocator *allocator, uv_loop_t *loop, const char *const *paths, size_t count,
                        void (*changed)(void *context), void *context, tl_watch **opened, tl_error *error) {
  size_t size = 0;
  for (size_t i = 0; i < count; i++) size += strlen(paths[i]) + 1;
  tl_watch *watch = tl_allocate_from(allocator, sizeof *watch + size);
  if (!watch) return tl_fail_memory(error);
  *watch = (tl_watch){.allocator = allocator, .loop = loop, .changed = changed, .context = context, .count = count};
  char *end = watch->paths;
  for (size_t i = 0; i < count; i++) end = stpcpy(end, paths[i]) + 1;
  watch->timer = tl_timer_create(allocator, loop, watch);
  int failure = watch->timer
                    ? start_polling(allocator, loop, watch->paths, count, on_polled_change, watch, &watch->poll)
                    : UV_ENOMEM;
  if (failure) {
    tl_watch_close(watch);
    return failure == UV_ENOMEM ? tl_fail_memory(error)
                                : tl_fail(error, TL_IO, "cannot watch %s: %s", paths[0], uv_strerror(failure));
  }
  watch_paths(watch);
  *opened = watch;
  return TL_OK;
}

void tl_watch_look_back(tl_watch *watch, int64_t unix_nanoseconds) {
  const char *path = watch->paths;
  for (size_t i = 0; i < watch->count; i++, path += strlen(path) + 1) {
    uv_stat_t status;
    tl_file_stat(path, &status);
    double changed_at = (double)status.st_ctim.tv_sec * 1e9 + (double)status.st_ctim.tv_nsec;
    if (changed_at >= (double)(unix_nanoseconds - FILE_CLOCK_LAG_NANOSECONDS) &&
        changed_at <= (double)tl_unix_nanoseconds())
      report_when_quiet(watch);
  }
}

void tl_watch_close(tl_watch *watch) {
  if (!watch) return;
  stop_polling(watch->poll);
  close_names(watch->names);
  tl_handle_close(watch->timer);
  tl_release(watch);
}
