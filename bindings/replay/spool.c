#include "replay/spool.h"

#include <sys/resource.h>

#include "uv/file.h"
#include "uv/thread.h"

enum { SYNC_NANOSECONDS = 1000 * 1000 * 1000 };

typedef struct chunk {
  struct chunk *next;
  tl_bytes bytes;
} chunk;

struct tl_spool {
  const tl_allocator *allocator;
  const char *path;
  tl_background background;

  /* Under the mutex, which is never held while the disk is used: */
  chunk *first, *last;
  chunk *spare; /* so that a disk which keeps up needs no allocation */
  tl_spool_state state;

  /* The thread's own: */
  uv_file file;
  uint64_t size;
  uint64_t sync_at; /* 0 while all is synced */
  bool is_named;    /* its folder is synced */
};

static void release_chunk(chunk *item) {
  if (item) tl_release(item->bytes.items), tl_release(item);
}

/* A write past the process's limit on file size raises a signal, which some systems send to any thread. */
static int write_out(tl_spool *self, const tl_bytes *bytes) {
  struct rlimit limit;
  uint64_t room = getrlimit(RLIMIT_FSIZE, &limit) ? UINT64_MAX : limit.rlim_cur;
  room = room > self->size ? room - self->size : 0;
  size_t size = bytes->count < room ? bytes->count : (size_t)room;
  int failure = tl_file_write(self->file, bytes->items, size, -1);
  self->size += size;
  if (!self->sync_at) self->sync_at = uv_hrtime() + SYNC_NANOSECONDS;
  return failure || size == bytes->count ? failure : UV_EFBIG;
}

/* These two are called under the mutex, and let go of it meanwhile. */
static void write_first(tl_spool *self) {
  chunk *item = self->first;
  int failure = self->state.failure;
  uv_mutex_unlock(&self->background.mutex);
  if (!failure) failure = write_out(self, &item->bytes);
  uv_mutex_lock(&self->background.mutex);
  self->first = item->next;
  self->state = (tl_spool_state){self->state.backlog - item->bytes.count, failure};
  chunk *unwanted = self->spare;
  self->spare = item;
  uv_cond_broadcast(&self->background.changed);
  uv_mutex_unlock(&self->background.mutex);
  release_chunk(unwanted);
  uv_mutex_lock(&self->background.mutex);
}

static void sync_file(tl_spool *self) {
  uv_mutex_unlock(&self->background.mutex);
  int failure = tl_file_sync(self->file);
  if (!self->is_named) tl_file_sync_folder(self->path);
  self->is_named = true;
  self->sync_at = 0;
  uv_mutex_lock(&self->background.mutex);
  if (!self->state.failure) self->state.failure = failure;
}

static void run(void *argument) {
  tl_spool *self = argument;
  tl_background *background = &self->background;
  uv_mutex_lock(&background->mutex);
  while (self->first || self->sync_at || !background->is_ending) {
    uint64_t now = uv_hrtime();
    if (self->sync_at && (now >= self->sync_at || (background->is_ending && !self->first)))
      sync_file(self);
    else if (self->first)
      write_first(self);
    else if (self->sync_at)
      (void)uv_cond_timedwait(&background->changed, &background->mutex, self->sync_at - now);
    else
      uv_cond_wait(&background->changed, &background->mutex);
  }
  uv_mutex_unlock(&background->mutex);
}

int tl_spool_open(const tl_allocator *allocator, const char *path, tl_spool **spool) {
  tl_spool *self = tl_allocate_from(allocator, sizeof *self);
  if (!self) return UV_ENOMEM;
  self->allocator = allocator;
  self->path = path;
  self->file = TL_FS(open, path, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_EXCL, 0666);
  int failure = self->file < 0 ? self->file : tl_background_start(&self->background, run, self);
  if (!failure) return *spool = self, 0;
  if (self->file >= 0) TL_FS(close, self->file), TL_FS(unlink, path);
  tl_release(self);
  return failure;
}

bool tl_spool_give(tl_spool *self, tl_bytes *bytes) {
  if (!bytes->count) return true;
  uv_mutex_lock(&self->background.mutex);
  chunk *item = self->spare ? self->spare : tl_allocate_from(self->allocator, sizeof *item);
  if (item) {
    tl_bytes empty = {item->bytes.items, 0, item->bytes.capacity};
    *item = (chunk){.bytes = *bytes};
    *bytes = empty;
    *(self->first ? &self->last->next : &self->first) = item;
    self->last = item;
    self->spare = NULL;
    self->state.backlog += item->bytes.count;
    uv_cond_broadcast(&self->background.changed);
  }
  uv_mutex_unlock(&self->background.mutex);
  return item != NULL;
}

tl_spool_state tl_spool_await(tl_spool *self, size_t backlog) {
  uv_mutex_lock(&self->background.mutex);
  while (self->state.backlog > backlog) uv_cond_wait(&self->background.changed, &self->background.mutex);
  tl_spool_state state = self->state;
  uv_mutex_unlock(&self->background.mutex);
  return state;
}

int tl_spool_close(tl_spool *self) {
  tl_background_stop(&self->background);
  int closing = TL_FS(close, self->file), failure = self->state.failure;
  release_chunk(self->spare);
  tl_release(self);
  return failure ? failure : closing;
}
