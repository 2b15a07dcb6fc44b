#include "base/next_fit.h"

static bool add_chunk(tl_memory *memory, tl_next_fit *pool) {
  tl_next_fit_chunk *chunk = tl_allocate(memory, sizeof *chunk + TL_NEXT_FIT_BLOCKS * pool->block_size);
  if (!chunk) return false;
  TL_POISON(chunk + 1, TL_NEXT_FIT_BLOCKS * pool->block_size);
  chunk->free = UINT64_MAX;
  *(pool->current ? &pool->current->next : &pool->first) = chunk;
  pool->chunk_count++;
  return true;
}

bool tl_next_fit_advance(tl_memory *memory, tl_next_fit *pool) {
  while (!pool->claimed) {
    /* A round goes on into new chunks until it has given more than a third of all the blocks. */
    bool is_last = !pool->current || !pool->current->next;
    if (is_last && 3 * pool->found <= pool->chunk_count * TL_NEXT_FIT_BLOCKS && !add_chunk(memory, pool)) return false;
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
    TL_UNPOISON(chunk + 1, TL_NEXT_FIT_BLOCKS * pool->block_size);
    pool->first = chunk->next;
  }
}
