/* Bytes that join at the end and leave from the start. */
#pragma once

#include "base/memory.h"

typedef struct tl_queue {
  const tl_allocator *allocator;
  uint8_t *memory;
  size_t start, size, capacity;
} tl_queue;

static inline uint8_t *tl_queue_front(const tl_queue *queue) { return queue->memory + queue->start; }

/* Gives the new last `size` bytes, to be filled in; NULL when out of memory. */
uint8_t *tl_queue_extend(tl_queue *queue, size_t size);
bool tl_queue_add(tl_queue *queue, const void *bytes, size_t size);
void tl_queue_drop(tl_queue *queue, size_t size);
void tl_queue_release(tl_queue *queue); /* which leaves it empty */
