/* Writes and syncs a new file on a thread of its own. Failures are libuv's codes. */
#pragma once

#include "base/memory.h"

typedef struct tl_spool tl_spool;

typedef struct tl_spool_state {
  size_t backlog; /* bytes yet to be written */
  int failure;    /* the first; nothing is written after it */
} tl_spool_state;

/* The path is not copied. */
int tl_spool_open(const tl_allocator *allocator, const char *path, tl_spool **spool);

/* Takes the bytes, and leaves an empty array in their place. It never waits for the disk. False if out of memory. */
bool tl_spool_give(tl_spool *spool, tl_bytes *bytes);

/* Waits until the backlog is at most so many bytes, which SIZE_MAX always is. */
tl_spool_state tl_spool_await(tl_spool *spool, size_t backlog);

/* Waits until all is on the disk, and gives the first failure. */
int tl_spool_close(tl_spool *spool);
