#include "uv/open_files.h"

#include <errno.h>
#include <sys/resource.h>

/* For what the rest of the program opens between two sockets. */
enum { SPARE_FILES = 128 };

uint64_t tl_open_files_allow(uint64_t wanted) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit)) return UINT64_MAX;
  struct rlimit raised = {wanted < limit.rlim_max ? (rlim_t)wanted : limit.rlim_max, limit.rlim_max};
  return raised.rlim_cur > limit.rlim_cur && !setrlimit(RLIMIT_NOFILE, &raised) ? raised.rlim_cur : limit.rlim_cur;
}

/* The system gives out the lowest free number, so all below it are in use. */
void tl_open_files_make_room(int descriptor) {
  int cause = errno;
  if (descriptor < 0 && cause != EMFILE) return;
  uint64_t limit = tl_open_files_limit();
  if (descriptor < 0 || (uint64_t)descriptor + SPARE_FILES >= limit) tl_open_files_allow(2 * limit + SPARE_FILES);
  errno = cause;
}
