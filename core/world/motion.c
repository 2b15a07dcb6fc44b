/* Works out velocities from successive values, and keeps the grid up to date. */
#include "world/world.h"

/* A change this many times the last is taken for a leap, which predicts nothing. */
#define LEAP_RATIO 4.0F
/* How fast a velocity follows values that the game has already rounded to whole steps. */
#define ROUNDED_GAIN 0.25F

static bool is_whole_step(int64_t fine) { return ((fine + 1) & (TL_FINE - 1)) <= 1; }

static void restart_field(const tl_field *field, const tl_lane *lanes, tl_motion *motions) {
  for (unsigned i = 0; i < field->width; i++) motions[i] = (tl_motion){.previous = lanes[i].number};
}

/* q and -q are one rotation: a flip of sign must not count as movement. */
static void follow_sign(const tl_lane *lanes, tl_motion *motions) {
  double dot = 0;
  for (unsigned i = 0; i < 4; i++) dot += (double)lanes[i].number * (double)motions[i].previous;
  for (unsigned i = 0; dot < 0 && i < 4; i++)
    motions[i] = (tl_motion){-motions[i].previous, -motions[i].change, -motions[i].velocity};
}

/* Returns whether the field moved at all. */
TL_INLINE bool advance_field(const tl_field *field, unsigned width, const tl_lane *lanes, tl_motion *motions,
                             bool follows_jump, int64_t tick, int64_t *step_tick, float *swerve) {
  float changes[TL_WIDTH_MAX], size = 0, last_size = 0, swerve_squared = 0;
  bool stepped = false, rounded = true;
  for (unsigned i = 0; i < width; i++)
    stepped |= (lanes[i].number + TL_FINE / 2) >> TL_FINE_BITS != (motions[i].previous + TL_FINE / 2) >> TL_FINE_BITS;
  if (width == 4) follow_sign(lanes, motions);
  for (unsigned i = 0; i < width; i++) {
    changes[i] = (float)tl_turn(lanes[i].number - motions[i].previous, field->circle * TL_FINE);
    size += fabsf(changes[i]);
    last_size += fabsf(motions[i].change);
    swerve_squared += (changes[i] - motions[i].change) * (changes[i] - motions[i].change);
    rounded &= is_whole_step(lanes[i].number) & is_whole_step(motions[i].previous);
  }
  bool is_leap = size > LEAP_RATIO * last_size && !follows_jump;
  for (unsigned i = 0; i < width; i++) {
    float surprise = changes[i] - motions[i].velocity;
    if (rounded && size > 0 && last_size > 0 && fabsf(surprise) <= TL_FINE + 1)
      motions[i].velocity += surprise * ROUNDED_GAIN;
    else if (!is_leap)
      motions[i].velocity = changes[i];
    motions[i].change = changes[i];
    motions[i].previous = lanes[i].number;
  }
  *step_tick = stepped ? tick : *step_tick;
  *swerve = sqrtf(swerve_squared);
  return size > 0;
}

static void file_place(tl_world *world, uint32_t index) {
  tl_grid *grid = &world->grid;
  const tl_place *place = &grid->places.items[index];
  uint32_t bucket = TL_BUCKET_EVERYWHERE;
  if (place->has_position && !tl_bit_test(world->everywhere, place->kind))
    bucket = tl_grid_bucket(grid, tl_grid_cell(grid, place->at[0]), tl_grid_cell(grid, place->at[1]), place->layer);
  if (bucket != place->bucket) tl_grid_file(grid, index, bucket);
}

static void move_place(tl_world *world, uint32_t index) {
  tl_world_position(world, index, world->grid.places.items[index].at);
  file_place(world, index);
  if (!world->grid.places.items[index].has_children) return;
  const tl_entity *entities = world->entities.items;
  for (uint32_t child = entities[index].first_child; child; child = entities[child].next_sibling)
    move_place(world, child);
}

void tl_world_advance(tl_world *world, uint32_t index, tl_swerves *swerves) {
  tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  int64_t *step_ticks = tl_step_ticks(entity, kind), tick = world->tick;
  bool jumps = entity->flags & TL_JUMPED, follows_jump = entity->jumped == tick - 1;
  if (jumps) entity->jumped = tick;
  swerves->fields = jumps ? 0 : (entity->changed | entity->coasting) & kind->smooth;
  entity->coasting = 0;
  TL_EACH_BIT (f, jumps ? kind->smooth : swerves->fields) {
    const tl_field *field = &kind->fields.items[f];
    const tl_lane *lanes = entity->lanes + field->lane;
    tl_motion *motions = tl_motions(entity, kind) + field->lane;
    bool moved = false;
    if (jumps)
      restart_field(field, lanes, motions), step_ticks[f] = TL_NEVER;
    else
      moved = TL_BY_WIDTH(field, advance_field, lanes, motions, follows_jump, tick, &step_ticks[f], &swerves->sizes[f]);
    entity->coasting |= (uint64_t)moved << f;
  }
  if (entity->flags & TL_ARRIVED || (entity->changed & 1 && kind->position != TL_NO_FIELD)) move_place(world, index);
}

bool tl_world_refile(tl_world *world) {
  if (!tl_grid_reset(world->memory, &world->grid, world->entities.count)) return false;
  for (uint32_t i = 1; i < world->entities.count; i++)
    if (world->entities.items[i].lanes && !(world->entities.items[i].flags & TL_DESPAWNED)) file_place(world, i);
  return true;
}
