/* Samples every drawn entity of a kind, into a column of numbers for each field. */
#include "base/error.h"
#include "schema/handles.h"
#include "tidelock/reads.h"
#include "web/web.h"

/* These last until the next call into the module. */
TL_WASM_IMPORT(pushIds) void js_push_ids(const tl_id *ids, size_t count);
TL_WASM_IMPORT(pushColumn) void js_push_column(const double *numbers, size_t count);

static struct {
  tl_memory memory;
  TL_ARRAY(tl_output_column) columns;
  TL_ARRAY(tl_id) ids;
  TL_ARRAY(double) numbers;
} self;

/* A row reads only the number in a handle. */
static tl_status find_column(const tl_kind *kind, const char *name, tl_output_column *found, tl_error *error) {
  int number = tl_kind_find_number(kind, name);
  if (number == TL_MEMBER_ID || number == TL_MEMBER_LAYER || number == TL_MEMBER_WORLD_POSITION ||
      number == TL_MEMBER_WORLD_ROTATION)
    number = TL_NO_FIELD;
  if (number == TL_NO_FIELD && !strcmp(name, "worldRotation")) number = TL_MEMBER_WORLD_ROTATION;
  if (number == TL_NO_FIELD && kind->position != TL_NO_FIELD && !strcmp(name, "worldPosition"))
    number = TL_MEMBER_WORLD_POSITION;
  if (number == TL_NO_FIELD) return tl_fail(error, TL_INVALID, "fields: %s has no field \"%.100s\"", kind->name, name);
  *found = (tl_output_column){.field = {(unsigned)number}, .width = tl_kind_width_of(kind, (unsigned)number)};
  return found->width ? TL_OK : tl_fail(error, TL_INVALID, "fields: %s.%s is not made of numbers", kind->name, name);
}

static tl_status sample_all(const tl_field_value *fields, size_t field_count, tl_error *error) {
  const tl_kind *kind = tl_schema_find(tl_web_client->host.schema, tl_web_name());
  if (!kind) return tl_fail(error, TL_INVALID, "kind: unknown kind \"%.100s\"", tl_web_name());
  size_t most, width = 0, count = 0;
  const tl_id *ids;
  TL_TRY(tl_client_try_entities(tl_web_client, true, &ids, &most, error));
  if (!tl_reserve(&self.memory, &self.columns, field_count)) return tl_fail_memory(error);
  tl_output_column *columns = self.columns.items;
  for (size_t c = 0; c < field_count; c++) {
    TL_TRY(find_column(kind, fields[c].name, &columns[c], error));
    width += columns[c].width;
  }
  if (!tl_reserve(&self.memory, &self.ids, most) || !tl_reserve(&self.memory, &self.numbers, most * width))
    return tl_fail_memory(error);
  for (size_t c = 0; c < field_count; c++)
    columns[c].values = c ? columns[c - 1].values + most * columns[c - 1].width : self.numbers.items;

  for (size_t i = 0; i < most; i++)
    if (tl_client_read_row(tl_web_client, kind, ids[i], true, columns, field_count, count))
      self.ids.items[count++] = ids[i];
  js_push_array();
  js_push_ids(self.ids.items, count), js_append();
  for (size_t c = 0; c < field_count; c++) js_push_column(columns[c].values, count * columns[c].width), js_append();
  return TL_OK;
}

/* The name given is the kind's, and the fields' values do not matter. Pushes the ids and the columns in an array,
 * which is empty while a new link has yet to bring the schema. */
TL_WASM_EXPORT(sampleAll) tl_status tl_web_sample_all(void) {
  if (!tl_web_client->host.schema) return js_push_array(), TL_OK;
  tl_error error;
  return tl_web_finish(sample_all(tl_web_fields(), tl_web_field_count(), &error), &error);
}
