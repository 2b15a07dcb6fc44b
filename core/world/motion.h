/* Once a tick, estimates each smooth field's velocity for dead reckoning, and moves entities in the grid. */
#pragma once

#include "world/world.h"

enum { TL_ACCELERATIONS = 4 };

/* For each of an entity's first three smooth fields, how far this tick's change differs from the last tick's. The
 * fourth number is the greatest among the remaining fields. */
typedef tl_f32x4 tl_accelerations;

/* Forgets an entity's velocities. The tick calls this for an entity that has jumped, in place of
 * tl_world_advance_motion. */
void tl_world_reset_motion(tl_world *world, uint32_t index);

/* Advances awake entities of one kind by a tick, and touches no others, so threads may run it on separate batches. Sets
 * a bit in `displaced` for each that still needs tl_world_update_place, because it left its cell or has a parent or
 * child. */
void tl_world_advance_motion(tl_world *world, const uint32_t *indexes, size_t count, tl_accelerations *accelerations,
                             uint64_t *displaced);

/* Updates the world position and the grid bucket of an entity and its descendants. */
void tl_world_update_place(tl_world *world, uint32_t index);

/* The same as tl_turn, but quicker where most differences are small. */
static inline int64_t tl_short_way(int64_t difference, int64_t circle) {
  bool is_short = (uint64_t)(difference + (circle >> 1)) < (uint64_t)circle;
  return TL_LIKELY(is_short) ? difference : tl_turn(difference, circle);
}
