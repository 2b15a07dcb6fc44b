/* A growing queue of bytes, which is always contiguous in memory. */
#pragma once

#include "base/memory.h"

typedef struct tl_fifo {
  const tl_allocator *allocator;
  uint8_t *memory;
  size_t start, size, capacity;
} tl_fifo;

static inline uint8_t *tl_fifo_front(const tl_fifo *fifo) { return fifo->memory + fifo->start; }

/* Adds `size` bytes at the end, and returns them to be filled in; NULL when out of memory. */
uint8_t *tl_fifo_extend(tl_fifo *fifo, size_t size);
bool tl_fifo_add(tl_fifo *fifo, const void *bytes, size_t size);
void tl_fifo_drop(tl_fifo *fifo, size_t size);
void tl_fifo_release(tl_fifo *fifo); /* leaves it empty and usable */
