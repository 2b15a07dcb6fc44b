#include "world/world.h"

#include <inttypes.h>

#include "protocol/schema_codec.h"

_Static_assert(sizeof(tl_animator) % (2 * sizeof(tl_lane)) == 0, "a row must leave the next one's motions aligned");

/* A row has a cue and an animator for each of these. */
static unsigned further_layers(const tl_kind *kind) { return kind->animation_count ? kind->animation_count - 1U : 0; }

/* Gives each smooth field its lanes in a motion. False when out of memory. */
static bool lay_out(tl_memory *memory, const tl_kind *kind, tl_motion_layout *layout) {
  if (kind->smooth_count && !(layout->motions = tl_allocate(memory, kind->smooth_count * sizeof *layout->motions)))
    return false;
  unsigned lane = 0;
  for (unsigned f = 0; f < kind->smooth_count; f++) {
    const tl_field *field = &kind->fields.items[f];
    unsigned left = TL_MOTION_LANES - lane % TL_MOTION_LANES;
    layout->lane[f] = (uint8_t)(lane += field->width > left ? left : 0);
    tl_motion_lanes *motion = &layout->motions[lane / TL_MOTION_LANES];
    if (lane % TL_MOTION_LANES == 0) motion->first = field->lane;
    motion->is_quaternion = field->type_class == TL_CLASS_ROTATION;
    for (unsigned end = lane + field->width; lane < end; lane++) {
      motion->used[lane % TL_MOTION_LANES] = -1;
      motion->circles[lane % TL_MOTION_LANES] = field->circle * TL_FINE;
    }
    motion->halves = motion->circles / 2;
    if ((int)f == kind->position) layout->axes = motion->used, layout->per_unit = field->per_unit;
  }
  layout->offset = (uint16_t)(tl_max(kind->lane_count + further_layers(kind), 1) + 1) / 2 * 2;
  layout->count = (uint16_t)((lane + TL_MOTION_LANES - 1) / TL_MOTION_LANES);
  return true;
}

tl_status tl_world_init(tl_world *world, tl_memory *memory, const tl_schema *schema, uint32_t live_max,
                        tl_error *error) {
  *world = (tl_world){.memory = memory, .live_max = live_max, .state_max = TL_BLOB_MAX};
  TL_TRY(tl_schema_copy(memory->allocator, schema, TL_BLOB_MAX, &world->schema, error));
  world->rows = tl_allocate(memory, world->schema->kinds.count * sizeof *world->rows);
  world->layouts = tl_allocate(memory, world->schema->kinds.count * sizeof *world->layouts);
  if (!world->rows || !world->layouts || !tl_push(memory, &world->entities, (tl_entity){0}) ||
      !tl_grid_reserve(memory, &world->grid, 1) || !tl_grid_reset(memory, &world->grid, 0) ||
      !tl_state_ring_reserve(memory, &world->states))
    return tl_fail_memory(error);
  for (uint32_t k = 0; k < world->schema->kinds.count; k++) {
    if (!lay_out(memory, &world->schema->kinds.items[k], &world->layouts[k])) return tl_fail_memory(error);
    world->rows[k].block_size = world->layouts[k].offset * sizeof(tl_lane) +
                                world->layouts[k].count * sizeof(tl_motion) +
                                further_layers(&world->schema->kinds.items[k]) * sizeof(tl_animator);
  }
  return TL_OK;
}

static void release_contents(tl_world *world, tl_entity *entity) {
  tl_fields_release(tl_kind_of(world, entity), entity->lanes);
  tl_release(entity->referrers.items);
  tl_pool_give(&world->rows[entity->kind], entity->lanes);
}

void tl_world_destroy(tl_world *world) {
  for (uint32_t i = 1; i < world->entities.count; i++)
    if (world->entities.items[i].lanes) release_contents(world, &world->entities.items[i]);
  for (uint32_t k = 0; world->rows && k < world->schema->kinds.count; k++) tl_pool_destroy(&world->rows[k]);
  for (uint32_t k = 0; world->layouts && k < world->schema->kinds.count; k++) tl_release(world->layouts[k].motions);
  tl_release_all(world->rows, world->entities.items, world->free_indexes.items, world->column_indexes.items,
                 world->awake.items, world->layouts, world->animators.items, world->animation_dirty.items,
                 world->links.items, world->next_set.items, world->written.items, world->animation_written.items);
  tl_grid_destroy(&world->grid);
  tl_state_ring_destroy(&world->states);
  tl_map_destroy(&world->index_of);
  tl_map_destroy(&world->first_owned);
  tl_map_destroy(&world->referrals);
  tl_schema_destroy(world->schema);
}

tl_status tl_world_require(const tl_world *world, tl_id id, uint32_t *index, tl_error *error) {
  *index = tl_world_find(world, id);
  return *index ? TL_OK : tl_fail(error, TL_NOT_FOUND, "no entity has id %" PRId64, (int64_t)id);
}

tl_status tl_world_require_next(tl_world *world, tl_id id, uint32_t *index, tl_error *error) {
  const tl_entity *entities = world->entities.items;
  uint32_t *next = world->next_set.items, guess = world->last_set ? next[world->last_set] : 0;
  if (TL_UNLIKELY(entities[guess].id != id || !tl_is_live(&entities[guess]))) {
    TL_TRY(tl_world_require(world, id, &guess, error));
    /* Several calls for one entity count as one. */
    if (guess != world->last_set) next[world->last_set] = guess;
  }
  *index = world->last_set = guess;
  uint32_t second = next[next[guess]];
  tl_prefetch(entities[second].lanes, (size_t)2 * TL_CACHE_LINE);
  TL_PREFETCH(&entities[next[next[second]]]);
  return TL_OK;
}

/* Gives the grid enough buckets for the entities, and inserts them all again. */
static bool rebuild_grid(tl_world *world) {
  if (!tl_grid_reset(world->memory, &world->grid, world->entities.count)) return false;
  world->written_tick = 0;
  for (uint32_t i = 1; i < world->entities.count; i++)
    if (tl_is_live(&world->entities.items[i])) tl_grid_rebucket(&world->grid, i);
  return true;
}

tl_status tl_world_reserve(tl_world *world, const tl_kind *kind, tl_error *error) {
  if (world->live_count == world->live_max)
    return tl_fail(error, TL_LIMIT, "the host is at its limit of %u entities", world->live_max);
  tl_memory *memory = world->memory;
  size_t count = (size_t)world->entities.count + 1;
  void *row = tl_pool_take(memory, &world->rows[kind->index]);
  if (row) tl_pool_give(&world->rows[kind->index], row);
  bool reserved =
      row && tl_reserve(memory, &world->entities, count) && tl_reserve(memory, &world->free_indexes, count) &&
      tl_grid_reserve(memory, &world->grid, count) && tl_reserve(memory, &world->awake, count / 64 + 1) &&
      tl_reserve(memory, &world->animators, count) && tl_reserve(memory, &world->animation_dirty, count / 64 + 1) &&
      tl_reserve(memory, &world->animation_written, count / 64 + 1) && tl_reserve(memory, &world->links, count) &&
      tl_reserve(memory, &world->next_set, count) && tl_map_reserve(memory, &world->index_of, 1) &&
      (count <= world->grid.cell_mask + 1 || rebuild_grid(world));
  return reserved ? TL_OK : tl_fail_memory(error);
}

static void set_defaults(tl_entity *entity, const tl_kind *kind) {
  for (uint32_t f = 0; f < kind->fields.count; f++) {
    const tl_field *field = &kind->fields.items[f];
    int64_t nearest_to_zero = tl_clamp(0, field->low, field->high) * (tl_is_smooth(field->type) ? TL_FINE : 1);
    for (unsigned i = 0; i < field->width && !tl_is_bulk(field->type); i++)
      entity->lanes[field->lane + i].number = nearest_to_zero;
    if (field->type_class == TL_CLASS_ROTATION) entity->lanes[field->lane + 3].number = tl_number_to_lane(field, 1);
  }
}

uint32_t tl_world_add(tl_world *world, const tl_kind *kind, tl_id chosen_id) {
  TL_ASSERT(world->live_count < world->live_max && !tl_world_find(world, chosen_id));
  tl_id id = chosen_id;
  while (!id || tl_world_find(world, id)) id = tl_id_source_next(&world->ids, TL_ENTITY_ID_BITS);
  tl_indexes *free_indexes = &world->free_indexes;
  uint32_t index = free_indexes->count ? free_indexes->items[--free_indexes->count] : world->entities.count++;
  tl_pool *rows = &world->rows[kind->index];
  tl_entity *entity = &world->entities.items[index];
  TL_ASSERT(index < world->entities.capacity && !entity->lanes);
  *entity = (tl_entity){.lanes = memset(tl_pool_take(world->memory, rows), 0, rows->block_size),
                        .kind = kind->index,
                        .born = world->tick + 1,
                        .version = 1,
                        .id = id,
                        .id_was_chosen = chosen_id != 0};
  set_defaults(entity, kind);
  world->animators.items[index] = (tl_animator){0};
  tl_bit_clear(world->animation_written.items, index);
  if (kind->animation != TL_NO_FIELD) tl_bit_set(world->animation_dirty.items, index);
  world->grid.places.items[index] = (tl_place){.kind = kind->index, .has_position = kind->position != TL_NO_FIELD};
  tl_map_put(world->memory, &world->index_of, id, index);
  world->live_count++;
  tl_world_mark(world, index, TL_JUMPED | TL_RELEVANCE_DIRTY);
  return index;
}

void tl_world_free(tl_world *world, uint32_t index) {
  tl_entity *entity = &world->entities.items[index];
  TL_ASSERT(entity->lanes && world->free_indexes.count < world->free_indexes.capacity);
  release_contents(world, entity);
  *entity = (tl_entity){0};
  tl_bit_clear(world->awake.items, index);
  world->free_indexes.items[world->free_indexes.count++] = index;
}

void tl_world_list_write(tl_world *world, uint32_t index) {
  if (world->written.count >= world->entities.count || !tl_push(world->memory, &world->written, index))
    world->written_tick = 0;
}

void tl_world_mark(tl_world *world, uint32_t index, unsigned flags) {
  TL_ASSERT(index && index < world->entities.count);
  world->entities.items[index].flags |= (uint8_t)flags;
  tl_bit_set(world->awake.items, index);
  if (tl_world_lists_writes(world)) tl_world_list_write(world, index);
}

void tl_world_unlist_owned(tl_world *world, uint32_t index) {
  tl_client_id owner = world->entities.items[index].owner;
  tl_entity_links *links = world->links.items;
  uint32_t previous = links[index].previous_owned, next = links[index].next_owned;
  if (!owner) return;
  TL_ASSERT((previous ? links[previous].next_owned : tl_world_first_owned(world, owner)) == index);
  if (next) links[next].previous_owned = previous;
  if (previous)
    links[previous].next_owned = next;
  else if (next)
    tl_map_put(world->memory, &world->first_owned, owner, next);
  else
    tl_map_remove(&world->first_owned, owner);
}

void tl_world_set_owner(tl_world *world, uint32_t index, tl_client_id owner) {
  tl_entity *entity = &world->entities.items[index];
  tl_entity_links *links = world->links.items;
  if (entity->owner == owner) return;
  tl_world_unlist_owned(world, index);
  entity->owner = owner;
  entity->owned_since = world->tick + 1;
  tl_world_mark(world, index, TL_RELEVANCE_DIRTY | TL_FORCE_KEYFRAME);
  if (!owner) return;
  uint32_t next = links[index].next_owned = tl_world_first_owned(world, owner);
  links[index].previous_owned = 0;
  if (next) links[next].previous_owned = index;
  tl_map_put(world->memory, &world->first_owned, owner, index);
}
