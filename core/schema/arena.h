/* An arena allocator for deep copies of the API's values, so that they can cross threads or be kept. All are
 * freed at once. */
#pragma once

#include "base/memory.h"
#include "tidelock/peer.h"

typedef struct tl_arena_chunk tl_arena_chunk;

/* After a failure every copy gives NULL, so a caller checks `status` once, at the end. */
typedef struct tl_arena {
  const tl_allocator *allocator;
  size_t limit, used;
  bool is_small;    /* it will hold one state, so its chunks are short */
  tl_status status; /* TL_FULL past the limit, TL_INVALID for values nested too deep, or TL_NO_MEMORY */
  tl_arena_chunk *first, *current;
  size_t offset; /* in the current chunk */
} tl_arena;

/* Forgets every copy, but keeps the memory for reuse. */
void tl_arena_rewind(tl_arena *arena);
void tl_arena_destroy(tl_arena *arena);

/* NULL is copied as NULL. */
void *tl_arena_copy(tl_arena *arena, const void *items, size_t count, size_t item_size);
const char *tl_arena_string(tl_arena *arena, const char *text);
const tl_field_value *tl_arena_fields(tl_arena *arena, const tl_field_value *fields, size_t count);
const tl_state *tl_arena_state(tl_arena *arena, const tl_state *state);
const tl_character *tl_arena_character(tl_arena *arena, const tl_character *character);
