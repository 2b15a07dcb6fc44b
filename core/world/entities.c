/* What a game does with entities: spawn, set, teleport, get and despawn. */
#include <inttypes.h>

#include "schema/handles.h"
#include "world/animators.h"
#include "world/hierarchy.h"

/* A write is staged here and checked whole, before any of it touches the entity. */
typedef struct staged_write {
  const tl_kind *kind;
  uint32_t index;  /* 0 in a spawn */
  uint64_t staged; /* the fields that are in `lanes` */
  tl_lane *lanes;  /* those of other fields are not initialized */
  bool has_owner, has_parent, has_layer;
  bool is_written_back; /* a whole state as it was read, so an unchanged animation is not the game's choice */
  int64_t id, owner, layer;
  uint32_t parent;
} staged_write;

static tl_status optional_integer(const tl_value *value, int64_t *integer, tl_error *error) {
  *integer = 0;
  return tl_value_is_none(value) ? TL_OK : tl_value_to_integer(value, integer, error);
}

static tl_status stage_id(const tl_world *world, staged_write *change, const tl_value *value, tl_error *error) {
  TL_TRY(tl_value_to_integer(value, &change->id, error));
  uint32_t holder = tl_world_find(world, (tl_id)change->id);
  if (change->index) return holder == change->index ? TL_OK : tl_fail(error, TL_INVALID, "an id cannot change");
  if (!change->id) return tl_fail(error, TL_INVALID, "0 means no entity");
  return holder ? tl_fail(error, TL_INVALID, "%" PRId64 " is in use", change->id) : TL_OK;
}

static tl_status stage_parent(const tl_world *world, staged_write *change, const tl_value *value, tl_error *error) {
  int64_t id;
  change->has_parent = true;
  TL_TRY(optional_integer(value, &id, error));
  if (!id) return TL_OK;
  TL_TRY(tl_world_require(world, (tl_id)id, &change->parent, error));
  return tl_world_check_parent(world, change->index, change->parent, error);
}

static tl_status stage_reserved(const tl_world *world, staged_write *change, const char *name, const tl_value *value,
                                tl_error *error) {
  if (!strcmp(name, "id")) return stage_id(world, change, value, error);
  if (!strcmp(name, "parent")) return stage_parent(world, change, value, error);
  if (!strcmp(name, "owner")) {
    change->has_owner = true;
    return optional_integer(value, &change->owner, error);
  }
  if (!strcmp(name, "layer")) {
    change->has_layer = true;
    TL_TRY(optional_integer(value, &change->layer, error));
    if ((uint64_t)change->layer <= UINT32_MAX) return TL_OK;
    return tl_fail(error, TL_INVALID, "%" PRId64 " is out of range (0 to %u)", change->layer, UINT32_MAX);
  }
  if (strcmp(name, "kind") != 0) return tl_fail(error, TL_INVALID, "unknown field");
  /* Accepted so that a state, as read, can be written back. */
  change->is_written_back = true;
  bool is_same = value->type == TL_VALUE_BYTES && value->count == strlen(change->kind->name) &&
                 !memcmp(value->as.bytes, change->kind->name, value->count);
  return is_same ? TL_OK : tl_fail(error, TL_INVALID, "a kind cannot change");
}

static tl_status stage_field(tl_world *world, staged_write *change, unsigned f, const tl_value *value,
                             tl_error *error) {
  if (change->staged & TL_BIT(f)) return tl_fail(error, TL_INVALID, "given twice");
  const tl_field *field = &change->kind->fields.items[f];
  TL_TRY(tl_value_to_lanes(world->memory, field, value, change->lanes + field->lane, error));
  change->staged |= TL_BIT(f);
  return field->scalar_class == TL_CLASS_REF ? tl_world_check_refs(world, change->kind, TL_BIT(f), change->lanes, error)
                                             : TL_OK;
}

/* `f` is the index of the field, if that is one of the kind's own. */
TL_NOINLINE static tl_status stage_slowly(tl_world *world, staged_write *change, const tl_given_fields *given, size_t i,
                                          uint64_t f, tl_error *error) {
  const tl_kind *kind = change->kind;
  const tl_value *value = given->by_name ? &given->by_name[i].value : &given->by_handle[i].value;
  const char *name = f < kind->fields.count ? kind->fields.items[f].name
                     : given->by_name       ? given->by_name[i].name
                                            : NULL;
  if (!name && given->by_name) return tl_fail(error, TL_INVALID, "field %zu has no name", i);
  if (!name) TL_TRY(tl_handle_to_name(kind, given->by_handle[i].field, &name, error));
  tl_status status = f < kind->fields.count ? stage_field(world, change, (unsigned)f, value, error)
                                            : stage_reserved(world, change, name, value, error);
  if (status == TL_OK && change->owner && given->check_owner && !strcmp(name, "owner"))
    status = given->check_owner(given->context, (tl_client_id)change->owner, error);
  if (status != TL_OK) tl_error_prefix(error, "%s.%.100s: ", kind->name, name);
  return status;
}

TL_INLINE tl_status stage(tl_world *world, staged_write *change, const tl_given_fields *given, bool is_by_name,
                          tl_error *error) {
  const tl_kind *kind = change->kind;
  /* A handle of another kind or schema is too far from this to give the index of a field. */
  uint64_t first_handle = is_by_name ? 0 : tl_handle_of_kind(kind).bits;
  for (size_t i = 0, count = given->count; i < count; i++) {
    uint64_t f = is_by_name ? (uint64_t)tl_kind_find(kind, given->by_name[i].name)
                            : given->by_handle[i].field.bits - first_handle;
    const tl_value *value = is_by_name ? &given->by_name[i].value : &given->by_handle[i].value;
    if (TL_LIKELY(f < kind->fields.count && !(change->staged >> f & 1) &&
                  tl_value_to_lanes_quickly(&kind->fields.items[f], value, change->lanes + kind->fields.items[f].lane)))
      change->staged |= TL_BIT(f);
    else
      TL_TRY(stage_slowly(world, change, given, i, f, error));
  }
  return TL_OK;
}

static tl_status check_size(const tl_world *world, const staged_write *change, tl_error *error) {
  const tl_kind *kind = change->kind;
  size_t size = 0;
  const tl_lane *current = world->entities.items[change->index].lanes;
  TL_EACH_BIT (f, current ? kind->bulk : kind->bulk & change->staged)
    size += tl_blob_size(
        (change->staged & TL_BIT(f) || !current ? change->lanes : current)[kind->fields.items[f].lane].blob);
  if (size <= world->state_max) return TL_OK;
  return tl_fail(error, TL_LIMIT, "%s: a state of %zu bytes is over the limit of %u", kind->name, size,
                 world->state_max);
}

/* These two return whether the field has changed. */
TL_INLINE bool store_numbers(const tl_field *field, unsigned width, const tl_lane *staged, tl_lane *lanes) {
  int64_t differences = 0;
  staged += field->lane, lanes += field->lane;
  for (unsigned i = 0; i < width; i++) differences |= lanes[i].number ^ staged[i].number, lanes[i] = staged[i];
  return differences;
}

static bool store_blob(const tl_field *field, const tl_lane *staged, tl_lane *lanes) {
  if (tl_blob_equal(lanes[field->lane].blob, staged[field->lane].blob)) return false;
  return tl_blob_assign(&lanes[field->lane].blob, staged[field->lane].blob), true;
}

TL_INLINE void apply(tl_world *world, const staged_write *change, uint32_t index) {
  tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = change->kind;
  const tl_field *fields = kind->fields.items;
  const tl_lane *staged = change->lanes;
  tl_lane *lanes = entity->lanes;
  TL_ASSERT(tl_is_live(entity) && entity->kind == kind->index);
  uint64_t changed = 0;
  TL_EACH_BIT (f, change->staged & ~kind->bulk)
    changed |= (uint64_t)TL_BY_WIDTH(&fields[f], store_numbers, staged, lanes) << f;
  TL_EACH_BIT (f, change->staged & kind->bulk) changed |= (uint64_t)store_blob(&fields[f], staged, lanes) << f;
  tl_layers_note_written(world, index, kind, kind->animations & (change->is_written_back ? changed : change->staged));
  if (kind->animations & changed) tl_bit_set(world->animation_dirty.items, index);
  if (changed) {
    entity->changed |= changed;
    entity->version += change->index != 0;
    tl_world_mark(world, index, 0);
  }
  if (change->has_owner) tl_world_set_owner(world, index, (tl_client_id)change->owner);
  if (change->has_parent) tl_world_set_parent(world, index, change->parent);
  if (change->has_layer && !entity->parent && world->grid.places.items[index].layer != change->layer) {
    world->grid.places.items[index].layer = (uint32_t)change->layer;
    tl_world_mark_subtree(world, index, TL_RELEVANCE_DIRTY);
  }
}

TL_INLINE tl_status commit(tl_world *world, staged_write *change, tl_error *error) {
  if (change->staged & change->kind->bulk) TL_TRY(check_size(world, change, error));
  if (change->owner && !tl_world_reserve_owners(world, 1)) return tl_fail_memory(error);
  if (!change->index) TL_TRY(tl_world_reserve(world, change->kind, error));
  uint32_t index = change->index ? change->index : tl_world_add(world, change->kind, (tl_id)change->id);
  uint64_t refs = change->staged & change->kind->refs;
  if (refs && !tl_world_hold_refs(world, index, refs, change->lanes)) {
    if (!change->index) tl_world_despawn(world, world->entities.items[index].id, NULL);
    return tl_fail_memory(error);
  }
  if (refs) tl_world_drop_refs(world, index, refs, world->entities.items[index].lanes);
  apply(world, change, index);
  change->index = index;
  return TL_OK;
}

tl_status tl_world_write(tl_world *world, const tl_kind *kind, uint32_t *index, tl_given_fields *given,
                         tl_error *error) {
  tl_lane lanes[TL_FIELDS_MAX * TL_WIDTH_MAX];
  staged_write change = {.kind = kind, .index = *index, .lanes = lanes};
  tl_status status =
      given->by_name ? stage(world, &change, given, true, error) : stage(world, &change, given, false, error);
  if (status == TL_OK) status = commit(world, &change, error);
  TL_EACH_BIT (f, change.staged & kind->bulk) tl_blob_release(lanes[kind->fields.items[f].lane].blob);
  *index = change.index;
  given->written = change.staged;
  return status;
}

static tl_status write_fields(tl_world *world, const tl_kind *kind, uint32_t *index, const tl_field_value *fields,
                              size_t count, tl_error *error) {
  return tl_world_write(world, kind, index, &(tl_given_fields){.by_name = fields, .count = count}, error);
}

tl_status tl_world_spawn(tl_world *world, const char *kind_name, const tl_field_value *fields, size_t count, tl_id *id,
                         tl_error *error) {
  const tl_kind *kind;
  TL_TRY(tl_schema_require(world->schema, kind_name, &kind, error));
  uint32_t index = 0;
  TL_TRY(write_fields(world, kind, &index, fields, count, error));
  if (id) *id = world->entities.items[index].id;
  return TL_OK;
}

tl_status tl_world_set(tl_world *world, tl_id id, const tl_field_value *fields, size_t count, tl_error *error) {
  uint32_t index;
  TL_TRY(tl_world_require(world, id, &index, error));
  return write_fields(world, tl_kind_of(world, &world->entities.items[index]), &index, fields, count, error);
}

tl_status tl_world_set_lanes(tl_world *world, uint32_t index, uint64_t fields, const tl_lane *lanes, tl_error *error) {
  const tl_kind *kind = tl_kind_of(world, &world->entities.items[index]);
  TL_ASSERT(index && !(fields & ~tl_all_fields(kind)));
  staged_write change = {.kind = kind, .index = index, .staged = fields, .lanes = (tl_lane *)lanes};
  TL_TRY(tl_world_check_refs(world, kind, fields & kind->refs, lanes, error));
  return commit(world, &change, error);
}

tl_status tl_world_teleport(tl_world *world, tl_id id, tl_value position, tl_error *error) {
  uint32_t index;
  TL_TRY(tl_world_require(world, id, &index, error));
  const tl_kind *kind = tl_kind_of(world, &world->entities.items[index]);
  if (kind->position == TL_NO_FIELD) return tl_fail(error, TL_INVALID, "kind \"%s\" has no position", kind->name);
  TL_TRY(write_fields(world, kind, &index, &(tl_field_value){kind->fields.items[0].name, position}, 1, error));
  tl_world_mark(world, index, TL_JUMPED);
  tl_world_mark_subtree(world, index, TL_RELEVANCE_DIRTY);
  return TL_OK;
}

/* NULL when out of memory. */
static tl_state *read_fields(tl_world *world, const tl_entity *entity, uint64_t fields, tl_state_buffer *buffer) {
  const tl_kind *kind = tl_kind_of(world, entity);
  double steps[TL_FIELDS_MAX * TL_WIDTH_MAX];
  TL_EACH_BIT (f, kind->smooth & fields) {
    const tl_field *field = &kind->fields.items[f];
    for (unsigned i = field->lane; i < field->lane + field->width; i++)
      steps[i] = (double)tl_steps_of(field, entity->lanes[i].number);
  }
  return tl_state_buffer_fill(world->memory, buffer, kind, fields, steps, entity->lanes) ? &buffer->state : NULL;
}

const tl_value *tl_world_get_field(tl_world *world, uint32_t index, unsigned field) {
  const tl_state *state = read_fields(world, &world->entities.items[index], TL_BIT(field),
                                      tl_state_ring_take(world->memory, &world->states));
  return state ? &state->fields[0].value : NULL;
}

tl_state *tl_world_read(tl_world *world, uint32_t index, tl_state_buffer *buffer) {
  const tl_entity *entity = &world->entities.items[index];
  tl_state *state = read_fields(world, entity, tl_all_fields(tl_kind_of(world, entity)), buffer);
  if (!state) return NULL;
  state->id = entity->id;
  state->owner = entity->owner;
  state->parent = world->entities.items[entity->parent].id;
  state->layer = world->grid.places.items[index].layer;
  tl_world_place_state(world, index, state);
  return state;
}

const tl_state *tl_world_get(tl_world *world, tl_id id) {
  uint32_t index = tl_world_find(world, id);
  return index ? tl_world_read(world, index, tl_state_ring_take(world->memory, &world->states)) : NULL;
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
  TL_ASSERT(world->live_count > 0 && !entity->parent && !entity->referrers.count);
  world->live_count--;
  entity->died = world->tick + 1;
  tl_world_mark(world, index, TL_DESPAWNED);
  return TL_OK;
}

void tl_world_reclaim(tl_world *world, uint32_t index) {
  tl_entity *entity = &world->entities.items[index];
  TL_ASSERT(entity->flags & TL_DESPAWNED && !entity->first_child && !entity->referrers.count);
  /* Its refs stayed registered until now, so that its last values cannot name a later entity with a target's id. */
  tl_world_drop_refs(world, index, tl_kind_of(world, entity)->refs, entity->lanes);
  tl_world_free(world, index);
}
