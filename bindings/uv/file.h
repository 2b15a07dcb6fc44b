/* Blocking file calls, which any thread may make, and the process's limit on open files. A call that gives an int gives
 * 0, or libuv's negative error code. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

/* Calls uv_fs_NAME and waits. Only for calls whose result is a number, as those leave nothing to clean up. */
#define TL_FS(name, ...) uv_fs_##name(NULL, &(uv_fs_t){0}, __VA_ARGS__, NULL)

int tl_file_stat(const char *path, uv_stat_t *status);
int tl_file_fstat(uv_file file, uv_stat_t *status);

static inline bool tl_file_is_same(const uv_stat_t *a, const uv_stat_t *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A hash that changes when the file is written or replaced. */
uint64_t tl_file_stamp(const uv_stat_t *status);

/* Writes all the bytes at `offset`, or at the file's current position if that is -1. */
int tl_file_write(uv_file file, const void *bytes, size_t size, int64_t offset);

int tl_file_sync(uv_file file);

/* Syncs the folder that holds `path`, so that the file's name survives a power cut. */
void tl_file_sync_folder(const char *path);

/* The length of a path's folder, with its slash; 0 if it names none. */
size_t tl_folder_size(const char *path);

/* Raises the limit on open files, which many systems start at 1,024, to `wanted` or as near as the hard limit allows.
 * Never lowers it. Returns the limit now in force. */
uint64_t tl_open_files_allow(uint64_t wanted);
static inline uint64_t tl_open_files_limit(void) { return tl_open_files_allow(0); }

/* Raises the limit if it is nearly reached. `descriptor` is the result of socket or accept, and may be -1 with errno,
 * which is kept. The limit is raised this late for the sake of programs that use select, which fails past 1,024. */
void tl_open_files_make_room(int descriptor);

/* Prints "tidelock: " and the line on standard error, without raising SIGPIPE. */
void tl_print_to_stderr(const char *line);
