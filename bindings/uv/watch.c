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

#define QUIET_SECONDS 0.02

enum {
  LINKS_MAX = 16,
  POLL_NANOSECONDS = 500 * 1000 * 1000,
  FILE_CLOCK_LAG_NANOSECONDS = 10 * 1000 * 1000 /* files get the time of the kernel's last tick */
};

/* Watches one name in one folder; or, with an empty name, a file itself. */
typedef struct watched_name {
  uv_fs_event_t handle;
  struct watched_name *next;
  char name[];
} watched_name;

struct tl_watch {
  uv_async_t wake; /* from the polling thread; closing it frees the watch */
  const tl_allocator *allocator;
  uv_timer_t *timer;
  watched_name *names;
  tl_background poller;
  _Atomic uint64_t last_hash; /* of the stamps of all the files */
  char folder[PATH_MAX];      /* the working folder at the start, so that a later chdir is not seen as a change */
  bool is_settling;           /* the poll found a change, and no event will tell when the writing ends */
  void (*changed)(void *context);
  void *context;
  char *paths_end;
  char paths[]; /* one after another, each ended by a zero */
};

#define EACH_PATH(path, watch) \
  for (const char *path = (watch)->paths; path < (watch)->paths_end; path += strlen(path) + 1)

static uint64_t hash_stamps(const tl_watch *watch) {
  uint64_t sum = 0;
  EACH_PATH(path, watch) {
    char whole[PATH_MAX];
    bool is_joined =
        *path != '/' && *watch->folder && snprintf(whole, PATH_MAX, "%s/%s", watch->folder, path) < PATH_MAX;
    uv_stat_t now;
    tl_file_stat(is_joined ? whole : path, &now);
    sum = tl_mix(sum + 1) ^ tl_file_stamp(&now);
  }
  return sum;
}

/* Checks now, and returns whether the files have changed since the last such check. */
static bool poll_now(tl_watch *watch) {
  uint64_t sum = hash_stamps(watch);
  return atomic_exchange(&watch->last_hash, sum) != sum;
}

/* Polling has a thread of its own, as a file on a network can block. uv_fs_poll is not used: its work in libuv's
 * thread pool would keep a caller's loop from closing. */
static void run_poller(void *argument) {
  tl_watch *watch = argument;
  tl_background *poller = &watch->poller;
  uv_mutex_lock(&poller->mutex);
  while (!poller->is_ending)
    if (uv_cond_timedwait(&poller->changed, &poller->mutex, POLL_NANOSECONDS) &&
        hash_stamps(watch) != atomic_load(&watch->last_hash))
      uv_async_send(&watch->wake);
  uv_mutex_unlock(&poller->mutex);
}

static void report(uv_timer_t *timer);

static void report_when_quiet(tl_watch *watch) { tl_timer_arm(watch->timer, report, tl_now() + QUIET_SECONDS); }

static void on_event(uv_fs_event_t *handle, const char *name, int events, int status) {
  (void)events;
  tl_watch *watch = handle->data;
  const char *wanted = ((watched_name *)handle)->name;
  if (!status && (!*wanted || (name && !strcmp(name, wanted)))) report_when_quiet(watch);
}

static void on_polled_change(uv_async_t *wake) {
  tl_watch *watch = (tl_watch *)wake;
  if (uv_is_active((uv_handle_t *)watch->timer) || !poll_now(watch)) return;
  watch->is_settling = true;
  report_when_quiet(watch);
}

/* What cannot be watched, as at the system's limit, is left to the poll. */
static void watch_name(tl_watch *watch, const char *place, const char *name) {
  size_t size = strlen(name) + 1;
  watched_name *added = tl_allocate_from(watch->allocator, sizeof *added + size);
  if (!added) return;
  memcpy(added->name, name, size);
  uv_fs_event_init(watch->wake.loop, &added->handle);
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
  EACH_PATH(path, watch) {
    uv_stat_t status;
    watch_path(watch, path, 0);
    if (!tl_file_stat(path, &status) && S_ISREG(status.st_mode)) watch_name(watch, path, "");
  }
  close_names(old);
}

static void report(uv_timer_t *timer) {
  tl_watch *watch = timer->data;
  watch_paths(watch); /* The paths may lead elsewhere by now. */
  watch->is_settling &= poll_now(watch);
  if (watch->is_settling)
    report_when_quiet(watch);
  else
    watch->changed(watch->context);
}

static tl_status fail_to_watch(const char *path, int failure, tl_error *error) {
  if (failure == UV_ENOMEM) return tl_fail_memory(error);
  return tl_fail(error, TL_IO, "cannot watch %s: %s", path, uv_strerror(failure));
}

tl_status tl_watch_open(const tl_allocator *allocator, uv_loop_t *loop, const char *const *paths, size_t count,
                        void (*changed)(void *context), void *context, tl_watch **opened, tl_error *error) {
  size_t size = 0;
  for (size_t i = 0; i < count; i++) size += strlen(paths[i]) + 1;
  tl_watch *watch = tl_allocate_from(allocator, sizeof *watch + size);
  if (!watch) return tl_fail_memory(error);
  *watch = (tl_watch){.allocator = allocator, .changed = changed, .context = context, .paths_end = watch->paths};
  for (size_t i = 0; i < count; i++) watch->paths_end = stpcpy(watch->paths_end, paths[i]) + 1;
  if (uv_cwd(watch->folder, &(size_t){sizeof watch->folder})) *watch->folder = 0;
  poll_now(watch);
  int failure = uv_async_init(loop, &watch->wake, on_polled_change);
  if (failure) return tl_release(watch), fail_to_watch(paths[0], failure, error);
  watch->timer = tl_timer_create(allocator, loop, watch);
  failure = watch->timer ? tl_background_start(&watch->poller, run_poller, watch) : UV_ENOMEM;
  if (failure) return tl_handle_close(watch->timer), tl_handle_close(watch), fail_to_watch(paths[0], failure, error);
  watch_paths(watch);
  *opened = watch;
  return TL_OK;
}

void tl_watch_look_back(tl_watch *watch, int64_t unix_nanoseconds) {
  EACH_PATH(path, watch) {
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
  tl_background_stop(&watch->poller);
  close_names(watch->names);
  tl_handle_close(watch->timer);
  tl_handle_close(watch);
}
