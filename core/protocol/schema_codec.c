/* number(2) of kinds; for each its name and number(2) of fields; for each field, in lane order:
 *   name, type:4, of:4, to:2, two-dimensional:1, team:1,
 *   three times a bit and, if set, a double: min, max, step,
 *   number(0) of values and their names.
 * A name is its length in 6 bits and its bytes. */
#include "base/error.h"
#include "schema/schema.h"

enum { NAME_BYTES_MAX = TL_NAME_MAX + 1, FIELD_BYTES_MAX = NAME_BYTES_MAX + 32 };

typedef struct value_names {
  const char *pointers[TL_ENUM_MAX];
  char text[TL_ENUM_MAX][NAME_BYTES_MAX];
} value_names;

size_t tl_schema_bytes_max(const tl_schema *schema) {
  size_t size = 8;
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    const tl_kind *kind = &schema->kinds.items[k];
    size += FIELD_BYTES_MAX;
    for (uint32_t f = 0; f < kind->fields.count; f++)
      size += FIELD_BYTES_MAX + kind->fields.items[f].options.value_count * NAME_BYTES_MAX;
  }
  return size;
}

static void put_name(tl_writer *writer, const char *name) {
  tl_put(writer, strlen(name), 6);
  tl_put_bytes(writer, name, strlen(name));
}

static const char *take_name(tl_reader *reader, char name[NAME_BYTES_MAX]) {
  size_t length = (size_t)tl_take(reader, 6);
  tl_take_bytes(reader, name, length);
  name[length] = 0;
  return name;
}

static void put_optional(tl_writer *writer, bool present, double value) {
  tl_put(writer, present, 1);
  if (present) tl_put_double(writer, value);
}

static bool take_optional(tl_reader *reader, double *value) {
  bool present = tl_take(reader, 1);
  if (present) *value = tl_take_double(reader);
  return present;
}

static void put_field(tl_writer *writer, const tl_field *field) {
  const tl_field_options *options = &field->options;
  put_name(writer, field->name);
  tl_put(writer, options->type, 4);
  tl_put(writer, options->of, 4);
  tl_put(writer, options->to, 2);
  tl_put(writer, options->dimensions == 2, 1);
  tl_put(writer, options->team, 1);
  put_optional(writer, options->has_min, options->min);
  put_optional(writer, options->has_max, options->max);
  put_optional(writer, options->step != 0, options->step);
  size_t count = field->type == TL_ANIMATION ? 0 : options->value_count;
  tl_put_number(writer, count, 0);
  for (size_t i = 0; i < count; i++) put_name(writer, options->values[i]);
}

static tl_status take_field(tl_reader *reader, tl_schema *schema, const char *kind, value_names *names,
                            tl_error *error) {
  char name[NAME_BYTES_MAX];
  tl_field_options options = {.size = sizeof options, .values = names->pointers};
  take_name(reader, name);
  options.type = (tl_type)tl_take(reader, 4);
  options.of = (tl_type)tl_take(reader, 4);
  options.to = (tl_audience)tl_take(reader, 2);
  options.dimensions = tl_take(reader, 1) ? 2 : 0;
  options.team = tl_take(reader, 1);
  options.has_min = take_optional(reader, &options.min);
  options.has_max = take_optional(reader, &options.max);
  take_optional(reader, &options.step);
  options.value_count = (size_t)tl_take_bounded(reader, 0, TL_ENUM_MAX);
  for (size_t i = 0; i < options.value_count; i++) names->pointers[i] = take_name(reader, names->text[i]);
  return tl_schema_add_field(schema, kind, name, &options, error);
}

void tl_schema_write(const tl_schema *schema, tl_writer *writer) {
  tl_put_number(writer, schema->kinds.count, 2);
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    const tl_kind *kind = &schema->kinds.items[k];
    put_name(writer, kind->name);
    tl_put_number(writer, kind->fields.count, 2);
    for (uint32_t f = 0; f < kind->fields.count; f++) put_field(writer, &kind->fields.items[f]);
  }
}

static tl_status take_kinds(tl_reader *reader, tl_schema *schema, value_names *names, tl_error *error) {
  for (uint64_t kinds = tl_take_bounded(reader, 2, TL_KINDS_MAX); kinds; kinds--) {
    char kind[NAME_BYTES_MAX];
    TL_TRY(tl_schema_add_kind(schema, take_name(reader, kind), error));
    for (uint64_t fields = tl_take_bounded(reader, 2, TL_FIELDS_MAX); fields; fields--)
      TL_TRY(take_field(reader, schema, kind, names, error));
  }
  return reader->failed ? tl_fail(error, TL_INVALID, "the schema is cut short") : tl_schema_check(schema, error);
}

tl_status tl_schema_read(const tl_allocator *allocator, tl_reader *reader, uint32_t blob_max, tl_schema **schema,
                         tl_error *error) {
  TL_TRY(tl_schema_create_from(allocator, schema, error));
  (*schema)->blob_max = blob_max;
  value_names *names = tl_allocate(&(*schema)->memory, sizeof *names);
  tl_status status = names ? take_kinds(reader, *schema, names, error) : tl_fail_memory(error);
  tl_release(names);
  if (status != TL_OK) tl_schema_destroy(*schema), *schema = NULL;
  return status;
}

tl_status tl_schema_copy(const tl_allocator *allocator, const tl_schema *schema, uint32_t blob_max, tl_schema **copy,
                         tl_error *error) {
  TL_TRY(tl_schema_check(schema, error));
  tl_memory memory = {.allocator = allocator};
  tl_writer writer = {tl_allocate(&memory, tl_schema_bytes_max(schema) + TL_WRITER_SLACK), 0};
  if (!writer.bytes) return tl_fail_memory(error);
  tl_schema_write(schema, &writer);
  tl_status status = tl_schema_read(allocator, &(tl_reader){.bytes = writer.bytes, .size = tl_whole_bytes(writer.bits)},
                                    blob_max, copy, error);
  tl_release(writer.bytes);
  return status;
}
