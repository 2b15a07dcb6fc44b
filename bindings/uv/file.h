/* libuv's file calls, made at once and on any thread. Failures are libuv's negative codes. */
#pragma once

#include <stdbool.h>
#include <uv.h>

/* Calls uv_fs_NAME, for one that gives only a number: its request holds nothing to clean up. */
#define TL_FS(name, ...) uv_fs_##name(NULL, &(uv_fs_t){0}, __VA_ARGS__, NULL)

int tl_file_stat(const char *path, uv_stat_t *status);
int tl_file_fstat(uv_file file, uv_stat_t *status);

static inline bool tl_file_is_same(const uv_stat_t *a, const uv_stat_t *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A hash that changes when the file is written or replaced. */
uint64_t tl_file_stamp(const uv_stat_t *status);

/* Writes all of them, at an offset or with -1 where the file stands. */
int tl_file_write(uv_file file, const void *bytes, size_t size, int64_t offset);

int tl_file_sync(uv_file file);

/* Makes the file's name last through a power cut, where the system allows. */
void tl_file_sync_folder(const char *path);

/* The length of a path's folder, with its slash; 0 if it names none. */
size_t tl_folder_size(const char *path);
