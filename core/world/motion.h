/* Once a tick, records how far each smooth lane has moved, and moves entities in the grid. Dead reckoning reads only
 * the last TL_MOTION_TICKS of those moves, so what a client is sent tells nothing of an entity's earlier past. */
#pragma once

#include "world/world.h"

/* What advancing an entity found. */
enum {
  TL_MOTION_SETTLES = 1, /* a lane has just kept its step for `settle_ticks`, or a quaternion has changed its sign */
  TL_MOTION_LEAPS = 2    /* the position's change differs from the last by more than `leap_distance` */
};

/* Awake entities of one kind. */
typedef struct tl_motion_batch {
  const uint32_t *indexes;
  size_t count;
  uint32_t settle_ticks;
  double leap_distance;
  uint8_t *found;      /* for each entity, the TL_MOTION_ bits */
  uint64_t *displaced; /* gets a bit for each that left its cell or has a parent or child: see tl_world_update_place */
} tl_motion_batch;

/* Advances the entities by a tick, and touches no others, so threads may run it on separate batches. */
void tl_world_advance_motion(tl_world *world, const tl_motion_batch *batch);

/* Forgets an entity's moves. The tick calls this for an entity that has jumped, in place of advancing it. */
void tl_world_reset_motion(tl_world *world, uint32_t index);

/* Updates the world position and the grid bucket of an entity and its descendants. */
void tl_world_update_place(tl_world *world, uint32_t index);

/* One smooth field's lanes in its motion. */
typedef struct tl_field_motion {
  const tl_motion *motion;
  unsigned first, width;
  uint32_t tick; /* the low bits of the world's */
} tl_field_motion;

TL_INLINE tl_field_motion tl_field_motion_of(const tl_world *world, const tl_entity *entity, uint64_t f,
                                             unsigned width) {
  unsigned lane = world->layouts[entity->kind].lane[f];
  return (tl_field_motion){tl_motions(world, entity) + lane / TL_MOTION_LANES, lane % TL_MOTION_LANES, width,
                           (uint32_t)world->tick};
}

/* How far the field moved on the tick that was `ago` ticks before this one. The other fields' elements are 0. */
TL_INLINE tl_f32x4 tl_field_change(tl_field_motion m, unsigned ago) {
  tl_i32x4 lanes = (tl_i32x4){0, 1, 2, 3} - (int32_t)m.first;
  return (tl_f32x4)((tl_i32x4)m.motion->changes[(m.tick - ago) % TL_MOTION_TICKS] & (lanes >= 0) &
                    (lanes < (int32_t)m.width));
}

/* For how many ticks a field has kept its whole steps. It wraps, which at worst delays its coming to rest. */
TL_INLINE uint32_t tl_field_paused(tl_field_motion m) {
  uint32_t least = UINT32_MAX;
  for (unsigned i = 0; i < m.width; i++) least = (uint32_t)tl_min(least, m.tick - m.motion->step_ticks[m.first + i]);
  return least;
}

static inline uint32_t tl_ticks_paused(const tl_world *world, const tl_entity *entity, uint64_t f) {
  return tl_field_paused(tl_field_motion_of(world, entity, f, tl_kind_of(world, entity)->fields.items[f].width));
}

/* The same as tl_turn, but quicker where most differences are small. */
static inline int64_t tl_short_way(int64_t difference, int64_t circle) {
  bool is_short = (uint64_t)(difference + (circle >> 1)) < (uint64_t)circle;
  return TL_LIKELY(is_short) ? difference : tl_turn(difference, circle);
}
