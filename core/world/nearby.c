#include "world/nearby.h"

#include "schema/placement.h"

/* Only the bucket changes. The place keeps its position of the last tick. */
static void rebucket_subtree(tl_world *world, uint32_t index) {
  const tl_entity *entities = world->entities.items;
  double at[3];
  tl_world_position(world, index, at);
  tl_place *place = &world->grid.places.items[index];
  uint32_t bucket = place->bucket;
  tl_grid_rebucket_at(&world->grid, index, at);
  place->is_misplaced |= place->bucket != bucket;
  for (uint32_t child = entities[index].first_child; child; child = entities[child].next_sibling)
    rebucket_subtree(world, child);
}

static void rebucket_if_moved(tl_world *world, uint32_t index) {
  const tl_entity *entity = &world->entities.items[index];
  if (!tl_is_live(entity)) return;
  if (entity->flags & TL_RELEVANCE_DIRTY || entity->changed & tl_placing_fields(tl_kind_of(world, entity)))
    rebucket_subtree(world, index);
}

static void update_grid(tl_world *world) {
  uint32_t words = (uint32_t)tl_min((world->entities.count + 63) / 64, world->awake.capacity);
  if (tl_world_lists_writes(world))
    for (uint32_t i = 0; i < world->written.count; i++) rebucket_if_moved(world, world->written.items[i]);
  else
    for (uint32_t word = 0; word < words; word++)
      TL_EACH_BIT (bit, world->awake.items[word]) rebucket_if_moved(world, word * 64 + (uint32_t)bit);
  world->written.count = 0;
  world->written_tick = world->tick + 1;
}

typedef struct cell_range {
  int64_t left, right, bottom, top;
} cell_range;

static cell_range cells_of(const tl_grid *grid, unsigned level, const double low[2], const double high[2]) {
  return (cell_range){tl_grid_cell(grid, level, low[0]), tl_grid_cell(grid, level, high[0]),
                      tl_grid_cell(grid, level, low[1]), tl_grid_cell(grid, level, high[1])};
}

static bool visit_bucket(const tl_grid *grid, uint32_t bucket, tl_visit *visit, void *context) {
  for (uint32_t at = grid->heads.items[bucket]; at; at = tl_grid_next_spot(grid, at))
    if (!visit(context, tl_grid_entity_at(grid, at))) return false;
  return true;
}

/* Whether visiting every entity would be quicker. A cell costs about as much as four entities. */
static bool has_too_many_cells(const tl_world *world, const double low[2], const double high[2]) {
  double count = isfinite(high[0] - low[0] + high[1] - low[1]) ? 0 : HUGE_VAL;
  for (unsigned level = TL_LEVEL_LAYER + 1; level < TL_LEVELS && isfinite(count); level++) {
    cell_range span = cells_of(&world->grid, level, low, high);
    if (world->grid.counts[level]) count += (double)(span.right - span.left + 1) * (double)(span.top - span.bottom + 1);
  }
  return 4 * count > world->entities.count;
}

bool tl_world_visit_nearby(tl_world *world, uint32_t layer, const double low[2], const double high[2], tl_visit *visit,
                           void *context) {
  const tl_grid *grid = &world->grid;
  if (has_too_many_cells(world, low, high)) {
    for (uint32_t index = 1; index < world->entities.count; index++)
      if (!visit(context, index)) return false;
    return true;
  }
  update_grid(world);
  for (unsigned level = 0; level < TL_LEVELS; level++) {
    if (level != TL_LEVEL_LAYER && !grid->counts[level]) continue;
    cell_range span = cells_of(grid, level, low, high);
    for (int64_t y = span.bottom; y <= span.top; y++)
      for (int64_t x = span.left; x <= span.right; x++)
        if (!visit_bucket(grid, tl_grid_bucket(grid, level, x, y, layer), visit, context)) return false;
  }
  return true;
}
