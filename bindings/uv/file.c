#include "uv/file.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/numbers.h"

enum { WRITE_BYTES_MAX = 1 << 30 };

static int take_status(uv_fs_t *request, int failure, uv_stat_t *status) {
  *status = failure ? (uv_stat_t){0} : request->statbuf;
  uv_fs_req_cleanup(request);
  return failure;
}

int tl_file_stat(const char *path, uv_stat_t *status) {
  uv_fs_t request;
  return take_status(&request, uv_fs_stat(NULL, &request, path, NULL), status);
}

int tl_file_fstat(uv_file file, uv_stat_t *status) {
  uv_fs_t request;
  return take_status(&request, uv_fs_fstat(NULL, &request, file, NULL), status);
}

uint64_t tl_file_stamp(const uv_stat_t *status) {
  const uint64_t facts[] = {status->st_dev,
                            status->st_ino,
                            status->st_size,
                            (uint64_t)status->st_mtim.tv_sec,
                            (uint64_t)status->st_mtim.tv_nsec,
                            (uint64_t)status->st_ctim.tv_sec,
                            (uint64_t)status->st_ctim.tv_nsec};
  return tl_hash_bytes(facts, sizeof facts);
}

int tl_file_write(uv_file file, const void *bytes, size_t size, int64_t offset) {
  for (size_t done = 0; done < size;) {
    size_t part = size - done < WRITE_BYTES_MAX ? size - done : WRITE_BYTES_MAX;
    uv_buf_t buffer = uv_buf_init((char *)bytes + done, (unsigned)part);
    int wrote = TL_FS(write, file, &buffer, 1, offset < 0 ? -1 : offset + (int64_t)done);
    if (wrote <= 0) return wrote ? wrote : UV_EIO;
    done += (size_t)wrote;
  }
  return 0;
}

/* A file system that cannot sync is not an error. */
int tl_file_sync(uv_file file) {
  int failure = TL_FS(fsync, file);
  return failure == UV_EINVAL || failure == UV_ENOTSUP || failure == UV_ENOSYS ? 0 : failure;
}

void tl_file_sync_folder(const char *path) {
  char folder[PATH_MAX];
  if (snprintf(folder, sizeof folder, "%.*s.", (int)tl_folder_size(path), path) >= PATH_MAX) return;
  uv_file file = TL_FS(open, folder, UV_FS_O_RDONLY | UV_FS_O_DIRECTORY, 0);
  if (file >= 0) tl_file_sync(file), TL_FS(close, file);
}

size_t tl_folder_size(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (size_t)(slash - path) + 1 : 0;
}

/* For what the rest of the program opens between two sockets. */
enum { SPARE_FILES = 128 };

uint64_t tl_open_files_allow(uint64_t wanted) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit)) return UINT64_MAX;
  struct rlimit raised = {wanted < limit.rlim_max ? (rlim_t)wanted : limit.rlim_max, limit.rlim_max};
  return raised.rlim_cur > limit.rlim_cur && !setrlimit(RLIMIT_NOFILE, &raised) ? raised.rlim_cur : limit.rlim_cur;
}

/* The system gives out the lowest free descriptor, so all lower ones are in use. */
void tl_open_files_make_room(int descriptor) {
  int cause = errno;
  if (descriptor < 0 && cause != EMFILE) return;
  uint64_t limit = tl_open_files_limit();
  if (descriptor < 0 || (uint64_t)descriptor + SPARE_FILES >= limit) tl_open_files_allow(2 * limit + SPARE_FILES);
  errno = cause;
}

/* Standard error may be a pipe whose reader has gone. How SIGPIPE is handled is up to the program, so the signal that
 * this write raises is blocked and then consumed. */
void tl_print_to_stderr(const char *line) {
  sigset_t broken_pipe, mask, pending;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &mask);
  sigpending(&pending);
  if (fprintf(stderr, "tidelock: %s\n", line) < 0 && !sigismember(&pending, SIGPIPE))
    sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
}
