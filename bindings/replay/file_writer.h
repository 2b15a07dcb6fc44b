/* Writes a new file on a background thread, and syncs it about once a second, so that a slow disk never holds up a
 * tick. A failure is one of libuv's negative codes. */
#pragma once

#include "base/memory.h"

typedef struct tl_file_writer tl_file_writer;

typedef struct tl_disk_status {
  size_t backlog; /* bytes yet to be written */
  int failure;    /* the first one, after which nothing is written */
} tl_disk_status;

/* Fails if the file exists. The path is not copied. */
int tl_file_writer_open(const tl_allocator *allocator, const char *path, tl_file_writer **writer);

/* Takes over the bytes, and leaves an empty array in their place. Never waits for the disk. False if out of memory. */
bool tl_file_writer_queue(tl_file_writer *writer, tl_bytes *bytes);

/* Waits until the backlog is at most `backlog` bytes. With SIZE_MAX it only reads the status. */
tl_disk_status tl_file_writer_wait(tl_file_writer *writer, size_t backlog);

/* Waits until everything is on the disk, and returns the first failure. */
int tl_file_writer_close(tl_file_writer *writer);
