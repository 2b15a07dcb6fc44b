/* Watches folders rather than files, since editors save by renaming. Each step of a path is watched in the folder that
   holds it, so that a folder which appears later, or a symlink which is pointed elsewhere, counts as a change too.
   The file itself is watched as well, for writes that reach it by another path, as through a bind mount. Where the
   system gives no events, the poll finds the change. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "uv/file.h"
#include "uv/file_poll.h"
#include "uv/watch.h"

#define QUIET_SECONDS 0.02

enum {
  LINKS_MAX = 16,
  FILE_CLOCK_LAG_NANOSECONDS = 10 * 1000 * 1000 /* files get the time of the kernel's last tick */
};

/* One name in one folder, or with an empty name a file itself. */
typedef struct entry {
  uv_fs_event_t handle;
  struct entry *next;
  char name[];
} entry;

struct tl_watch {
  const tl_allocator *allocator;
  uv_loop_t *loop;
  uv_timer_t *timer;
  entry *entries;
  tl_file_poll *poll;
  bool is_settling; /* the poll found a change, and no event will tell when the writing ends */
  void (*changed)(void *context);
  void *context;
  size_t count;
  char paths[]; /* One after another. */
};

static void report(uv_timer_t *timer);

static void report_when_quiet(tl_watch *watch) { tl_timer_arm(watch->timer, report, tl_now() + QUIET_SECONDS); }

static void take_event(uv_fs_event_t *handle, const char *name, int events, int status) {
  (void)events;
  tl_watch *watch = handle->data;
  const char *wanted = ((entry *)handle)->name;
  if (!status && (!*wanted || (name && !strcmp(name, wanted)))) report_when_quiet(watch);
}

static void take_poll(void *context) {
  tl_watch *watch = context;
  if (uv_is_active((uv_handle_t *)watch->timer) || !tl_file_poll_look(watch->poll)) return;
  watch->is_settling = true;
  report_when_quiet(watch);
}

/* What cannot be watched, as at the system's limit, is left to the poll. */
static void watch_entry(tl_watch *watch, const char *place, const char *name) {
  size_t size = strlen(name) + 1;
  entry *added = tl_allocate_from(watch->allocator, sizeof *added + size);
  if (!added) return;
  memcpy(added->name, name, size);
  uv_fs_event_init(watch->loop, &added->handle);
  added->handle.data = watch;
  added->next = watch->entries;
  watch->entries = added;
  uv_fs_event_start(&added->handle, take_event, place, 0);
}

static void close_entries(entry *first) {
  for (entry *next; first; first = next) next = first->next, tl_handle_close(first);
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
    watch_entry(watch, folder, step + start);
    watch_link_target(watch, folder, step, links);
    if (access(step, F_OK)) break;
    memcpy(folder, step, end + 1);
  }
}

/* The old entries go last, so that no event falls between the two. */
static void watch_paths(tl_watch *watch) {
  entry *old = watch->entries;
  watch->entries = NULL;
  const char *path = watch->paths;
  for (size_t i = 0; i < watch->count; i++, path += strlen(path) + 1) {
    uv_stat_t status;
    watch_path(watch, path, 0);
    if (!tl_file_stat(path, &status) && S_ISREG(status.st_mode)) watch_entry(watch, path, "");
  }
  close_entries(old);
}

static void report(uv_timer_t *timer) {
  tl_watch *watch = timer->data;
  watch_paths(watch); /* The paths may lead elsewhere by now. */
  watch->is_settling &= tl_file_poll_look(watch->poll);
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
  int failure = watch->timer ? tl_file_poll_start(allocator, loop, watch->paths, count, take_poll, watch, &watch->poll)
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
  tl_file_poll_stop(watch->poll);
  close_entries(watch->entries);
  tl_handle_close(watch->timer);
  tl_release(watch);
}
