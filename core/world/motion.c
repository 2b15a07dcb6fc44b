#include "world/motion.h"

/* A step tick this far back counts as never. */
#define LONG_AGO 0x80000000U

void tl_world_reset_motion(tl_world *world, uint32_t index) {
  tl_entity *entity = &world->entities.items[index];
  const tl_motion_layout *layout = &world->layouts[entity->kind];
  entity->jumped = world->tick;
  for (unsigned m = 0; m < layout->count; m++) {
    tl_motion *motion = tl_motions(world, entity) + m;
    *motion = (tl_motion){.step_ticks = (tl_u32x4){0} + ((uint32_t)world->tick - LONG_AGO)};
    *(tl_i64x4 *)motion->previous =
        *(const tl_i64x4 *)(entity->lanes + layout->motions[m].first) & layout->motions[m].used;
  }
}

bool tl_motion_align(tl_motion *motion, const tl_lane *quaternion, uint32_t tick) {
  double dot = 0;
  for (unsigned i = 0; i < 4; i++) dot += (double)quaternion[i].number * (double)motion->previous[i];
  if (dot >= 0) return false;
  for (unsigned i = 0; i < 4; i++) motion->previous[i] = -motion->previous[i];
  for (unsigned i = 0; i < TL_MOTION_TICKS; i++) motion->changes[i] = -motion->changes[i];
  motion->step_ticks = (tl_u32x4){0} + tick;
  return true;
}

void tl_world_update_place(tl_world *world, uint32_t index) {
  double *at = world->grid.places.items[index].at;
  tl_world_position(world, index, at);
  tl_grid_set_entry(&world->grid, index, (tl_f32x4){(float)at[0], (float)at[1], (float)at[2]});
  tl_grid_rebucket(&world->grid, index);
  world->grid.places.items[index].is_misplaced = false;
  if (!world->grid.places.items[index].has_children) return;
  const tl_entity *entities = world->entities.items;
  for (uint32_t child = entities[index].first_child; child; child = entities[child].next_sibling)
    tl_world_update_place(world, child);
}
