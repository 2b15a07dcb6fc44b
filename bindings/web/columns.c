/* Samples every drawn entity of a kind, into a column of numbers for each field. */
#include "base/error.h"
#include "web/web.h"

/* These last until the next call into the module. */
TL_WASM_IMPORT(pushIds) void js_push_ids(const tl_id *ids, size_t count);
TL_WASM_IMPORT(pushColumn) void js_push_column(const double *numbers, size_t count);

typedef enum column_origin { VELOCITY, WORLD_POSITION, OWNER, PARENT, FIELD } column_origin;

typedef struct sampled_column {
  column_origin origin;
  const tl_field *field;
  unsigned width;
  size_t start; /* in `numbers` */
} sampled_column;

static struct {
  tl_memory memory;
  TL_ARRAY(sampled_column) columns;
  TL_ARRAY(tl_id) ids;
  TL_ARRAY(double) numbers;
} self;

static tl_status find_column(const tl_kind *kind, const char *name, sampled_column *found, tl_error *error) {
  static const char *const extras[FIELD] = {"velocity", "worldPosition", "owner", "parent"};
  int f = tl_kind_find(kind, name);
  if (f != TL_NO_FIELD) {
    const tl_field *field = &kind->fields.items[f];
    *found = (sampled_column){.origin = FIELD, .field = field, .width = field->width};
    if (!tl_is_bulk(field->type)) return TL_OK;
    return tl_fail(error, TL_INVALID, "fields: %s.%s is not made of numbers", kind->name, name);
  }
  for (column_origin extra = kind->position == TL_NO_FIELD ? OWNER : VELOCITY; extra < FIELD; extra++) {
    if (strcmp(name, extras[extra]) != 0) continue;
    *found = (sampled_column){.origin = extra, .width = extra < OWNER ? kind->fields.items[0].width : 1};
    return TL_OK;
  }
  return tl_fail(error, TL_INVALID, "fields: %s has no field \"%.100s\"", kind->name, name);
}

static void fill_field(const sampled_column *to, const tl_state *state, double *numbers) {
  const tl_value *value = NULL;
  for (uint32_t i = 0; !value && i < state->field_count; i++)
    if (state->fields[i].name == to->field->name) value = &state->fields[i].value;
  for (unsigned i = 0; i < to->width; i++)
    numbers[i] = !value ? NAN : tl_is_smooth(to->field->type) ? value->as.vector[i] : (double)value->integer;
}

static void fill(const sampled_column *to, const tl_state *state, size_t row) {
  double *numbers = self.numbers.items + to->start + row * to->width;
  if (to->origin == FIELD)
    fill_field(to, state, numbers);
  else if (to->origin >= OWNER)
    *numbers = (double)(int64_t)(to->origin == OWNER ? state->owner : state->parent);
  else
    for (unsigned i = 0; i < to->width; i++)
      numbers[i] = !state->dimensions ? NAN : (to->origin == VELOCITY ? state->velocity : state->world_position)[i];
}

/* Spares the sampling of other kinds. */
static bool may_be(const tl_kind *kind, tl_id id) {
  const tl_replica *replica = tl_replica_find(tl_web_client, id);
  while (replica && replica->kind != kind) replica = replica->earlier;
  return replica;
}

static tl_status sample_all(const tl_field_value *fields, size_t field_count, tl_error *error) {
  const tl_kind *kind = tl_schema_find(tl_web_client->host.schema, tl_web_name());
  if (!kind) return tl_fail(error, TL_INVALID, "kind: unknown kind \"%.100s\"", tl_web_name());
  size_t most, room = 0;
  const tl_id *ids = tl_client_entities(tl_web_client, true, &most);
  if (!tl_reserve(&self.memory, &self.columns, field_count)) return tl_fail_memory(error);
  sampled_column *columns = self.columns.items;
  for (size_t c = 0; c < field_count; c++) {
    TL_TRY(find_column(kind, fields[c].name, &columns[c], error));
    columns[c].start = room;
    room += most * columns[c].width;
  }
  if (!tl_reserve(&self.memory, &self.ids, most) || !tl_reserve(&self.memory, &self.numbers, room))
    return tl_fail_memory(error);

  size_t count = 0;
  for (size_t i = 0; i < most; i++) {
    const tl_state *state = may_be(kind, ids[i]) ? tl_client_sample(tl_web_client, ids[i]) : NULL;
    if (!state || state->kind != kind->name) continue;
    for (size_t c = 0; c < field_count; c++) fill(&columns[c], state, count);
    self.ids.items[count++] = ids[i];
  }
  js_push_array();
  js_push_ids(self.ids.items, count), js_append();
  for (size_t c = 0; c < field_count; c++)
    js_push_column(self.numbers.items + columns[c].start, count * columns[c].width), js_append();
  return TL_OK;
}

/* The name given is the kind's, and the fields' values do not matter. Pushes the ids and the columns in an array,
 * which is empty while a new link has yet to bring the schema. */
TL_WASM_EXPORT(sampleAll) tl_status tl_web_sample_all(void) {
  if (!tl_web_client->host.schema) return js_push_array(), TL_OK;
  tl_error error;
  return tl_web_finish(sample_all(tl_web_fields(), tl_web_field_count(), &error), &error);
}
