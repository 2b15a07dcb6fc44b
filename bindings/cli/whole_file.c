#include "cli/whole_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINKS_MAX = 40, COPY_BYTES = 1 << 16 };

static int join(char path[PATH_MAX], size_t at, const char *rest) {
  return (size_t)snprintf(path + at, PATH_MAX - at, "%s", rest) < PATH_MAX - at ? 0 : UV_ENAMETOOLONG;
}

/* Unlike realpath, it also follows a link to a file that has yet to be made. */
static int follow_links(char path[PATH_MAX]) {
  for (int links = 0; links < LINKS_MAX; links++) {
    uv_fs_t request;
    bool is_link = !uv_fs_readlink(NULL, &request, path, NULL);
    const char *next = request.ptr;
    int failure = is_link ? join(path, *next == '/' ? 0 : tl_folder_size(path), next) : 0;
    uv_fs_req_cleanup(&request);
    if (!is_link || failure) return failure;
  }
  return UV_ELOOP;
}

/* Standard output or error, if either goes to that file; otherwise 0. A new file would leave it behind. */
static uv_file standard_stream(const uv_stat_t *status) {
  uv_stat_t standard;
  for (uv_file file = STDOUT_FILENO; file <= STDERR_FILENO; file++)
    if (!tl_file_fstat(file, &standard) && tl_file_is_same(status, &standard)) return file;
  return 0;
}

/* Leaves `old` zeroed if there is no such file yet, and the target empty if it is a stream. */
static int find_target(tl_whole_file *self, const char *path, uv_stat_t *old) {
  int failure = tl_file_stat(path, old);
  if (failure && (failure != UV_ENOENT || !*path)) return failure;
  if (S_ISDIR(old->st_mode)) return UV_EISDIR;
  if (!failure && standard_stream(old)) return 0;
  if (!failure) {
    failure = TL_FS(access, path, W_OK);
    if (failure || !S_ISREG(old->st_mode)) return failure;
  }
  if ((failure = join(self->target, 0, path)) || (failure = follow_links(self->target))) return failure;
  uv_stat_t found;
  tl_file_stat(self->target, &found);
  if (old->st_mode && !tl_file_is_same(old, &found)) *self->target = 0; /* /dev/fd/N, of a file that has no name */
  return 0;
}

static bool is_refusal(int failure) { return failure == UV_EACCES || failure == UV_EPERM || failure == UV_EROFS; }

static int open_temporary(tl_whole_file *self, const uv_stat_t *old) {
  bool is_secret = self->mode == TL_WHOLE_FILE_SECRET;
  int failure = tl_temporary_open(&self->temporary, self->target, is_secret || old->st_mode ? 0600 : 0666);
  if (!old->st_mode) return failure;
  if (is_refusal(failure)) return tl_temporary_open(&self->temporary, NULL, 0600);
  if (failure) return failure;
  /* Only root may give a file away, and some file systems have no modes. */
  uv_file file = self->temporary.file;
  if (TL_FS(fchown, file, (uv_uid_t)old->st_uid, (uv_gid_t)old->st_gid))
    TL_FS(fchown, file, (uv_uid_t)-1, (uv_gid_t)old->st_gid);
  if (!is_secret) TL_FS(fchmod, file, (int)(old->st_mode & 0777));
  return 0;
}

int tl_whole_file_check(const char *path, char target[PATH_MAX]) {
  tl_whole_file trial = {0};
  uv_stat_t old;
  int failure = find_target(&trial, path, &old);
  if (!failure && *trial.target) failure = open_temporary(&trial, &old);
  if (!failure && *trial.target) failure = tl_whole_file_write(&trial, "", 1); /* The disk may be full already. */
  memcpy(target, trial.target, PATH_MAX);
  tl_whole_file_close(&trial);
  return failure;
}

int tl_whole_file_open(tl_whole_file *self, const char *path, tl_whole_file_mode mode) {
  *self = (tl_whole_file){.mode = mode};
  if (mode == TL_WHOLE_FILE_SCRATCH) return tl_temporary_open(&self->temporary, NULL, 0600);
  uv_stat_t old = {0};
  int failure = mode == TL_WHOLE_FILE_NEW ? join(self->target, 0, path) : find_target(self, path, &old);
  if (failure) return failure;
  if (*self->target) return open_temporary(self, &old);
  if (mode != TL_WHOLE_FILE_REPLACE) return UV_EEXIST;
  self->stream = standard_stream(&old);
  if (!self->stream) self->stream = TL_FS(open, path, UV_FS_O_WRONLY | UV_FS_O_TRUNC | UV_FS_O_NOCTTY, 0);
  self->is_stream = self->stream >= 0;
  return self->is_stream ? 0 : self->stream;
}

int tl_whole_file_write(tl_whole_file *self, const void *bytes, size_t size) {
  return tl_file_write(self->is_stream ? self->stream : self->temporary.file, bytes, size, -1);
}

static int copy_range(uv_file from, uv_file to, uint64_t at, uint64_t end) {
  char bytes[COPY_BYTES];
  while (at < end) {
    uv_buf_t buffer = uv_buf_init(bytes, (unsigned)(end - at < sizeof bytes ? end - at : sizeof bytes));
    int got = TL_FS(read, from, &buffer, 1, (int64_t)at);
    if (got <= 0) return got ? got : UV_EIO;
    int failure = tl_file_write(to, bytes, (size_t)got, (int64_t)at);
    if (failure) return failure;
    at += (uint64_t)got;
  }
  return 0;
}

/* The file grows first, so that a full disk is met while the old contents can still be kept. */
static int copy_over(const tl_whole_file *self, uv_file to) {
  uv_file from = self->temporary.file;
  uv_stat_t old, fresh;
  int failure;
  if ((failure = tl_file_fstat(to, &old)) || (failure = tl_file_fstat(from, &fresh))) return failure;
  if (self->mode == TL_WHOLE_FILE_SECRET) TL_FS(fchmod, to, 0600);
  failure = copy_range(from, to, old.st_size, fresh.st_size);
  if (failure) return TL_FS(ftruncate, to, (int64_t)old.st_size), failure;
  failure = copy_range(from, to, 0, old.st_size < fresh.st_size ? old.st_size : fresh.st_size);
  if (!failure) failure = TL_FS(ftruncate, to, (int64_t)fresh.st_size);
  return failure ? failure : tl_file_sync(to);
}

/* A file that is mounted by itself, or whose folder is read-only, can only be written in place. */
static int replace(const tl_whole_file *self) {
  int failure = TL_FS(rename, self->temporary.path, self->target);
  if (failure != UV_EBUSY && failure != UV_EXDEV && !is_refusal(failure)) return failure;
  uv_file file = TL_FS(open, self->target, UV_FS_O_WRONLY, 0);
  if (file < 0) return failure;
  failure = copy_over(self, file);
  TL_FS(close, file);
  return failure;
}

/* Of two processes that find the same empty file, the second to get its lock finds it filled or replaced. */
static int replace_empty(const tl_whole_file *self, int flags) {
  uv_file file = TL_FS(open, self->target, UV_FS_O_WRONLY | UV_FS_O_CREAT | flags, 0600);
  if (file < 0) return file;
  while (flock(file, LOCK_EX) && errno == EINTR) continue;
  uv_stat_t locked, named;
  int failure;
  if (!(failure = tl_file_fstat(file, &locked)) && !(failure = tl_file_stat(self->target, &named)))
    failure = tl_file_is_same(&locked, &named) && !named.st_size ? replace(self) : UV_EEXIST;
  TL_FS(close, file);
  return failure;
}

/* Unlike a rename, a link takes no name that is in use. Where there are no links, an empty file holds the name. */
static int add(const tl_whole_file *self) {
  int failure = TL_FS(link, self->temporary.path, self->target);
  if (failure && self->mode == TL_WHOLE_FILE_SECRET) return replace_empty(self, 0);
  return failure && failure != UV_EEXIST ? replace_empty(self, UV_FS_O_EXCL) : failure;
}

int tl_whole_file_finish(tl_whole_file *self) {
  if (!*self->target) return 0;
  int failure = tl_file_sync(self->temporary.file);
  if (failure) return failure;
  sigset_t before = tl_signals_hold();
  failure = self->mode == TL_WHOLE_FILE_REPLACE ? replace(self) : add(self);
  tl_temporary_remove(&self->temporary);
  tl_signals_release(&before);
  if (!failure) tl_file_sync_folder(self->target);
  return failure;
}

void tl_whole_file_close(tl_whole_file *self) {
  if (self->is_stream && self->stream > STDERR_FILENO) TL_FS(close, self->stream);
  self->is_stream = false;
  tl_temporary_remove(&self->temporary);
}
