/* Once a tick, records how far each smooth lane has moved, and moves entities in the grid. Dead reckoning reads only
 * the last TL_MOTION_TICKS of those moves, so what a client is sent tells nothing of an entity's earlier past. */
#pragma once

#include "world/world.h"

/* q and -q are one rotation, so a flip of sign must not count as movement. Returns whether there was one. */
bool tl_motion_align(tl_motion *motion, const tl_lane *quaternion, uint32_t tick);

/* Not every processor converts 64-bit integers in vectors, so this goes by halves. */
TL_INLINE tl_f32x4 tl_floats_of(tl_i64x4 numbers) {
  tl_i32x4 low = tl_halves_of(numbers, false), high = tl_halves_of(numbers, true) - (low >> 31);
  return TL_CONVERT(high, tl_f32x4) * 0x1p32F + TL_CONVERT(low, tl_f32x4);
}

/* What advancing entities needs of one tick. */
typedef struct tl_motion_tick {
  tl_u32x4 now, settled; /* the low bits of it, and of the tick since which a lane that now settles has kept its step */
  size_t slot, last_slot; /* in `changes` */
} tl_motion_tick;

TL_INLINE tl_motion_tick tl_motion_tick_of(const tl_world *world, uint32_t settle_ticks) {
  uint32_t tick = (uint32_t)world->tick;
  return (tl_motion_tick){(tl_u32x4){0} + tick, (tl_u32x4){0} + (tick - settle_ticks), tick % TL_MOTION_TICKS,
                          (tick - 1) % TL_MOTION_TICKS};
}

/* Advances one motion of a row by a tick. Returns whether a lane settles, or a quaternion has changed its sign. */
TL_INLINE bool tl_motion_advance(tl_motion *motion, const tl_motion_lanes *lanes, const tl_lane *row,
                                 tl_motion_tick tick) {
  bool has_flipped = TL_UNLIKELY(lanes->is_quaternion) && tl_motion_align(motion, row + lanes->first, tick.now[0]);
  tl_i64x4 now = *(const tl_i64x4 *)(row + lanes->first) & lanes->used, previous = *(const tl_i64x4 *)motion->previous;
  *(tl_i64x4 *)motion->previous = now;
  tl_i64x4 change = now - previous;
  /* An angle goes the short way round. */
  change += (lanes->circles & (change < -lanes->halves)) - (lanes->circles & (change > lanes->halves));
  motion->changes[tick.slot] = tl_floats_of(change);
  tl_i64x4 crossings = ((now + TL_FINE / 2) ^ (previous + TL_FINE / 2)) & -TL_FINE;
  tl_u32x4 has_kept = (tl_u32x4)tl_halves_of(crossings == 0, false);
  motion->step_ticks = (motion->step_ticks & has_kept) | (tick.now & ~has_kept);
  return tl_four_bits_of(motion->step_ticks == tick.settled) | has_flipped;
}

/* The squared difference between a position's last two moves, in fine steps. */
TL_INLINE float tl_motion_jerk(const tl_motion *first, const tl_motion_layout *layout, tl_motion_tick tick) {
  tl_f32x4 jerk = (tl_f32x4)((tl_i32x4)(first->changes[tick.slot] - first->changes[tick.last_slot]) &
                             tl_halves_of(layout->axes, false));
  jerk *= jerk;
  return jerk[0] + jerk[1] + jerk[2];
}

/* Updates the place of an entity that has moved, touching no other. False if it needs tl_world_update_place instead,
 * as when it is new, has left its cell or has a parent or child. */
TL_INLINE bool tl_motion_update_place(const tl_grid *grid, const tl_entity *entity, uint32_t index,
                                      const tl_motion_layout *layout) {
  tl_place *place = &grid->places.items[index];
  if (TL_UNLIKELY(entity->parent | place->has_children | place->is_misplaced | !place->bucket)) return false;
  /* The bias makes the lanes positive, and leaves a double's bits once they are shifted to whole steps. */
  tl_u64x4 biased =
      (tl_u64x4)(*(const tl_i64x4 *)entity->lanes & layout->axes) + (TL_BIT(51 + TL_FINE_BITS) + TL_FINE / 2);
  tl_f64x4 at = ((tl_f64x4)(biased >> TL_FINE_BITS | 0x4330000000000000U) - 0x1.8p52) / layout->per_unit;
  tl_f64x2 across = {at[0], at[1]};
  if (TL_UNLIKELY(!tl_grid_is_same_cell(grid, place->level, across, *(const tl_f64x2 *)place->at))) return false;
  *(tl_f64x2 *)place->at = across;
  place->at[2] = at[2];
  tl_grid_set_entry(grid, index, TL_CONVERT(at, tl_f32x4));
  return true;
}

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

/* A field's lane, counting through all its kind's motions. Those of the first motion are as in the row. */
TL_INLINE unsigned tl_motion_lane(const tl_motion_layout *layout, tl_smooth field) {
  return field.lane + field.width <= TL_MOTION_LANES ? field.lane : layout->lane[field.index];
}

TL_INLINE tl_field_motion tl_field_motion_in(const tl_motion *motions, const tl_motion_layout *layout, tl_smooth field,
                                             int64_t tick) {
  unsigned lane = tl_motion_lane(layout, field);
  return (tl_field_motion){motions + lane / TL_MOTION_LANES, lane % TL_MOTION_LANES, field.width, (uint32_t)tick};
}

TL_INLINE tl_field_motion tl_field_motion_of(const tl_world *world, const tl_entity *entity, tl_smooth field) {
  return tl_field_motion_in(tl_motions(world, entity), &world->layouts[entity->kind], field, world->tick);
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
  return tl_field_paused(tl_field_motion_of(world, entity, tl_smooth_at(tl_kind_of(world, entity), f)));
}

/* The same as tl_turn, but quicker where most differences are small. */
static inline int64_t tl_short_way(int64_t difference, int64_t circle) {
  bool is_short = (uint64_t)(difference + (circle >> 1)) < (uint64_t)circle;
  return TL_LIKELY(is_short) ? difference : tl_turn(difference, circle);
}
