#include "base/memory.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"

/* All of a pool's new chunk is touched at once, so a larger one would make that tick late. */
enum { CHUNK_BYTES_MAX = 1 << 17, ALIGNED_BYTES_MIN = 1 << 9 };

enum { KEPT_BYTES_MAX = 1 << 22 };

/* Stored just before each block. The C library's alignment always leaves room for it. */
typedef struct block_origin {
  const tl_allocator *allocator;
  void *start;
} block_origin;
_Static_assert(sizeof(block_origin) <= TL_ALIGNMENT_OF(max_align_t), "an origin fits before an aligned block");

tl_status tl_allocator_check(const tl_allocator *allocator, tl_error *error) {
  if (!allocator || (allocator->allocate && allocator->release)) return TL_OK;
  return tl_fail(error, TL_INVALID, "an allocator needs both allocate and release");
}

/* A large block starts on a cache line, so that its items straddle no more than they must. It still comes from
 * calloc, which touches no page before its use. */
void *tl_allocate_from(const tl_allocator *allocator, size_t size) {
  size_t alignment = size < ALIGNED_BYTES_MIN ? TL_ALIGNMENT_OF(max_align_t) : TL_CACHE_LINE;
  size_t whole = size + alignment + (allocator ? sizeof(block_origin) : 0);
  if (whole < size) return NULL;
  char *start = allocator ? allocator->allocate(allocator->context, whole) : calloc(1, whole);
  if (!start) return NULL;
  char *block = start + sizeof(block_origin) + -((uintptr_t)start + sizeof(block_origin)) % alignment;
  ((block_origin *)block)[-1] = (block_origin){allocator, start};
  return allocator ? memset(block, 0, size) : block;
}

void *tl_allocate(tl_memory *memory, size_t size) {
  TL_ATOMIC_INCREMENT(&memory->allocations);
  void *block = tl_allocate_from(memory->allocator, size);
  if (!block) TL_ATOMIC_INCREMENT(&memory->failures);
  return block;
}

void tl_release(void *block) {
  if (!block) return;
  block_origin from = ((block_origin *)block)[-1];
  if (from.allocator)
    from.allocator->release(from.allocator->context, from.start);
  else
    free(from.start);
}

void tl_release_each(void *const *blocks, size_t count) {
  for (size_t i = 0; i < count; i++) tl_release(blocks[i]);
}

void *tl_resize(const tl_allocator *allocator, void *block, size_t old_size, size_t size) {
  if (!size) return allocator ? tl_release(block) : free(block), NULL;
  void *moved = allocator ? tl_allocate_from(allocator, size) : realloc(block, size);
  if (!moved) return block && size <= old_size ? block : NULL;
  if (allocator && block) {
    memcpy(moved, block, size < old_size ? size : old_size);
    tl_release(block);
  }
  return moved;
}

char *tl_copy_string(const tl_allocator *allocator, const char *text) {
  size_t size = strlen(text) + 1;
  char *copy = tl_allocate_from(allocator, size);
  return copy ? memcpy(copy, text, size) : NULL;
}

static size_t doubled_to(size_t capacity, size_t wanted) {
  if (capacity < 8) capacity = 8;
  while (capacity < wanted) capacity *= 2;
  return capacity;
}

static bool is_too_large(size_t count, size_t item_size) {
  return count > 1U << 30 || count > SIZE_MAX / 2 / item_size;
}

bool tl_grow(tl_memory *memory, void *items_address, uint32_t *capacity, size_t wanted, size_t item_size) {
  return !is_too_large(wanted, item_size) &&
         tl_grow_to(memory, items_address, capacity, doubled_to(*capacity, wanted), item_size);
}

bool tl_grow_to(tl_memory *memory, void *items_address, uint32_t *capacity, size_t wanted, size_t item_size) {
  TL_ASSERT(wanted >= *capacity && wanted <= SIZE_MAX / item_size);
  void *old, *items = tl_allocate(memory, wanted * item_size);
  if (!items) return false;
  memcpy(&old, items_address, sizeof old);
  if (old) memcpy(items, old, *capacity * item_size);
  tl_release(old);
  memcpy(items_address, &items, sizeof items);
  *capacity = (uint32_t)wanted;
  return true;
}

void tl_trim(void *items_address, uint32_t *capacity, size_t used, size_t item_size) {
  if (*capacity * item_size <= KEPT_BYTES_MAX || !used || used > *capacity / 16) return;
  void *items;
  memcpy(&items, items_address, sizeof items);
  tl_release(items);
  memset(items_address, 0, sizeof items);
  *capacity = 0;
}

bool tl_append(tl_memory *memory, tl_bytes *bytes, const void *data, size_t size) {
  if (!tl_reserve(memory, bytes, bytes->count + size)) return false;
  if (size) memcpy(bytes->items + bytes->count, data, size);
  bytes->count += (uint32_t)size;
  return true;
}

void tl_drop_front(tl_bytes *bytes, size_t size) {
  TL_ASSERT(size <= bytes->count);
  bytes->count -= (uint32_t)size;
  if (size) memmove(bytes->items, bytes->items + size, bytes->count);
}

bool tl_ring_grow(tl_memory *memory, tl_ring *ring, size_t more, size_t item_size) {
  TL_ASSERT(ring->tail - ring->head <= ring->capacity);
  size_t wanted = (size_t)(ring->tail - ring->head) + more;
  return !is_too_large(wanted, item_size) &&
         tl_ring_resize(memory, ring, doubled_to(ring->capacity, wanted), item_size);
}

bool tl_ring_resize(tl_memory *memory, tl_ring *ring, size_t capacity, size_t item_size) {
  TL_ASSERT(ring->tail - ring->head <= capacity);
  char *items = tl_allocate(memory, capacity * item_size);
  if (!items) return false;
  for (uint64_t at = ring->head; at != ring->tail; at++)
    memcpy(items + (at & (capacity - 1)) * item_size, (char *)ring->items + (at & (ring->capacity - 1)) * item_size,
           item_size);
  tl_release(ring->items);
  ring->items = items;
  ring->capacity = (uint32_t)capacity;
  return true;
}

static bool add_chunk(tl_memory *memory, tl_pool *pool) {
  TL_ASSERT(pool->block_size >= sizeof(void *) && !pool->free_count);
  size_t count = pool->block_count < 16 ? 16 : pool->block_count;
  if (count > CHUNK_BYTES_MAX / pool->block_size) count = CHUNK_BYTES_MAX / pool->block_size + 1;
  char *chunk = tl_allocate(memory, TL_CACHE_LINE + count * pool->block_size);
  if (!chunk) return false;
  memcpy(chunk, &pool->chunks, sizeof pool->chunks);
  pool->chunks = chunk;
  pool->block_count += count;
  char *first = chunk + TL_CACHE_LINE - (uintptr_t)chunk % TL_CACHE_LINE;
  while (count--) tl_pool_give(pool, first + count * pool->block_size);
  return true;
}

void *tl_pool_take(tl_memory *memory, tl_pool *pool) {
  if (!pool->free_blocks && !add_chunk(memory, pool)) return NULL;
  void **block = pool->free_blocks;
  TL_UNPOISON(block, pool->block_size);
  if (!block) return NULL;
  pool->free_blocks = block[0];
  pool->free_count--;
  if (pool->block_size >= 2 * sizeof *block)
    tl_prefetch(pool->given[pool->free_count % TL_COUNT(pool->given)] = block[1], (size_t)2 * TL_CACHE_LINE);
  return block;
}

void tl_pool_give(tl_pool *pool, void *block) {
  void **earlier = &pool->given[pool->free_count++ % TL_COUNT(pool->given)];
  ((void **)block)[0] = pool->free_blocks;
  if (pool->block_size >= 2 * sizeof block) ((void **)block)[1] = *earlier;
  pool->free_blocks = *earlier = block;
  TL_POISON(block, pool->block_size);
}

void tl_pool_destroy(tl_pool *pool) {
  while (pool->chunks) {
    void **chunk = pool->chunks;
    pool->chunks = *chunk;
    tl_release(chunk);
  }
}
