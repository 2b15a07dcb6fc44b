/* The world's recent past. An entity gets a snapshot on each tick that changes it, and keeps only its last at rest. */
#pragma once

#include "tidelock/rewind.h"
#include "world/world.h"

typedef struct tl_past_state tl_past_state;

typedef struct tl_history {
  int64_t oldest_tick;              /* that can be read; 0 while nothing is recorded */
  TL_ARRAY(tl_past_state *) newest; /* by entity index */
  tl_past_state *first, *last;      /* those younger than the oldest tick, in the order taken */
  tl_pool *pools;                   /* by kind */
  TL_ARRAY(tl_hit) hits;            /* of the last query */
} tl_history;

typedef struct tl_past_pose {
  double at[3];
  int64_t jumped; /* two poses that agree in this lie on one path */
  uint32_t layer;
} tl_past_pose;

/* NULL when out of memory. */
tl_history *tl_history_create(tl_world *world);
void tl_history_destroy(tl_history *history, tl_world *world);

/* Takes in the changes for the next tick, and forgets what is more than `span` ticks before it. Out of memory, it
 * forgets everything and starts again on the next call. */
void tl_history_record(tl_history *history, tl_world *world, int64_t span);
void tl_history_clear(tl_history *history, tl_world *world);

/* These take a live entity and a fractional tick. False and NULL if it was not there then, or that is forgotten. */
bool tl_history_pose(const tl_history *history, uint32_t index, double tick, tl_past_pose *pose);
const tl_state *tl_history_get(const tl_history *history, tl_world *world, uint32_t index, double tick);
