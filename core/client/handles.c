/* A client's calls that take handles. */
#include "schema/handles.h"

#include "base/error.h"
#include "client/state.h"
#include "tidelock/authority.h"

static tl_status require_schema(const tl_client *client, tl_error *error) {
  return client->host.schema ? TL_OK : tl_fail(error, TL_FULL, "the client has yet to get its host's schema");
}

tl_status tl_client_find_kind(const tl_client *client, const char *kind, tl_kind_handle *handle, tl_error *error) {
  TL_TRY(require_schema(client, error));
  return tl_schema_find_kind(client->host.schema, kind, handle, error);
}

tl_status tl_client_find_field(const tl_client *client, const char *kind, const char *name, tl_field_handle *handle,
                               tl_error *error) {
  TL_TRY(require_schema(client, error));
  return tl_schema_find_field(client->host.schema, kind, name, handle, error);
}

/* A client writes little, so its writes go on by name. */
static tl_status name_fields(const tl_kind *kind, const tl_handle_value *fields, size_t count,
                             tl_field_value named[TL_FIELDS_MAX], tl_error *error) {
  if (count > TL_FIELDS_MAX) return tl_fail(error, TL_INVALID, "more fields than any kind has");
  for (size_t i = 0; i < count; i++) {
    TL_TRY(tl_handle_to_name(kind, fields[i].field, &named[i].name, error));
    named[i].value = fields[i].value;
  }
  return TL_OK;
}

tl_status tl_client_spawn_by_handle(tl_client *client, tl_kind_handle kind, const tl_handle_value *fields, size_t count,
                                    uint64_t *sequence, tl_error *error) {
  const tl_kind *found;
  tl_field_value named[TL_FIELDS_MAX];
  TL_TRY(tl_client_may_send(client, true, error));
  TL_TRY(tl_handle_to_kind(client->host.schema, kind, &found, error));
  TL_TRY(name_fields(found, fields, count, named, error));
  return tl_client_spawn(client, found->name, named, count, sequence, error);
}

tl_status tl_client_set_by_handle(tl_client *client, tl_id id, const tl_handle_value *fields, size_t count,
                                  uint64_t *sequence, tl_error *error) {
  const tl_replica *replica = tl_replica_find(client, id);
  if (!replica) return tl_client_set(client, id, NULL, 0, sequence, error); /* which reports why */
  tl_field_value named[TL_FIELDS_MAX];
  TL_TRY(name_fields(replica->kind, fields, count, named, error));
  return tl_client_set(client, id, named, count, sequence, error);
}

static tl_status check_column(const tl_kind *kind, const tl_output_column *column, tl_error *error) {
  const char *name;
  TL_TRY(tl_handle_to_name(kind, column->field, &name, error));
  unsigned number = tl_handle_number(column->field), width = tl_kind_width_of(kind, number);
  bool is_smooth = number < TL_FIELDS_MAX ? kind->smooth >> number & 1 : width > 1;
  if (number == TL_MEMBER_LAYER) return tl_fail(error, TL_INVALID, "%s.layer: only the host knows it", kind->name);
  if (!width) return tl_fail(error, TL_INVALID, "%s.%s is not made of numbers", kind->name, name);
  if (column->width != width)
    return tl_fail(error, TL_INVALID, "%s.%s has a width of %u, not %u", kind->name, name, width, column->width);
  if (!column->values == !column->integers)
    return tl_fail(error, TL_INVALID, "%s.%s: give either values or integers", kind->name, name);
  if (column->integers && is_smooth) return tl_fail(error, TL_INVALID, "%s.%s is not an integer", kind->name, name);
  return TL_OK;
}

/* A client has no schema, and no entities, for a moment as it reconnects. */
static tl_status read_columns(tl_client *client, bool drawn, const tl_id *ids, size_t id_count,
                              const tl_output_column *columns, size_t column_count, bool *present, tl_error *error) {
  const tl_kind *kind = NULL;
  client->playback.was_sampled |= drawn;
  if (!id_count) return TL_OK;
  if (!ids || !columns || !column_count || !present)
    return tl_fail(error, TL_INVALID, "give the ids, at least one column, and room for which are present");
  if (client->host.schema) TL_TRY(tl_handle_to_kind(client->host.schema, tl_handle_kind(columns->field), &kind, error));
  for (size_t c = 0; kind && c < column_count; c++) TL_TRY(check_column(kind, &columns[c], error));
  for (size_t i = 0; i < id_count; i++)
    present[i] = kind && tl_client_read_row(client, kind, ids[i], drawn, columns, column_count, i);
  return TL_OK;
}

tl_status tl_client_get_columns(tl_client *client, const tl_id *ids, size_t id_count, const tl_output_column *columns,
                                size_t column_count, bool *present, tl_error *error) {
  return read_columns(client, false, ids, id_count, columns, column_count, present, error);
}

tl_status tl_client_sample_columns(tl_client *client, const tl_id *ids, size_t id_count,
                                   const tl_output_column *columns, size_t column_count, bool *present,
                                   tl_error *error) {
  return read_columns(client, true, ids, id_count, columns, column_count, present, error);
}
