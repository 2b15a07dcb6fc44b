/* Writes numeric fields of many entities with one lookup for each. */
#include <inttypes.h>

#include "base/error.h"
#include "tidelock/host.h"
#include "world/world.h"

static tl_status find_entities(tl_world *world, const tl_id *ids, size_t count, tl_error *error) {
  if (!tl_reserve(world->memory, &world->column_indexes, count)) return tl_fail_memory(error);
  uint32_t *indexes = world->column_indexes.items;
  const tl_place *places = world->grid.places.items;
  for (size_t i = 0; i < count; i++) {
    /* Callers tend to pass the same ids every tick. */
    const tl_entity *last_time = &world->entities.items[indexes[i]];
    if (!ids[i] || last_time->id != ids[i] || last_time->flags & TL_DESPAWNED)
      TL_TRY(tl_world_require(world, ids[i], &indexes[i], error));
    if (places[indexes[i]].kind != places[indexes[0]].kind)
      return tl_fail(error, TL_INVALID, "entity %" PRId64 " is of another kind than the first", (int64_t)ids[i]);
  }
  return TL_OK;
}

static tl_status to_lanes(tl_world *world, const tl_field *field, const double *numbers, tl_lane *lanes,
                          tl_error *error) {
  tl_value value = {.type = field->width == 1 ? TL_VALUE_NUMBER : TL_VALUE_VECTOR, .count = field->width};
  memcpy(value.as.vector, numbers, field->width * sizeof *numbers);
  if (field->type == TL_BOOL && tl_number_fits(field, *numbers)) value = tl_bool(*numbers != 0);
  return tl_value_to_lanes(world->memory, field, &value, lanes, error);
}

static tl_status check_column(tl_world *world, const tl_field *field, const double *values, const tl_id *ids,
                              size_t count, tl_error *error) {
  if (tl_is_bulk(field->type) || field->type == TL_REF || !values)
    return tl_fail(error, TL_INVALID, "%s: a column needs a numeric field and its values", field->name);
  bool all_fit = field->type != TL_QUAT;
  for (size_t i = 0; i < count * field->width; i++) all_fit &= tl_number_fits(field, values[i]);
  for (size_t i = 0; i < count && !all_fit; i++) {
    tl_lane lanes[TL_WIDTH_MAX];
    tl_status status = to_lanes(world, field, values + i * field->width, lanes, error);
    if (status != TL_OK)
      return tl_error_prefix(error, "%s of entity %" PRId64 ": ", field->name, (int64_t)ids[i]), status;
  }
  return TL_OK;
}

static bool write_lanes(tl_world *world, const tl_field *field, const double *numbers, tl_lane *lanes) {
  tl_lane normalized[TL_WIDTH_MAX] = {0};
  if (field->type == TL_QUAT) to_lanes(world, field, numbers, normalized, NULL);
  bool changed = false;
  for (unsigned i = 0; i < field->width; i++) {
    int64_t number = field->type == TL_QUAT ? normalized[i].number : tl_number_to_lane(field, numbers[i]);
    changed |= lanes[i].number != number;
    lanes[i].number = number;
  }
  return changed;
}

tl_status tl_world_set_columns(tl_world *world, const tl_id *ids, size_t id_count, const tl_column *columns,
                               size_t column_count, tl_error *error) {
  if (!id_count) return TL_OK;
  if (column_count > TL_FIELDS_MAX) return tl_fail(error, TL_INVALID, "more than %d columns", TL_FIELDS_MAX);
  TL_TRY(find_entities(world, ids, id_count, error));
  const uint32_t *indexes = world->column_indexes.items;
  const tl_kind *kind = tl_kind_of(world, &world->entities.items[indexes[0]]);
  int fields[TL_FIELDS_MAX];
  for (size_t c = 0; c < column_count; c++) {
    const char *name = columns[c].name ? columns[c].name : "";
    fields[c] = tl_kind_find(kind, name);
    if (fields[c] == TL_NO_FIELD) return tl_fail(error, TL_INVALID, "%s.%.100s: unknown field", kind->name, name);
    TL_TRY(check_column(world, &kind->fields.items[fields[c]], columns[c].values, ids, id_count, error));
  }
  for (size_t i = 0; i < id_count; i++) {
    tl_entity *entity = &world->entities.items[indexes[i]];
    uint64_t changed = 0;
    for (size_t c = 0; c < column_count; c++) {
      const tl_field *field = &kind->fields.items[fields[c]];
      changed |= (uint64_t)write_lanes(world, field, columns[c].values + i * field->width, entity->lanes + field->lane)
                 << fields[c];
    }
    entity->changed |= changed;
    if (changed) tl_bit_set(world->awake.items, indexes[i]);
  }
  return TL_OK;
}
