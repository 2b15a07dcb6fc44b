#include "world/motion.h"

/* A step tick this far back counts as never. */
#define LONG_AGO 0x80000000U

/* The first field of each of a kind's motions starts at its lane 0. */
static bool starts_motion(const tl_motion_layout *layout, unsigned f) { return layout->lane[f] % TL_MOTION_LANES == 0; }

void tl_world_reset_motion(tl_world *world, uint32_t index) {
  tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  const tl_motion_layout *layout = &world->layouts[entity->kind];
  entity->jumped = world->tick;
  for (unsigned f = 0; f < kind->smooth_count; f++) {
    const tl_field *field = &kind->fields.items[f];
    tl_motion *motion = tl_motions(world, entity) + layout->lane[f] / TL_MOTION_LANES;
    if (starts_motion(layout, f))
      *motion = (tl_motion){.step_ticks = (tl_u32x4){0} + ((uint32_t)world->tick - LONG_AGO)};
    memcpy(motion->previous + layout->lane[f] % TL_MOTION_LANES, entity->lanes + field->lane,
           field->width * sizeof(tl_lane));
  }
}

/* q and -q are one rotation: a flip of sign must not count as movement. A quaternion has a motion to itself. */
static void align_quaternions(const tl_world *world, const tl_motion_batch *b, size_t lane, size_t motion_index) {
  for (size_t i = 0; i < b->count; i++) {
    const tl_entity *entity = &world->entities.items[b->indexes[i]];
    tl_motion *motion = tl_motions(world, entity) + motion_index;
    double dot = 0;
    for (unsigned j = 0; j < 4; j++) dot += (double)entity->lanes[lane + j].number * (double)motion->previous[j];
    if (dot >= 0) continue;
    for (unsigned j = 0; j < 4; j++) motion->previous[j] = -motion->previous[j];
    for (unsigned j = 0; j < TL_MOTION_TICKS; j++) motion->changes[j] = -motion->changes[j];
    motion->step_ticks = (tl_u32x4){0} + (uint32_t)world->tick;
    b->found[i] |= TL_MOTION_SETTLES;
  }
}

/* Which of a row's lanes one motion follows. */
typedef struct motion_lanes {
  size_t first, motion_index;
  int64_t used[TL_MOTION_LANES];    /* -1 or 0 */
  int64_t circles[TL_MOTION_LANES]; /* in fine steps; 0 unless the lane is an angle */
} motion_lanes;

/* Not every processor converts 64-bit integers in vectors, so this goes by halves. */
TL_INLINE tl_f32x4 to_floats(tl_i64x4 numbers) {
  tl_i32x4 low = TL_CONVERT(numbers, tl_i32x4), high = TL_CONVERT(((tl_u64x4)numbers + 0x80000000U) >> 32, tl_i32x4);
  return TL_CONVERT(high, tl_f32x4) * 0x1p32F + TL_CONVERT(low, tl_f32x4);
}

TL_CLONED static void advance_lanes(const tl_world *world, const tl_motion_batch *b, const motion_lanes *lanes) {
  const tl_entity *entities = world->entities.items;
  const uint32_t *indexes = b->indexes;
  uint8_t *found = b->found;
  const size_t first = lanes->first, slot = (uint32_t)world->tick % TL_MOTION_TICKS;
  const size_t offset =
      world->layouts[entities[*indexes].kind].offset + lanes->motion_index * sizeof(tl_motion) / sizeof(tl_lane);
  const tl_i64x4 used = *(const tl_i64x4 *)lanes->used, circles = *(const tl_i64x4 *)lanes->circles;
  const tl_i64x4 half = circles / 2, less_half = -half;
  const tl_u32x4 tick = (tl_u32x4){0} + (uint32_t)world->tick, settled = tick - b->settle_ticks;
  for (size_t i = 0, count = b->count; i < count; i++) {
    tl_lane *row = entities[indexes[i]].lanes;
    tl_motion *motion = (tl_motion *)(row + offset);
    tl_i64x4 now = *(const tl_i64x4 *)(row + first) & used, previous = *(const tl_i64x4 *)motion->previous;
    *(tl_i64x4 *)motion->previous = now;
    tl_i64x4 change = now - previous;
    /* The sign bits of these differences say whether an angle went the long way round. */
    change += (circles & -(tl_i64x4)((tl_u64x4)(change - less_half) >> 63)) -
              (circles & -(tl_i64x4)((tl_u64x4)(half - change) >> 63));
    motion->changes[slot] = to_floats(change);
    tl_u64x4 crossings = (tl_u64x4)((now + TL_FINE / 2) ^ (previous + TL_FINE / 2)) >> TL_FINE_BITS;
    tl_u32x4 has_kept = (tl_u32x4)(TL_CONVERT(crossings | crossings >> 32, tl_u32x4) == 0);
    tl_u32x4 step_ticks = motion->step_ticks = (motion->step_ticks & has_kept) | (tick & ~has_kept);
    found[i] |= tl_four_bits_of(step_ticks == settled) ? TL_MOTION_SETTLES : 0;
  }
}

/* Whole steps as doubles. The bias makes the lanes positive, and leaves a double's bits once they are shifted. */
TL_INLINE tl_f64x4 steps_of(tl_i64x4 lanes) {
  tl_u64x4 biased = ((tl_u64x4)lanes + (TL_BIT(51 + TL_FINE_BITS) + TL_FINE / 2)) >> TL_FINE_BITS;
  return (tl_f64x4)(biased | 0x4330000000000000U) - 0x1.8p52;
}

/* Updates the places of entities with no parent or child, and marks those that need more as displaced. */
TL_CLONED static void update_places(const tl_world *world, const tl_motion_batch *b, const tl_field *position) {
  const tl_grid grid = world->grid;
  const tl_entity *entities = world->entities.items;
  const double per_unit = position->per_unit;
  const tl_i64x4 used = {-1, -1, position->width == 3 ? -1 : 0, 0};
  const tl_i32x4 used_changes = TL_CONVERT(used, tl_i32x4);
  const float leap = (float)fmin(tl_square(b->leap_distance * per_unit * TL_FINE), 0x1p127);
  const size_t offset = world->layouts[entities[*b->indexes].kind].offset;
  const size_t slot = (uint32_t)world->tick % TL_MOTION_TICKS, before = (slot - 1) % TL_MOTION_TICKS;
  for (size_t i = 0, count = b->count; i < count; i++) {
    uint32_t index = b->indexes[i];
    const tl_entity *entity = &entities[index];
    if (!(entity->changed & 1)) continue;
    const tl_motion *motion = (const tl_motion *)(entity->lanes + offset);
    tl_f32x4 jerk = (tl_f32x4)((tl_i32x4)(motion->changes[slot] - motion->changes[before]) & used_changes);
    jerk *= jerk;
    if (TL_UNLIKELY(jerk[0] + jerk[1] + jerk[2] > leap)) b->found[i] |= TL_MOTION_LEAPS;
    tl_place *place = &grid.places.items[index];
    if (TL_LIKELY(!entity->parent && !place->has_children)) {
      tl_f64x4 at = steps_of(*(const tl_i64x4 *)entity->lanes & used) / per_unit;
      for (int axis = 0; axis < 3; axis++) place->at[axis] = at[axis];
      tl_grid_update_entry(&grid, index);
      if (TL_LIKELY(place->bucket == tl_grid_bucket_at(&grid, place->level, place->at, place->layer))) continue;
    }
    tl_bit_set(b->displaced, index);
  }
}

void tl_world_advance_motion(tl_world *world, const tl_motion_batch *batch) {
  const tl_kind *kind = tl_kind_of(world, &world->entities.items[*batch->indexes]);
  const tl_motion_layout *layout = &world->layouts[kind->index];
  memset(batch->found, 0, batch->count);
  for (unsigned f = 0; f < kind->smooth_count;) {
    const tl_field *field = &kind->fields.items[f];
    motion_lanes lanes = {field->lane, layout->lane[f] / TL_MOTION_LANES, {0}, {0}};
    if (field->type_class == TL_CLASS_ROTATION) align_quaternions(world, batch, lanes.first, lanes.motion_index);
    do {
      for (size_t i = field->lane - lanes.first, left = field->width; left; i++, left--)
        lanes.used[i] = -1, lanes.circles[i] = field->circle * TL_FINE;
    } while (field++, ++f < kind->smooth_count && !starts_motion(layout, f));
    advance_lanes(world, batch, &lanes);
  }
  if (kind->position != TL_NO_FIELD) update_places(world, batch, kind->fields.items);
}

void tl_world_update_place(tl_world *world, uint32_t index) {
  tl_world_position(world, index, world->grid.places.items[index].at);
  tl_grid_update_entry(&world->grid, index);
  tl_grid_rebucket(&world->grid, index);
  if (!world->grid.places.items[index].has_children) return;
  const tl_entity *entities = world->entities.items;
  for (uint32_t child = entities[index].first_child; child; child = entities[child].next_sibling)
    tl_world_update_place(world, child);
}
