#include "world/motion.h"

/* A change this many times the last tick's is taken for a one-off leap, and leaves the velocity as it was. */
#define LEAP_RATIO 4.0F
/* How fast a velocity follows values that the game has already rounded to whole steps. */
#define ROUNDED_GAIN 0.25F

static bool is_whole_step(int64_t fine) { return !((fine + 1) & (TL_FINE - 2)); }

void tl_world_reset_motion(tl_world *world, uint32_t index) {
  tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  entity->jumped = world->tick;
  entity->moving = 0;
  for (unsigned i = 0; i < kind->smooth_lanes; i++)
    tl_motions(entity, kind)[i] = (tl_motion){.previous = entity->lanes[i].number};
  for (unsigned f = 0; f < kind->smooth_count; f++) tl_step_ticks(entity, kind)[f] = TL_NEVER;
}

/* q and -q are one rotation: a flip of sign must not count as movement. */
static void align_quaternion(const tl_lane *lanes, tl_motion *motions) {
  double dot = 0;
  for (unsigned i = 0; i < 4; i++) dot += (double)lanes[i].number * (double)motions[i].previous;
  for (unsigned i = 0; dot < 0 && i < 4; i++)
    motions[i] = (tl_motion){-motions[i].previous, -motions[i].change, -motions[i].velocity};
}

/* Returns whether the field moved at all. */
TL_INLINE bool advance_field(unsigned width, int64_t circle, const tl_entity *entity, const tl_lane *lanes,
                             tl_motion *motions, int64_t tick, int64_t *step_tick, float *acceleration) {
  float changes[TL_WIDTH_MAX], distance = 0, last_distance = 0, acceleration_squared = 0;
  int64_t numbers[TL_WIDTH_MAX], crossings = 0;
  for (unsigned i = 0; i < width; i++) {
    numbers[i] = lanes[i].number;
    crossings |= (numbers[i] + TL_FINE / 2) ^ (motions[i].previous + TL_FINE / 2);
  }
  *step_tick = (uint64_t)crossings >= TL_FINE ? tick : *step_tick;
  if (width == 4) align_quaternion(lanes, motions);
  bool is_rounded = TL_UNLIKELY(is_whole_step(*numbers));
  for (unsigned i = 0; is_rounded && i < width; i++)
    is_rounded = is_whole_step(numbers[i]) && is_whole_step(motions[i].previous);
  for (unsigned i = 0; i < width; i++) {
    changes[i] =
        (float)(width == 1 ? tl_short_way(*numbers - motions->previous, circle) : numbers[i] - motions[i].previous);
    float difference = changes[i] - motions[i].change;
    distance = i ? distance + fabsf(changes[i]) : fabsf(changes[i]);
    last_distance = i ? last_distance + fabsf(motions[i].change) : fabsf(motions[i].change);
    acceleration_squared = i ? acceleration_squared + difference * difference : difference * difference;
    if (i == width - 1) *acceleration = width == 1 ? fabsf(difference) : sqrtf(acceleration_squared);
    motions[i].change = changes[i];
    motions[i].previous = numbers[i];
  }
  bool is_leap = TL_UNLIKELY(distance > LEAP_RATIO * last_distance) && entity->jumped != tick - 1;
  for (unsigned i = 0; i < width; i++) {
    if (is_rounded && distance > 0 && last_distance > 0 && fabsf(changes[i] - motions[i].velocity) <= TL_FINE + 1)
      motions[i].velocity += (changes[i] - motions[i].velocity) * ROUNDED_GAIN;
    else if (!is_leap)
      motions[i].velocity = changes[i];
  }
  return distance > 0;
}

typedef struct motion_batch {
  tl_world *world;
  const tl_kind *kind;
  const uint32_t *indexes;
  size_t count;
  tl_accelerations *accelerations;
} motion_batch;

/* Advances one field of every entity in the batch, so that the schema is read only once. */
TL_INLINE void advance_column(const motion_batch *b, size_t f, unsigned width) {
  const tl_field *field = &b->kind->fields.items[f];
  tl_entity *entities = b->world->entities.items;
  int64_t tick = b->world->tick, circle = field->circle * TL_FINE;
  size_t lane = field->lane, motions = b->kind->lane_count + lane * sizeof(tl_motion) / sizeof(tl_lane);
  size_t step_tick = b->kind->lane_count + b->kind->smooth_lanes * sizeof(tl_motion) / sizeof(tl_lane) + f;
  float *greatest = (float *)b->accelerations + (f < TL_ACCELERATIONS ? f : TL_ACCELERATIONS - 1);
  uint64_t bit = TL_BIT(f);
  for (const uint32_t *at = b->indexes, *end = at + b->count; at != end; at++, greatest += TL_ACCELERATIONS) {
    tl_entity *entity = &entities[*at];
    if (!((entity->changed | entity->moving) & bit)) continue;
    tl_lane *row = entity->lanes;
    float acceleration = 0;
    bool moved = advance_field(width, circle, entity, row + lane, (tl_motion *)(row + motions), tick,
                               &row[step_tick].number, &acceleration);
    entity->moving = moved ? entity->moving | bit : entity->moving & ~bit;
    *greatest = acceleration > *greatest ? acceleration : *greatest;
  }
}

/* A function for each width, so that each loop has all the registers. */
TL_CLONED static void advance_scalars(const motion_batch *b, size_t f) { advance_column(b, f, 1); }
TL_CLONED static void advance_pairs(const motion_batch *b, size_t f) { advance_column(b, f, 2); }
TL_CLONED static void advance_triples(const motion_batch *b, size_t f) { advance_column(b, f, 3); }
TL_CLONED static void advance_quats(const motion_batch *b, size_t f) { advance_column(b, f, 4); }

/* Updates the places of entities with no parent or child, and marks in `displaced` those that need more. */
TL_CLONED static void update_places(const motion_batch *b, uint64_t *displaced) {
  tl_grid grid = b->world->grid;
  const tl_entity *entities = b->world->entities.items;
  double per_unit = b->kind->fields.items->per_unit;
  bool has_height = b->kind->fields.items->width == 3;
  for (const uint32_t *index = b->indexes, *end = index + b->count; index != end; index++) {
    const tl_entity *entity = &entities[*index];
    tl_place *place = &grid.places.items[*index];
    if (!(entity->changed & 1)) continue;
    if (!entity->parent && !place->has_children) {
      for (unsigned i = 0; i < 3; i++)
        place->at[i] =
            i < 2 || has_height ? (double)((entity->lanes[i].number + TL_FINE / 2) >> TL_FINE_BITS) / per_unit : 0;
      tl_grid_update_entry(&grid, *index);
      if (place->bucket == tl_grid_bucket_at(&grid, place->level, place->at, place->layer)) continue;
    }
    tl_bit_set(displaced, *index);
  }
}

void tl_world_advance_motion(tl_world *world, const uint32_t *indexes, size_t count, tl_accelerations *accelerations,
                             uint64_t *displaced) {
  static void (*const by_width[])(const motion_batch *, size_t) = {advance_scalars, advance_pairs, advance_triples,
                                                                   advance_quats};
  const tl_entity *entities = world->entities.items;
  motion_batch b = {world, tl_kind_of(world, &entities[*indexes]), indexes, count, accelerations};
  uint64_t fields = 0;
  for (size_t i = 0; i < count; i++) {
    const tl_entity *entity = &entities[indexes[i]];
    TL_ASSERT(entity->kind == b.kind->index);
    fields |= entity->changed | entity->moving;
    accelerations[i] = (tl_accelerations){0};
    tl_prefetch(entity->lanes, (size_t)2 * TL_CACHE_LINE);
    TL_PREFETCH(&world->grid.places.items[indexes[i]]);
  }
  TL_EACH_BIT (f, fields & b.kind->smooth) by_width[b.kind->fields.items[f].width - 1](&b, (size_t)f);
  if (fields & 1 && b.kind->position != TL_NO_FIELD) update_places(&b, displaced);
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
