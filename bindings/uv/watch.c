/* Watches folders rather than files, since editors save by renaming. Each step of a path is watched in the folder that
   holds it, so that a folder which appears later, or a symlink which is pointed elsewhere, counts as a change too. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "uv/watch.h"

#define QUIET_SECONDS 0.02

enum { LINKS_MAX = 16 };

/* One name in one folder. */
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
  void (*changed)(void *context);
  void *context;
  size_t count;
  char paths[]; /* One after another. */
};

static void report(uv_timer_t *timer);

static void take_event(uv_fs_event_t *handle, const char *name, int events, int status) {
  (void)events;
  tl_watch *watch = handle->data;
  if (!status && name && !strcmp(name, ((entry *)handle)->name))
    tl_timer_arm(watch->timer, report, tl_now() + QUIET_SECONDS);
}

static int watch_entry(tl_watch *watch, const char *folder, const char *name) {
  size_t size = strlen(name) + 1;
  entry *added = tl_allocate_from(watch->allocator, sizeof *added + size);
  if (!added) return UV_ENOMEM;
  memcpy(added->name, name, size);
  uv_fs_event_init(watch->loop, &added->handle);
  added->handle.data = watch;
  added->next = watch->entries;
  watch->entries = added;
  return uv_fs_event_start(&added->handle, take_event, folder, 0);
}

static void close_entries(entry *first) {
  for (entry *next; first; first = next) next = first->next, tl_handle_close(first);
}

static int watch_path(tl_watch *watch, const char *path, int links);

static int watch_link_target(tl_watch *watch, const char *folder, const char *link, int links) {
  char target[PATH_MAX], path[PATH_MAX];
  ssize_t size = readlink(link, target, sizeof target - 1);
  if (size <= 0 || links == LINKS_MAX) return 0;
  target[size] = 0;
  if (snprintf(path, sizeof path, "%s/%s", *target == '/' ? "" : folder, target) >= PATH_MAX) return UV_ENAMETOOLONG;
  return watch_path(watch, path, links + 1);
}

/* Goes down from the top, so that a folder made meanwhile is either found or reported. Only the last folder that exists
   must be watchable: those above it may well be unreadable. */
static int watch_path(tl_watch *watch, const char *path, int links) {
  char folder[PATH_MAX] = ".", step[PATH_MAX];
  if (strlen(path) >= PATH_MAX) return UV_ENAMETOOLONG;
  if (*path == '/') *folder = '/';
  int failure = 0;
  for (size_t start = strspn(path, "/"), end; path[start]; start = end + strspn(path + end, "/")) {
    end = start + strcspn(path + start, "/");
    memcpy(step, path, end);
    step[end] = 0;
    failure = watch_entry(watch, folder, step + start);
    if (!failure) failure = watch_link_target(watch, folder, step, links);
    if (access(step, F_OK)) break;
    memcpy(folder, step, end + 1);
  }
  return failure;
}

/* The old entries go last, so that no event falls between the two. */
static tl_status watch_paths(tl_watch *watch, tl_error *error) {
  entry *old = watch->entries;
  watch->entries = NULL;
  tl_status status = TL_OK;
  const char *path = watch->paths;
  for (size_t i = 0; i < watch->count; i++, path += strlen(path) + 1) {
    int failure = watch_path(watch, path, 0);
    if (failure) status = tl_fail(error, TL_IO, "cannot watch %s: %s", path, uv_strerror(failure));
  }
  close_entries(old);
  return status;
}

static void report(uv_timer_t *timer) {
  tl_watch *watch = timer->data;
  tl_error ignored;
  watch_paths(watch, &ignored); /* The paths may lead elsewhere by now. */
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
  tl_status status = watch->timer ? watch_paths(watch, error) : tl_fail_memory(error);
  if (status != TL_OK) return tl_watch_close(watch), status;
  *opened = watch;
  return TL_OK;
}

void tl_watch_close(tl_watch *watch) {
  if (!watch) return;
  close_entries(watch->entries);
  tl_handle_close(watch->timer);
  tl_release(watch);
}
