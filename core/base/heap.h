/* A binary heap with the lowest rank on top. It also sorts, since qsort may allocate. */
#pragma once

#include "base/memory.h"

typedef struct tl_ranked {
  int64_t rank;
  uint64_t item; /* breaks ties, lowest first */
} tl_ranked;

typedef TL_ARRAY(tl_ranked) tl_heap;

bool tl_heap_push(tl_memory *memory, tl_heap *heap, int64_t rank, uint64_t item);
tl_ranked tl_heap_pop(tl_heap *heap);
