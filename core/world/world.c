#include "world/world.h"

#include <inttypes.h>

#include "base/error.h"
#include "protocol/schema_codec.h"

tl_status tl_world_init(tl_world *world, tl_memory *memory, const tl_schema *schema, uint32_t live_max,
                        tl_error *error) {
  *world = (tl_world){.memory = memory, .live_max = live_max, .state_max = TL_BLOB_MAX};
  TL_TRY(tl_schema_copy(memory->allocator, schema, TL_BLOB_MAX, &world->schema, error));
  world->rows = tl_allocate(memory, world->schema->kinds.count * sizeof *world->rows);
  if (!world->rows || !tl_push(memory, &world->entities, (tl_entity){0}) ||
      !tl_reserve(memory, &world->grid.places, 1) || !tl_reserve(memory, &world->grid.entries, 1) ||
      !tl_grid_reset(memory, &world->grid, 0))
    return tl_fail_memory(error);
  for (uint32_t k = 0; k < world->schema->kinds.count; k++) {
    const tl_kind *kind = &world->schema->kinds.items[k];
    size_t size = sizeof(tl_lane) * (kind->lane_count + kind->smooth_count) + sizeof(tl_motion) * kind->smooth_lanes;
    world->rows[k].block_size = size ? size : sizeof(void *);
  }
  return TL_OK;
}

static void release_contents(tl_world *world, tl_entity *entity) {
  const tl_kind *kind = tl_kind_of(world, entity);
  TL_EACH_BIT (f, kind->bulk) tl_blob_release(entity->lanes[kind->fields.items[f].lane].blob);
  tl_release(entity->referrers.items);
  tl_pool_give(&world->rows[entity->kind], entity->lanes);
}

void tl_world_destroy(tl_world *world) {
  for (uint32_t i = 1; i < world->entities.count; i++)
    if (world->entities.items[i].lanes) release_contents(world, &world->entities.items[i]);
  for (uint32_t k = 0; world->rows && k < world->schema->kinds.count; k++) tl_pool_destroy(&world->rows[k]);
  void *blocks[] = {
      world->rows,          world->entities.items,    world->free_indexes.items, world->column_indexes.items,
      world->awake.items,   world->grid.places.items, world->grid.heads.items,   world->state_buffer.items.items,
      world->actors.items,  world->restless.items,    world->grid.entries.items, world->ties.items,
      world->written.items, world->posed.items};
  for (size_t i = 0; i < TL_COUNT(blocks); i++) tl_release(blocks[i]);
  tl_map_destroy(&world->index_of);
  tl_map_destroy(&world->first_owned);
  tl_map_destroy(&world->referrals);
  tl_schema_destroy(world->schema);
}

tl_status tl_world_require(const tl_world *world, tl_id id, uint32_t *index, tl_error *error) {
  *index = tl_world_find(world, id);
  return *index ? TL_OK : tl_fail(error, TL_NOT_FOUND, "no entity has id %" PRId64, (int64_t)id);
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
      tl_reserve(memory, &world->grid.places, count) && tl_reserve(memory, &world->grid.entries, count) &&
      tl_reserve(memory, &world->awake, count / 64 + 1) && tl_reserve(memory, &world->actors, count) &&
      tl_reserve(memory, &world->restless, count / 64 + 1) && tl_reserve(memory, &world->posed, count / 64 + 1) &&
      tl_reserve(memory, &world->ties, count) && tl_map_reserve(memory, &world->index_of, 1) &&
      (count <= world->grid.cell_mask + 1 || tl_world_refile(world));
  return reserved ? TL_OK : tl_fail_memory(error);
}

static void set_defaults(tl_entity *entity, const tl_kind *kind) {
  for (uint32_t f = 0; f < kind->fields.count; f++) {
    const tl_field *field = &kind->fields.items[f];
    int64_t nearest_to_zero = tl_clamp(0, field->low, field->high) * (tl_is_smooth(field->type) ? TL_FINE : 1);
    for (unsigned i = 0; i < field->width && !tl_is_bulk(field->type); i++)
      entity->lanes[field->lane + i].number = nearest_to_zero;
    if (field->type == TL_QUAT) entity->lanes[field->lane + 3].number = tl_number_to_lane(field, 1);
  }
}

uint32_t tl_world_add(tl_world *world, const tl_kind *kind, tl_id chosen_id) {
  tl_id id = chosen_id;
  while (!id || tl_world_find(world, id)) id = ++world->last_id;
  tl_indexes *free_indexes = &world->free_indexes;
  uint32_t index = free_indexes->count ? free_indexes->items[--free_indexes->count] : world->entities.count++;
  tl_pool *rows = &world->rows[kind->index];
  tl_entity *entity = &world->entities.items[index];
  *entity = (tl_entity){.lanes = memset(tl_pool_take(world->memory, rows), 0, rows->block_size),
                        .kind = kind->index,
                        .born = world->tick + 1,
                        .version = 1,
                        .id = id,
                        .id_was_chosen = chosen_id != 0};
  set_defaults(entity, kind);
  world->actors.items[index] = (tl_actor){0};
  tl_bit_clear(world->posed.items, index);
  if (kind->animation != TL_NO_FIELD) tl_bit_set(world->restless.items, index);
  world->grid.places.items[index] = (tl_place){.kind = kind->index, .has_position = kind->position != TL_NO_FIELD};
  tl_map_put(world->memory, &world->index_of, id, index);
  world->live_count++;
  tl_world_mark(world, index, TL_JUMPED | TL_ARRIVED);
  return index;
}

tl_status tl_world_despawn(tl_world *world, tl_id id, tl_error *error) {
  uint32_t index;
  TL_TRY(tl_world_require(world, id, &index, error));
  if (!tl_world_clear_refs_to(world, index)) return tl_fail_memory(error);
  tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  entity->lost_audiences = (uint8_t)((entity->owned_since > world->tick ? TL_AS_OWNER : 0) |
                                     (kind->team != TL_NO_FIELD && entity->changed >> kind->team & 1 ? TL_AS_TEAM : 0));
  tl_world_orphan_children(world, index);
  tl_world_set_parent(world, index, 0);
  tl_world_unlist_owned(world, index);
  tl_grid_remove(&world->grid, index);
  tl_map_remove(&world->index_of, id);
  world->live_count--;
  entity->died = world->tick + 1;
  tl_world_mark(world, index, TL_DESPAWNED);
  return TL_OK;
}

/* Its refs were held until now, as its last values must not name a later entity with a target's id. */
void tl_world_reclaim(tl_world *world, uint32_t index) {
  tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  TL_EACH_BIT (f, kind->refs)
    tl_world_drop_refs(world, index, &kind->fields.items[f], entity->lanes[kind->fields.items[f].lane]);
  release_contents(world, entity);
  *entity = (tl_entity){0};
  tl_bit_clear(world->awake.items, index);
  world->free_indexes.items[world->free_indexes.count++] = index;
}

void tl_world_mark(tl_world *world, uint32_t index, unsigned flags) {
  world->entities.items[index].flags |= (uint8_t)flags;
  tl_bit_set(world->awake.items, index);
  if (tl_world_lists_writes(world)) tl_world_list_write(world, index);
}

static bool read_fields(tl_world *world, const tl_entity *entity, uint64_t fields) {
  const tl_kind *kind = tl_kind_of(world, entity);
  double steps[TL_FIELDS_MAX * TL_WIDTH_MAX];
  TL_EACH_BIT (f, kind->smooth & fields) {
    const tl_field *field = &kind->fields.items[f];
    for (unsigned i = field->lane; i < field->lane + field->width; i++)
      steps[i] = (double)tl_steps_of(field, entity->lanes[i].number);
  }
  return tl_state_buffer_fill(world->memory, &world->state_buffer, kind, fields, steps, entity->lanes);
}

const tl_value *tl_world_get_field(tl_world *world, uint32_t index, unsigned field) {
  return read_fields(world, &world->entities.items[index], TL_BIT(field)) ? &world->state_buffer.fields[0].value : NULL;
}

const tl_state *tl_world_get(tl_world *world, tl_id id) {
  uint32_t index = tl_world_find(world, id);
  if (!index) return NULL;
  const tl_entity *entity = &world->entities.items[index];
  uint32_t count = tl_kind_of(world, entity)->fields.count;
  if (!read_fields(world, entity, count ? UINT64_MAX >> (64 - count) : 0)) return NULL;
  tl_state *state = &world->state_buffer.state;
  state->id = id;
  state->owner = entity->owner;
  state->parent = world->entities.items[entity->parent].id;
  state->layer = world->grid.places.items[index].layer;
  tl_world_position(world, index, state->world_position);
  return state;
}
