/* The spatial index that interest management searches: an unbounded 2D grid whose cells are hashed into buckets. Each
 * bucket is a list of blocks of eight entities. The grid has levels with cells of different sizes, so that entities
 * that are relevant from afar do not widen the search for the others. */
#pragma once

#include <math.h>

#include "base/memory.h"
#include "base/numbers.h"

/* Bucket 0 means none. TL_BUCKET_EVERYWHERE holds the entities in layer 0 with no position, which all layers see. */
enum { TL_BUCKET_EVERYWHERE = 1, TL_BUCKET_FIRST_CELL = 2 };

/* The first level has one cell for each layer. The later a level, the smaller its cells. */
enum { TL_LEVEL_LAYER = 0, TL_LEVELS = 16 };

/* An entity's place in the grid, with what a relevance check needs to know of it. */
typedef struct tl_place {
  double at[3]; /* its world position at the last tick */
  uint32_t bucket, layer;
  uint32_t tiers_met; /* a bit for each tier whose `when` the entity does not fail */
  uint16_t kind;
  uint8_t level;
  bool has_position, has_children;
  bool is_misplaced; /* a spatial query has put it in the bucket for a later position */
  bool was_refused;  /* the policy hid it from a client in range, since its relevance was last redecided */
} tl_place;

/* The part of a place that a relevance scan reads, in a third of the room. A scan must allow for the rounding to float:
 * it may cause a needless exact check, but never a miss. */
typedef struct tl_grid_entry {
  float at[3];
  uint32_t spot; /* its block times TL_BLOCK_SPOTS, plus its index in that; 0 if it is in no bucket */
} tl_grid_entry;

/* A copy of the entries in one bucket, laid out so that a scan measures them all at once. Only a bucket's first block
 * may have empty spots, which are infinitely far away. */
enum { TL_BLOCK_SPOTS = 8 };
typedef struct tl_grid_block {
  float at[3][TL_BLOCK_SPOTS];
  uint32_t entities[TL_BLOCK_SPOTS];
} tl_grid_block;

typedef struct tl_grid {
  TL_ARRAY(tl_grid_entry) entries; /* by entity index */
  TL_ARRAY(tl_place) places;       /* by entity index */
  TL_ARRAY(tl_grid_block) blocks;  /* from 1, with room for one for each entity */
  tl_indexes next_blocks;          /* by block: the next in its bucket, or the next that is free */
  tl_indexes heads;                /* by bucket: the last spot in use, or 0 */
  uint32_t first_free, cell_mask;
  double cells_per_unit[TL_LEVELS];
  uint32_t counts[TL_LEVELS]; /* of places, in all levels but the first */
} tl_grid;

static inline double tl_distance_squared(const double a[3], const double b[3]) {
  double x = a[0] - b[0], y = a[1] - b[1], z = a[2] - b[2];
  return x * x + y * y + z * z;
}

/* Call it whenever a place has moved. */
TL_INLINE void tl_grid_set_entry(const tl_grid *grid, uint32_t index, tl_f32x4 at) {
  tl_grid_entry *entry = &grid->entries.items[index];
  tl_grid_block *block = &grid->blocks.items[entry->spot / TL_BLOCK_SPOTS];
  size_t spot = entry->spot % TL_BLOCK_SPOTS;
  for (int axis = 0; axis < 3; axis++) block->at[axis][spot] = entry->at[axis] = at[axis];
}

/* These step through a bucket, from its head until 0. */
static inline uint32_t tl_grid_entity_at(const tl_grid *grid, uint32_t spot) {
  return grid->blocks.items[spot / TL_BLOCK_SPOTS].entities[spot % TL_BLOCK_SPOTS];
}
static inline uint32_t tl_grid_next_spot(const tl_grid *grid, uint32_t spot) {
  if (spot % TL_BLOCK_SPOTS) return spot - 1;
  uint32_t block = grid->next_blocks.items[spot / TL_BLOCK_SPOTS];
  return block ? (block + 1) * TL_BLOCK_SPOTS - 1 : 0;
}

static inline int64_t tl_grid_cell(const tl_grid *grid, unsigned level, double coordinate) {
  /* Shifted to be positive, where the cast rounds down. */
  return (int64_t)(tl_bound(coordinate * grid->cells_per_unit[level], -0x1p40, 0x1p40) + 0x1p41);
}

/* True only if two positions are in one column and one row. It compares what that cast keeps. */
TL_INLINE bool tl_grid_is_same_cell(const tl_grid *grid, unsigned level, tl_f64x2 a, tl_f64x2 b) {
  enum { FRACTION_BITS = 11 };
  double scale = grid->cells_per_unit[level];
  tl_i64x2 differences = (tl_i64x2)(a * scale + 0x1p41) ^ (tl_i64x2)(b * scale + 0x1p41);
  return !((uint64_t)(differences[0] | differences[1]) >> FRACTION_BITS);
}

/* How many cells' widths lie between a coordinate and a row or column of cells. */
static inline double tl_grid_gap(const tl_grid *grid, unsigned level, int64_t cell, double coordinate) {
  double offset = tl_bound(coordinate * grid->cells_per_unit[level], -0x1p40, 0x1p40) + 0x1p41 - (double)cell;
  double beyond = fabs(offset - 0.5) - 0.5;
  return (beyond + fabs(beyond)) / 2;
}

static inline uint32_t tl_grid_hash(unsigned level, int64_t x, int64_t y, uint32_t layer) {
  uint64_t row = ((uint64_t)y + ((uint64_t)level << 24) + ((uint64_t)layer << 32)) * 0x9E3779B97F4A7C15U >> 32;
  return (uint32_t)(row + (uint64_t)x);
}

/* A layer's one cell may hold a whole world, so those cells have buckets of their own. */
static inline uint32_t tl_grid_bucket(const tl_grid *grid, unsigned level, int64_t x, int64_t y, uint32_t layer) {
  uint32_t first = TL_BUCKET_FIRST_CELL + (level == TL_LEVEL_LAYER ? grid->cell_mask + 1 : 0);
  return first + (tl_grid_hash(level, x, y, layer) & grid->cell_mask);
}

static inline uint32_t tl_grid_bucket_at(const tl_grid *grid, unsigned level, const double at[3], uint32_t layer) {
  return tl_grid_bucket(grid, level, tl_grid_cell(grid, level, at[0]), tl_grid_cell(grid, level, at[1]), layer);
}

/* Moves a place to the bucket for its level, its layer and this position. */
void tl_grid_rebucket_at(tl_grid *grid, uint32_t index, const double at[3]);

/* Moves a place to the bucket for its own position. */
static inline void tl_grid_rebucket(tl_grid *grid, uint32_t index) {
  tl_grid_rebucket_at(grid, index, grid->places.items[index].at);
}

void tl_grid_set_level(tl_grid *grid, uint32_t index, uint8_t level); /* then call tl_grid_rebucket */
void tl_grid_remove(tl_grid *grid, uint32_t index);

/* Makes room for `count` places, after which moving one cannot fail. */
bool tl_grid_reserve(tl_memory *memory, tl_grid *grid, size_t count);
void tl_grid_destroy(tl_grid *grid);

/* Empties every bucket, and makes enough of them for `count` places. */
bool tl_grid_reset(tl_memory *memory, tl_grid *grid, uint32_t count);
