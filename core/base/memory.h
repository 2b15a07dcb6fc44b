/* Allocates through the embedder's allocator, and has the containers built on that: arrays, rings and pools. */
#pragma once

#include "base/assertion.h"
#include "tidelock/types.h"

typedef struct tl_memory {
  const tl_allocator *allocator; /* NULL for the C library's */
  uint64_t allocations;
  /* How many of those were refused. A decoder fails in the same way for bad bytes and for lack of memory, so its caller
   * compares this before and after. */
  uint64_t failures;
} tl_memory;

tl_status tl_allocator_check(const tl_allocator *allocator, tl_error *error);

/* Blocks are zeroed, or NULL when out of memory. Each remembers its allocator. Only tl_allocate is counted. */
void *tl_allocate(tl_memory *memory, size_t size);
void *tl_allocate_from(const tl_allocator *allocator, size_t size);
char *tl_copy_string(const tl_allocator *allocator, const char *text);
void tl_release(void *block);

/* Releases each of its arguments, as a destructor does. */
#define tl_release_all(...) tl_release_each((void *[]){__VA_ARGS__}, sizeof((void *[]){__VA_ARGS__}) / sizeof(void *))
void tl_release_each(void *const *blocks, size_t count);

/* As realloc, for blocks that only this call handles: new room is not zeroed, a size of 0 releases, and shrinking
 * cannot fail. The allocator's own alignment is not relied on. */
void *tl_resize(const tl_allocator *allocator, void *block, size_t old_size, size_t size);

/* A growing array whose new room is zeroed. Growth moves the items. */
#define TL_ARRAY(type)        \
  struct {                    \
    type *items;              \
    uint32_t count, capacity; \
  }
typedef TL_ARRAY(uint8_t) tl_bytes;
typedef TL_ARRAY(uint32_t) tl_indexes;
typedef TL_ARRAY(uint64_t) tl_words;

bool tl_grow(tl_memory *memory, void *items_address, uint32_t *capacity, size_t wanted, size_t item_size);

#define tl_reserve(memory, array, wanted)   \
  ((size_t)(wanted) <= (array)->capacity || \
   tl_grow(memory, &(array)->items, &(array)->capacity, wanted, sizeof *(array)->items))

/* For an array that its user grows in steps of its own choosing. */
bool tl_grow_to(tl_memory *memory, void *items_address, uint32_t *capacity, size_t wanted, size_t item_size);
#define tl_reserve_exactly(memory, array, wanted) \
  ((size_t)(wanted) <= (array)->capacity ||       \
   tl_grow_to(memory, &(array)->items, &(array)->capacity, wanted, sizeof *(array)->items))

/* Empties a scratch array. A large one that has had little use is freed, so that a burst does not stay in memory. */
void tl_trim(void *items_address, uint32_t *capacity, size_t used, size_t item_size);
#define tl_empty_and_trim(array) \
  (tl_trim(&(array)->items, &(array)->capacity, (array)->count, sizeof *(array)->items), (array)->count = 0)

#define tl_push(memory, array, item) \
  (tl_reserve(memory, array, (size_t)(array)->count + 1) && ((array)->items[(array)->count++] = (item), true))

bool tl_append(tl_memory *memory, tl_bytes *bytes, const void *data, size_t size);
void tl_drop_front(tl_bytes *bytes, size_t size);

/* A growing queue, addressed by positions that only count up. */
typedef struct tl_ring {
  void *items;
  uint64_t head, tail;
  uint32_t capacity;
} tl_ring;

bool tl_ring_grow(tl_memory *memory, tl_ring *ring, size_t more, size_t item_size);
bool tl_ring_resize(tl_memory *memory, tl_ring *ring, size_t capacity, size_t item_size); /* to a power of two */

/* Gives back most of the room that a burst took, once it has passed. */
static inline void tl_ring_trim(tl_memory *memory, tl_ring *ring, size_t item_size) {
  if (TL_UNLIKELY(ring->capacity * item_size >= 4096) && ring->tail - ring->head <= ring->capacity / 16)
    tl_ring_resize(memory, ring, ring->capacity / 4, item_size);
}

#define tl_ring_reserve(memory, ring, type, more) \
  ((ring)->tail - (ring)->head + (more) <= (ring)->capacity || tl_ring_grow(memory, ring, more, sizeof(type)))
#define tl_ring_at(ring, type, position) ((type *)(ring)->items + ((position) & ((ring)->capacity - 1)))

/* Tells the address sanitizer of a pool's free blocks. */
#ifdef TL_HAS_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#define TL_POISON(address, size) ASAN_POISON_MEMORY_REGION(address, size)
#define TL_UNPOISON(address, size) ASAN_UNPOISON_MEMORY_REGION(address, size)
#else
#define TL_POISON(address, size) ((void)0)
#define TL_UNPOISON(address, size) ((void)0)
#endif

/* Blocks of one size that never move and are not zeroed. */
typedef struct tl_pool {
  size_t block_size, block_count, free_count;
  void *free_blocks, *chunks;
  void *given[8]; /* the last few blocks freed. Each free block points to an earlier one, to prefetch it. */
} tl_pool;

void *tl_pool_take(tl_memory *memory, tl_pool *pool);
void tl_pool_give(tl_pool *pool, void *block);
void tl_pool_destroy(tl_pool *pool);
