/* Writes numeric fields of many entities with one lookup for each. */
#include <inttypes.h>

#include "base/error.h"
#include "tidelock/host.h"
#include "world/world.h"

/* Entities are written this many at a time, column by column, while their rows are in the cache. */
enum { BATCH = 64 };

static tl_status find_entities(tl_world *world, const tl_id *ids, size_t count, tl_error *error) {
  if (!tl_reserve(world->memory, &world->column_indexes, count)) return tl_fail_memory(error);
  uint32_t *indexes = world->column_indexes.items;
  const tl_entity *entities = world->entities.items;
  for (size_t i = 0; i < count; i++) {
    /* Callers tend to pass the same ids every tick. */
    const tl_entity *last_time = &world->entities.items[indexes[i]];
    if (!ids[i] || last_time->id != ids[i] || last_time->flags & TL_DESPAWNED)
      TL_TRY(tl_world_require(world, ids[i], &indexes[i], error));
    if (entities[indexes[i]].kind != entities[indexes[0]].kind)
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

/* A quick test; where it says no, each value is checked properly. */
static bool all_fit(const tl_field *field, const double *values, size_t count) {
  double low = fmax((double)field->low / field->per_unit, -0x1p50),
         high = fmin((double)field->high / field->per_unit, 0x1p50);
  bool is_smooth = tl_is_smooth(field->type);
  for (size_t i = 0; i < count; i++)
    if (!(values[i] >= low && values[i] <= high) || (!is_smooth && (double)(int64_t)values[i] != values[i]))
      return false;
  return field->type != TL_QUAT;
}

static tl_status check_column(tl_world *world, const tl_field *field, const double *values, const tl_id *ids,
                              size_t count, tl_error *error) {
  if (tl_is_bulk(field->type) || field->type == TL_REF || !values)
    return tl_fail(error, TL_INVALID, "%s: a column needs a numeric field and its values", field->name);
  if (all_fit(field, values, count * field->width)) return TL_OK;
  for (size_t i = 0; i < count; i++) {
    tl_lane lanes[TL_WIDTH_MAX];
    tl_status status = to_lanes(world, field, values + i * field->width, lanes, error);
    if (status != TL_OK)
      return tl_error_prefix(error, "%s of entity %" PRId64 ": ", field->name, (int64_t)ids[i]), status;
  }
  return TL_OK;
}

/* The field is copied, so that the compiler knows that writing lanes cannot change it. */
TL_INLINE void write_column(const tl_field *shared, unsigned width, tl_world *world, uint64_t bit,
                            const double *numbers, const uint32_t *indexes, size_t count) {
  const tl_field field = *shared;
  for (size_t i = 0; i < count; i++, numbers += width) {
    tl_entity *entity = &world->entities.items[indexes[i]];
    tl_lane normalized[TL_WIDTH_MAX] = {0}, *lanes = entity->lanes + field.lane;
    if (width == 4) to_lanes(world, shared, numbers, normalized, NULL);
    int64_t differences = 0;
    for (unsigned j = 0; j < width; j++) {
      int64_t number = width == 4 ? normalized[j].number : tl_number_to_lane(&field, numbers[j]);
      differences |= lanes[j].number ^ number;
      lanes[j].number = number;
    }
    entity->changed |= differences ? bit : 0;
    entity->version += differences != 0;
    if (width == 1 && field.type == TL_ANIMATION && differences) tl_bit_set(world->restless.items, indexes[i]);
  }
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
  for (size_t first = 0; first < id_count; first += BATCH) {
    size_t count = id_count - first < BATCH ? id_count - first : BATCH;
    for (size_t i = first + BATCH; i < first + (size_t)2 * BATCH && i < id_count; i++)
      tl_prefetch(world->entities.items[indexes[i]].lanes, (size_t)2 * TL_CACHE_LINE);
    for (size_t c = 0; c < column_count; c++) {
      const tl_field *field = &kind->fields.items[fields[c]];
      TL_BY_WIDTH(field, write_column, world, TL_BIT(fields[c]), columns[c].values + first * field->width,
                  indexes + first, count);
    }
    for (size_t i = first; i < first + count; i++)
      world->awake.items[indexes[i] / 64] |= (uint64_t)(world->entities.items[indexes[i]].changed != 0)
                                             << indexes[i] % 64;
  }
  return TL_OK;
}
