#include "replay/file_writer.h"

#include <sys/resource.h>

#include "uv/file.h"
#include "uv/thread.h"

enum { SYNC_NANOSECONDS = 1000 * 1000 * 1000 };

struct tl_file_writer {
  const char *path;
  tl_background background;

  /* Under the mutex, which is never held while the disk is used: */
  tl_memory memory;
  tl_ring queue;  /* of tl_bytes */
  tl_bytes spare; /* an emptied array, so that a disk which keeps up needs no allocation */
  tl_disk_status status;

  /* Used only by the thread: */
  uv_file file;
  uint64_t size;
  uint64_t sync_at; /* when the next sync is due, or 0 while everything is synced */
  bool is_folder_synced;
};

/* Stops short of the process's limit on file size: a write past it raises a signal, which some systems send to any
 * thread. */
static int write_out(tl_file_writer *self, const tl_bytes *bytes) {
  struct rlimit limit;
  uint64_t room = getrlimit(RLIMIT_FSIZE, &limit) ? UINT64_MAX : limit.rlim_cur;
  room = room > self->size ? room - self->size : 0;
  size_t size = bytes->count < room ? bytes->count : (size_t)room;
  int failure = tl_file_write(self->file, bytes->items, size, -1);
  self->size += size;
  if (!self->sync_at) self->sync_at = uv_hrtime() + SYNC_NANOSECONDS;
  return failure || size == bytes->count ? failure : UV_EFBIG;
}

/* write_first and sync_file are called with the mutex held, and release it while they use the disk. */
static void write_first(tl_file_writer *self) {
  tl_bytes chunk = *tl_ring_at(&self->queue, tl_bytes, self->queue.head++);
  int failure = self->status.failure;
  uv_mutex_unlock(&self->background.mutex);
  if (!failure) failure = write_out(self, &chunk);
  uv_mutex_lock(&self->background.mutex);
  TL_ASSERT(self->status.backlog >= chunk.count);
  self->status = (tl_disk_status){self->status.backlog - chunk.count, failure};
  void *unwanted = self->spare.items;
  self->spare = (tl_bytes){chunk.items, 0, chunk.capacity};
  uv_cond_broadcast(&self->background.changed);
  uv_mutex_unlock(&self->background.mutex);
  tl_release(unwanted);
  uv_mutex_lock(&self->background.mutex);
}

static void sync_file(tl_file_writer *self) {
  uv_mutex_unlock(&self->background.mutex);
  int failure = tl_file_sync(self->file);
  if (!self->is_folder_synced) tl_file_sync_folder(self->path);
  self->is_folder_synced = true;
  self->sync_at = 0;
  uv_mutex_lock(&self->background.mutex);
  if (!self->status.failure) self->status.failure = failure;
}

static void run(void *argument) {
  tl_file_writer *self = argument;
  tl_background *background = &self->background;
  uv_mutex_lock(&background->mutex);
  while (self->status.backlog || self->sync_at || !background->is_ending) {
    uint64_t now = uv_hrtime();
    if (self->sync_at && (now >= self->sync_at || (background->is_ending && !self->status.backlog)))
      sync_file(self);
    else if (self->status.backlog)
      write_first(self);
    else if (self->sync_at)
      (void)uv_cond_timedwait(&background->changed, &background->mutex, self->sync_at - now);
    else
      uv_cond_wait(&background->changed, &background->mutex);
  }
  uv_mutex_unlock(&background->mutex);
}

int tl_file_writer_open(const tl_allocator *allocator, const char *path, tl_file_writer **writer) {
  tl_file_writer *self = tl_allocate_from(allocator, sizeof *self);
  if (!self) return UV_ENOMEM;
  self->memory.allocator = allocator;
  self->path = path;
  self->file = TL_FS(open, path, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_EXCL, 0666);
  int failure = self->file < 0 ? self->file : tl_background_start(&self->background, run, self);
  if (!failure) return *writer = self, 0;
  if (self->file >= 0) TL_FS(close, self->file), TL_FS(unlink, path);
  tl_release(self);
  return failure;
}

bool tl_file_writer_queue(tl_file_writer *self, tl_bytes *bytes) {
  if (!bytes->count) return true;
  uv_mutex_lock(&self->background.mutex);
  bool has_room = tl_ring_reserve(&self->memory, &self->queue, tl_bytes, 1);
  if (has_room) {
    *tl_ring_at(&self->queue, tl_bytes, self->queue.tail++) = *bytes;
    self->status.backlog += bytes->count;
    *bytes = self->spare;
    self->spare = (tl_bytes){0};
    uv_cond_broadcast(&self->background.changed);
  }
  uv_mutex_unlock(&self->background.mutex);
  return has_room;
}

tl_disk_status tl_file_writer_wait(tl_file_writer *self, size_t backlog) {
  uv_mutex_lock(&self->background.mutex);
  while (self->status.backlog > backlog) uv_cond_wait(&self->background.changed, &self->background.mutex);
  tl_disk_status status = self->status;
  uv_mutex_unlock(&self->background.mutex);
  return status;
}

int tl_file_writer_close(tl_file_writer *self) {
  tl_background_stop(&self->background);
  int closing = TL_FS(close, self->file), failure = self->status.failure;
  tl_release_all(self->spare.items, self->queue.items, self);
  return failure ? failure : closing;
}
