/* Where entities are: an unbounded grid of columns, hashed into buckets that are threaded through the places. */
#pragma once

#include "base/memory.h"
#include "base/numbers.h"

/* Bucket 0 is no bucket. The next lists what every view must consider, wherever it is. */
enum { TL_BUCKET_EVERYWHERE = 1, TL_BUCKET_FIRST_CELL = 2 };

typedef struct tl_place {
  double at[3];
  uint32_t previous, bucket, layer;
  uint16_t kind;
  bool has_position, has_children;
  bool was_refused; /* by the policy, to some client in range, since it last arrived or altered */
} tl_place;

/* What a search reads of a place, in a third of the room. Its rounding must only ever cause a closer look. */
typedef struct tl_spot {
  float at[3];
  uint32_t next; /* in its bucket */
} tl_spot;

typedef struct tl_grid {
  TL_ARRAY(tl_spot) spots;   /* by entity index */
  TL_ARRAY(tl_place) places; /* by entity index */
  tl_indexes heads;          /* by bucket */
  uint32_t cell_mask;
  double cells_per_unit; /* 0 puts all in one cell */
} tl_grid;

/* Call it whenever a place has moved. */
static inline void tl_grid_copy_spot(tl_grid *grid, uint32_t index) {
  for (int axis = 0; axis < 3; axis++) grid->spots.items[index].at[axis] = (float)grid->places.items[index].at[axis];
}

static inline int64_t tl_grid_cell(const tl_grid *grid, double coordinate) {
  /* Shifted to be positive, where the cast rounds down. */
  return (int64_t)(tl_bound(coordinate * grid->cells_per_unit, -0x1p40, 0x1p40) + 0x1p41);
}

/* How many cells' widths lie between a coordinate and a row or column of cells. */
static inline double tl_grid_gap(const tl_grid *grid, int64_t cell, double coordinate) {
  double offset = tl_bound(coordinate * grid->cells_per_unit, -0x1p40, 0x1p40) + 0x1p41 - (double)cell;
  return offset < 0 ? -offset : offset > 1 ? offset - 1 : 0;
}

static inline uint32_t tl_grid_bucket(const tl_grid *grid, int64_t x, int64_t y, uint32_t layer) {
  uint64_t row = ((uint64_t)y + ((uint64_t)layer << 32)) * 0x9E3779B97F4A7C15U >> 32;
  return TL_BUCKET_FIRST_CELL + (uint32_t)((row + (uint64_t)x) & grid->cell_mask);
}

/* Moves a place to a bucket, or with 0 out of the grid. */
void tl_grid_file(tl_grid *grid, uint32_t index, uint32_t bucket);

/* Empties every bucket, and makes enough of them for `count` places. */
bool tl_grid_reset(tl_memory *memory, tl_grid *grid, uint32_t count);
