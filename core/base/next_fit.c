#include "base/next_fit.h"

enum { CHUNK_BYTES = 1 << 13 };

static size_t chunk_blocks(const tl_next_fit *pool) {
  return (size_t)tl_clamp((int64_t)(CHUNK_BYTES / pool->block_size), 4, 64);
}

static bool add_chunk(tl_memory *memory, tl_next_fit *pool) {
  tl_next_fit_chunk *chunk = tl_allocate(memory, sizeof *chunk + chunk_blocks(pool) * pool->block_size);
  if (!chunk) return false;
  TL_POISON(chunk + 1, chunk_blocks(pool) * pool->block_size);
  chunk->free = UINT64_MAX >> (64 - chunk_blocks(pool));
  *(pool->current ? &pool->current->next : &pool->first) = chunk;
  pool->chunk_count++;
  return true;
}

bool tl_next_fit_advance(tl_memory *memory, tl_next_fit *pool) {
  while (!pool->claimed) {
    /* A round goes on into new chunks until it has given more than a third of all the blocks. */
    bool is_last = !pool->current || !pool->current->next;
    if (is_last && 3 * pool->found <= pool->chunk_count * chunk_blocks(pool) && !add_chunk(memory, pool)) return false;
    if (pool->current && pool->current->next)
      pool->current = pool->current->next;
    else
      pool->current = pool->first, pool->found = 0;
    pool->claimed = TL_ATOMIC_CLAIM(&pool->current->free);
    pool->found += tl_count_bits(pool->claimed);
    TL_PREFETCH(pool->current->next);
  }
  return true;
}

void tl_next_fit_destroy(tl_next_fit *pool) {
  for (tl_next_fit_chunk *chunk; (chunk = pool->first); tl_release(chunk)) {
    TL_UNPOISON(chunk + 1, chunk_blocks(pool) * pool->block_size);
    pool->first = chunk->next;
  }
}
