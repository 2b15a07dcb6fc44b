/* The world's recent past, for lag compensation. An entity gets a snapshot on each tick that changes it, so one that is
 * at rest has only its last. */
#pragma once

#include "world/hierarchy.h"

typedef struct tl_past_state tl_past_state;

typedef struct tl_history {
  int64_t oldest_tick;              /* that can be read; 0 while nothing is recorded */
  TL_ARRAY(tl_past_state *) newest; /* by entity index */
  tl_past_state *first, *last;      /* the snapshots after `oldest_tick`, in the order taken */
  tl_pool *pools;                   /* by kind */
} tl_history;

typedef struct tl_past_pose {
  tl_transform placed; /* in the world */
  int64_t jumped;      /* the tick of its last jump; poses that differ in this are not interpolated */
  uint32_t layer;
  bool has_rotation, has_parent;
} tl_past_pose;

/* NULL when out of memory. */
tl_history *tl_history_create(tl_world *world);
void tl_history_destroy(tl_history *history, tl_world *world);

/* Records the changes for the next tick, and forgets what is more than `span` ticks before it. Out of memory, it
 * forgets everything and starts again on the next call. */
void tl_history_record(tl_history *history, tl_world *world, int64_t span);
void tl_history_clear(tl_history *history, tl_world *world);

/* These take a live entity and a fractional tick. They fail if it did not exist then, or the tick is forgotten. */
bool tl_history_pose(const tl_history *history, const tl_world *world, uint32_t index, double tick, tl_past_pose *pose);
const tl_state *tl_history_get(const tl_history *history, tl_world *world, uint32_t index, double tick);

/* Gives the index of the parent that the entity had then, and its transform relative to that. If that parent has since
 * despawned, it gives 0 and the transform in the world. */
bool tl_history_link(const tl_history *history, const tl_world *world, uint32_t index, double tick, uint32_t *parent,
                     tl_transform *local);
