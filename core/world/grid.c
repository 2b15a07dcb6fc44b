#include "world/grid.h"

#include <string.h>

void tl_grid_file(tl_grid *grid, uint32_t index, uint32_t bucket) {
  tl_place *places = grid->places.items, *place = &places[index];
  tl_spot *spots = grid->spots.items, *spot = &spots[index];
  if (place->bucket == bucket) return;
  if (place->bucket) {
    *(place->previous ? &spots[place->previous].next : &grid->heads.items[place->bucket]) = spot->next;
    if (spot->next) places[spot->next].previous = place->previous;
  }
  place->bucket = bucket;
  if (!bucket) return;
  place->previous = 0;
  spot->next = grid->heads.items[bucket];
  if (spot->next) places[spot->next].previous = index;
  grid->heads.items[bucket] = index;
}

bool tl_grid_reset(tl_memory *memory, tl_grid *grid, uint32_t count) {
  uint32_t cells = (uint32_t)TL_BIT(tl_bit_length(count | 255));
  if (!tl_reserve(memory, &grid->heads, cells + TL_BUCKET_FIRST_CELL)) return false;
  memset(grid->heads.items, 0, grid->heads.capacity * sizeof *grid->heads.items);
  grid->cell_mask = cells - 1;
  for (uint32_t i = 0; i < grid->places.capacity; i++) grid->places.items[i].bucket = 0;
  return true;
}
