#include "world/grid.h"

static void move_to(tl_grid *grid, uint32_t index, uint32_t bucket) {
  tl_place *places = grid->places.items, *place = &places[index];
  tl_grid_entry *entries = grid->entries.items, *entry = &entries[index];
  if (place->bucket == bucket) return;
  TL_ASSERT(index && bucket < grid->heads.capacity);
  if (place->bucket) {
    TL_ASSERT((place->previous ? entries[place->previous].next : grid->heads.items[place->bucket]) == index);
    *(place->previous ? &entries[place->previous].next : &grid->heads.items[place->bucket]) = entry->next;
    if (entry->next) places[entry->next].previous = place->previous;
  }
  place->bucket = bucket;
  if (!bucket) return;
  place->previous = 0;
  entry->next = grid->heads.items[bucket];
  if (entry->next) places[entry->next].previous = index;
  grid->heads.items[bucket] = index;
}

void tl_grid_rebucket_at(tl_grid *grid, uint32_t index, const double at[3]) {
  const tl_place *place = &grid->places.items[index];
  move_to(grid, index,
          place->has_position || place->layer ? tl_grid_bucket_at(grid, place->level, at, place->layer)
                                              : TL_BUCKET_EVERYWHERE);
}

void tl_grid_set_level(tl_grid *grid, uint32_t index, uint8_t level) {
  tl_place *place = &grid->places.items[index];
  TL_ASSERT(level < TL_LEVELS && (place->level == TL_LEVEL_LAYER || grid->counts[place->level] > 0));
  grid->counts[place->level] -= place->level != TL_LEVEL_LAYER;
  grid->counts[place->level = level] += level != TL_LEVEL_LAYER;
}

void tl_grid_remove(tl_grid *grid, uint32_t index) {
  tl_grid_set_level(grid, index, TL_LEVEL_LAYER);
  move_to(grid, index, 0);
}

bool tl_grid_reset(tl_memory *memory, tl_grid *grid, uint32_t count) {
  uint32_t cells = (uint32_t)TL_BIT(tl_bit_length(count | 255));
  if (!tl_reserve(memory, &grid->heads, 2 * (size_t)cells + TL_BUCKET_FIRST_CELL)) return false;
  memset(grid->heads.items, 0, grid->heads.capacity * sizeof *grid->heads.items);
  grid->cell_mask = cells - 1;
  for (uint32_t i = 0; i < grid->places.capacity; i++) grid->places.items[i].bucket = 0;
  return true;
}
