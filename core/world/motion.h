/* Works out velocities from successive values, and keeps the grid up to date. */
#pragma once

#include "world/world.h"

enum { TL_ACCELERATIONS = 4 };

/* How far each smooth field's change differs from the last tick's. The last is the greatest of all that remain. */
typedef tl_f32x4 tl_accelerations;

/* Each awake entity gets one of these once a tick: the first if it has jumped. The second takes entities of one kind,
 * and touches nothing else. It sets a bit in `displaced` for each that still needs tl_world_place, because it has left
 * its cell or has a family. */
void tl_world_restart(tl_world *world, uint32_t index);
void tl_world_advance(tl_world *world, const uint32_t *indexes, size_t count, tl_accelerations *accelerations,
                      uint64_t *displaced);

void tl_world_place(tl_world *world, uint32_t index); /* and its descendants */

/* tl_turn, quicker where most differences are small. */
static inline int64_t tl_short_way(int64_t difference, int64_t circle) {
  bool is_short = (uint64_t)(difference + (circle >> 1)) < (uint64_t)circle;
  return TL_LIKELY(is_short) ? difference : tl_turn(difference, circle);
}
