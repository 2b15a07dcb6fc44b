#include "world/grid.h"

#include <math.h>

static void fill_spot(tl_grid *grid, uint32_t spot, uint32_t index) {
  tl_grid_block *block = &grid->blocks.items[spot / TL_BLOCK_SPOTS];
  block->entities[spot % TL_BLOCK_SPOTS] = index;
  for (int axis = 0; axis < 3; axis++)
    block->at[axis][spot % TL_BLOCK_SPOTS] = index ? grid->entries.items[index].at[axis] : INFINITY;
  if (index) grid->entries.items[index].spot = spot;
}

static void free_block(tl_grid *grid, uint32_t block) {
  grid->next_blocks.items[block] = grid->first_free;
  grid->first_free = block;
}

/* The bucket's last entity fills the gap. */
static void take_out(tl_grid *grid, uint32_t index, uint32_t *head) {
  uint32_t last = *head;
  TL_ASSERT(last && tl_grid_entity_at(grid, grid->entries.items[index].spot) == index);
  fill_spot(grid, grid->entries.items[index].spot, tl_grid_entity_at(grid, last));
  fill_spot(grid, last, 0);
  grid->entries.items[index].spot = 0;
  *head = tl_grid_next_spot(grid, last);
  if (last % TL_BLOCK_SPOTS == 0) free_block(grid, last / TL_BLOCK_SPOTS);
}

static void put_in(tl_grid *grid, uint32_t index, uint32_t *head) {
  if (*head && (*head + 1) % TL_BLOCK_SPOTS) return fill_spot(grid, ++*head, index);
  uint32_t block = grid->first_free ? grid->first_free : grid->blocks.count++;
  TL_ASSERT(block && block < grid->blocks.capacity);
  if (grid->first_free) grid->first_free = grid->next_blocks.items[block];
  grid->next_blocks.items[block] = *head / TL_BLOCK_SPOTS;
  *head = block * TL_BLOCK_SPOTS;
  for (uint32_t i = 0; i < TL_BLOCK_SPOTS; i++) fill_spot(grid, *head + i, i ? 0 : index);
}

static void move_to(tl_grid *grid, uint32_t index, uint32_t bucket) {
  tl_place *place = &grid->places.items[index];
  if (place->bucket == bucket) return;
  TL_ASSERT(index && bucket < grid->heads.capacity);
  if (place->bucket) take_out(grid, index, &grid->heads.items[place->bucket]);
  if (bucket) put_in(grid, index, &grid->heads.items[bucket]);
  place->bucket = bucket;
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

bool tl_grid_reserve(tl_memory *memory, tl_grid *grid, size_t count) {
  return tl_reserve(memory, &grid->places, count) && tl_reserve(memory, &grid->entries, count) &&
         tl_reserve(memory, &grid->blocks, count) && tl_reserve(memory, &grid->next_blocks, count);
}

void tl_grid_destroy(tl_grid *grid) {
  tl_release_all(grid->places.items, grid->entries.items, grid->blocks.items, grid->next_blocks.items,
                 grid->heads.items);
}

bool tl_grid_reset(tl_memory *memory, tl_grid *grid, uint32_t count) {
  uint32_t cells = (uint32_t)TL_BIT(tl_bit_length(count | 255));
  if (!tl_reserve(memory, &grid->heads, 2 * (size_t)cells + TL_BUCKET_FIRST_CELL)) return false;
  memset(grid->heads.items, 0, grid->heads.capacity * sizeof *grid->heads.items);
  grid->cell_mask = cells - 1;
  for (uint32_t i = 0; i < grid->places.capacity; i++) grid->places.items[i].bucket = 0;
  for (uint32_t i = 0; i < grid->entries.capacity; i++) grid->entries.items[i].spot = 0;
  grid->blocks.count = (uint32_t)tl_max(grid->blocks.count, 1);
  grid->first_free = 0;
  for (uint32_t block = grid->blocks.count; --block;) free_block(grid, block);
  return true;
}
