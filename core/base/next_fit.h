/* A pool of blocks of one size that hands them out in the order of their addresses, round and round. Blocks that are
 * taken together then lie together, however long it has run, and reading them in turn is several times faster than
 * reading scattered ones. It keeps up to half as many blocks again as are in use. */
#pragma once

#include "base/memory.h"
#include "base/numbers.h"

/* Its blocks follow it. */
typedef struct tl_next_fit_chunk {
  TL_ALIGNED(16) uint64_t free; /* a bit for each block */
  struct tl_next_fit_chunk *next;
} tl_next_fit_chunk;

typedef struct tl_next_fit {
  size_t block_size; /* a multiple of 8 */
  tl_next_fit_chunk *first, *current;
  uint64_t claimed; /* the blocks of `current` that are taken next */
  size_t chunk_count;
  size_t found; /* how many blocks this round has given */
} tl_next_fit;

/* Claims the next chunk that has free blocks. False when out of memory. */
bool tl_next_fit_advance(tl_memory *memory, tl_next_fit *pool);
void tl_next_fit_destroy(tl_next_fit *pool);

/* A block that is not zeroed, or NULL. `place` is needed to give it back. */
static inline void *tl_next_fit_take(tl_memory *memory, tl_next_fit *pool, uint8_t *place) {
  if (TL_UNLIKELY(!pool->claimed) && !tl_next_fit_advance(memory, pool)) return NULL;
  char *blocks = (char *)(pool->current + 1),
       *block = blocks + (*place = (uint8_t)tl_lowest_bit(pool->claimed)) * pool->block_size;
  pool->claimed &= pool->claimed - 1;
  tl_prefetch(pool->claimed ? blocks + tl_lowest_bit(pool->claimed) * pool->block_size : block,
              (size_t)3 * TL_CACHE_LINE);
  TL_UNPOISON(block, pool->block_size);
  return block;
}

static inline tl_next_fit_chunk *tl_next_fit_chunk_of(void *block, size_t block_size, uint8_t place) {
  return (tl_next_fit_chunk *)(void *)((char *)block - place * block_size) - 1;
}

/* A block goes back to the pool that it came from. With `is_shared`, other threads may be using that pool. */
static inline void tl_next_fit_give(void *block, size_t block_size, uint8_t place, bool is_shared) {
  tl_next_fit_chunk *chunk = tl_next_fit_chunk_of(block, block_size, place);
  TL_POISON(block, block_size);
  if (is_shared)
    TL_ATOMIC_PUBLISH(&chunk->free, TL_BIT(place));
  else
    chunk->free |= TL_BIT(place);
}
