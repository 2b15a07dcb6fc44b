#include "schema/arena.h"

#include "base/error.h"

enum { CHUNK_BYTES = 1 << 16, SMALL_CHUNK_BYTES = 1 << 10, ALIGNMENT = 8, DEPTH_MAX = 4 };

struct tl_arena_chunk {
  tl_arena_chunk *next;
  size_t capacity;
  TL_ALIGNED(ALIGNMENT) char bytes[];
};

void tl_arena_rewind(tl_arena *arena) {
  *arena = (tl_arena){.allocator = arena->allocator, .limit = arena->limit, .first = arena->first};
}

void tl_arena_destroy(tl_arena *arena) {
  for (tl_arena_chunk *next; arena->first; arena->first = next) {
    next = arena->first->next;
    tl_release(arena->first);
  }
}

/* A spare chunk that is too small is replaced, so that chunks do not pile up as the sizes of copies vary. */
static bool open_chunk(tl_arena *arena, size_t size) {
  tl_arena_chunk **link = arena->current ? &arena->current->next : &arena->first;
  if (!*link || (*link)->capacity < size) {
    size_t usual = arena->is_small ? SMALL_CHUNK_BYTES : CHUNK_BYTES, capacity = size > usual ? size : usual;
    tl_arena_chunk *chunk = tl_allocate_from(arena->allocator, sizeof *chunk + capacity);
    if (!chunk) return false;
    chunk->next = *link ? (*link)->next : NULL;
    chunk->capacity = capacity;
    tl_release(*link);
    *link = chunk;
  }
  arena->current = *link;
  arena->offset = 0;
  return true;
}

void *tl_arena_copy(tl_arena *arena, const void *items, size_t count, size_t item_size) {
  if (!items || arena->status != TL_OK) return NULL;
  size_t size = (count * item_size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  if (arena->used > arena->limit || count > (arena->limit - arena->used) / item_size)
    arena->status = TL_FULL;
  else if ((!arena->current || size > arena->current->capacity - arena->offset) && !open_chunk(arena, size))
    arena->status = TL_NO_MEMORY;
  if (arena->status != TL_OK) return NULL;
  char *copy = arena->current->bytes + arena->offset;
  arena->offset += size;
  arena->used += size;
  return memcpy(copy, items, count * item_size);
}

const char *tl_arena_string(tl_arena *arena, const char *text) {
  return text ? tl_arena_copy(arena, text, strlen(text) + 1, 1) : NULL;
}

/* Replaces what a copied value points to with copies. */
static void copy_contents(tl_arena *arena, tl_value *value, int depth) {
  if (value->type == TL_VALUE_BYTES) value->as.bytes = tl_arena_copy(arena, value->as.bytes, value->count, 1);
  if (value->type != TL_VALUE_LIST && value->type != TL_VALUE_MAP) return;
  if (depth == DEPTH_MAX) arena->status = TL_INVALID;
  size_t count = (size_t)value->count * (value->type == TL_VALUE_MAP ? 2 : 1);
  tl_value *items = tl_arena_copy(arena, value->as.items, count, sizeof *items);
  for (size_t i = 0; items && i < count; i++) copy_contents(arena, &items[i], depth + 1);
  value->as.items = items;
}

const tl_field_value *tl_arena_fields(tl_arena *arena, const tl_field_value *fields, size_t count) {
  tl_field_value *copy = tl_arena_copy(arena, fields, count, sizeof *copy);
  for (size_t i = 0; copy && i < count; i++) {
    copy[i].name = tl_arena_string(arena, copy[i].name);
    copy_contents(arena, &copy[i].value, 0);
  }
  return copy;
}

static const tl_animation *copy_animations(tl_arena *arena, const tl_animation *first) {
  tl_animation *copy = tl_arena_copy(arena, first, 1, sizeof *copy);
  if (!copy) return NULL;
  copy->field = tl_arena_string(arena, first->field);
  copy->state = tl_arena_string(arena, first->state);
  copy->previous = tl_arena_string(arena, first->previous);
  copy->next = copy_animations(arena, first->next);
  return copy;
}

const tl_state *tl_arena_state(tl_arena *arena, const tl_state *state) {
  tl_state *copy = tl_arena_copy(arena, state, 1, sizeof *copy);
  if (!copy) return NULL;
  copy->kind = tl_arena_string(arena, state->kind);
  copy->fields = tl_arena_fields(arena, state->fields, state->field_count);
  copy->animations = copy_animations(arena, state->animations);
  if (state->animation) copy->animation = copy->animations; /* the main layer comes first */
  copy->world = NULL;
  return copy;
}

tl_status tl_state_copy(const tl_state *state, tl_state **copy, tl_error *error) {
  if (!state) return *copy = NULL, TL_OK;
  tl_arena arena = {.allocator = state->allocator, .limit = SIZE_MAX, .is_small = true};
  *copy = (tl_state *)tl_arena_state(&arena, state);
  if (arena.status == TL_OK) return TL_OK;
  *copy = NULL;
  tl_arena_destroy(&arena);
  return arena.status == TL_NO_MEMORY ? tl_fail_memory(error) : tl_fail(error, TL_INVALID, "values nest too deep");
}

/* A copy is the first thing in its own arena. */
void tl_state_destroy(tl_state *copy) {
  if (copy) tl_arena_destroy(&(tl_arena){.first = (tl_arena_chunk *)((char *)copy - offsetof(tl_arena_chunk, bytes))});
}

static const tl_stat *copy_stats(tl_arena *arena, const tl_stat *stats, uint32_t count) {
  tl_stat *copy = tl_arena_copy(arena, stats, count, sizeof *copy);
  for (uint32_t i = 0; copy && i < count; i++) copy[i].name = tl_arena_string(arena, copy[i].name);
  return copy;
}

const tl_character *tl_arena_character(tl_arena *arena, const tl_character *character) {
  tl_character *copy = tl_arena_copy(arena, character, 1, sizeof *copy);
  if (!copy) return NULL;
  copy->id = tl_arena_string(arena, character->id);
  copy->state = tl_arena_string(arena, character->state);
  copy->animation = tl_arena_string(arena, character->animation);
  copy->writer = tl_arena_string(arena, character->writer);
  copy->stats = copy_stats(arena, character->stats, character->stat_count);
  copy->romance = copy_stats(arena, character->romance, character->romance_count);
  return copy;
}
