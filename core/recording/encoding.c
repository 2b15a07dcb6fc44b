#include "recording/encoding.h"

#include <sodium.h>

void tl_write_raw(tl_byte_writer *out, const void *bytes, size_t size) {
  out->failed = out->failed || (size && !tl_append(&out->memory, &out->bytes, bytes, size));
}

void tl_write_sized(tl_byte_writer *out, const void *bytes, size_t size) {
  tl_write_varint(out, size);
  tl_write_raw(out, bytes, size);
}

void tl_write_name(tl_byte_writer *out, const char *name) {
  tl_write_raw(out, name ? name : "", name ? strlen(name) + 1 : 1);
}

void tl_write_double(tl_byte_writer *out, double real) {
  tl_write_varint(out, tl_load_le((const uint8_t *)&real, sizeof real));
}

static void fail_reader(tl_byte_reader *in) { in->failed = true, in->at = in->end; }

uint64_t tl_read_varint(tl_byte_reader *in, uint64_t most) {
  uint64_t number = 0;
  for (unsigned shift = 0; !in->failed && shift < 64 && in->at != in->end; shift += 7) {
    uint8_t byte = *in->at++;
    number |= (uint64_t)(byte & 127) << shift;
    if (number > most || (shift == 63 && byte > 1)) break;
    if (byte < 128) return number;
  }
  return fail_reader(in), 0;
}

uint64_t tl_read_delta(tl_byte_reader *in, uint64_t before) {
  return before + (uint64_t)tl_unzigzag(tl_read_varint(in, UINT64_MAX));
}

tl_byte_reader tl_read_sized(tl_byte_reader *in) {
  TL_ASSERT(in->at <= in->end);
  uint64_t size = tl_read_varint(in, UINT32_MAX);
  if (size > (uint64_t)(in->end - in->at)) fail_reader(in), size = 0;
  in->at += size;
  return (tl_byte_reader){in->at - size, in->at, in->failed};
}

const char *tl_read_name(tl_byte_reader *in, size_t longest) {
  const uint8_t *name = in->at, *zero = in->failed ? NULL : memchr(name, 0, (size_t)(in->end - name));
  if (!zero || (size_t)(zero - name) > longest) return fail_reader(in), "";
  in->at = zero + 1;
  return (const char *)name;
}

double tl_read_double(tl_byte_reader *in) {
  uint64_t bits = tl_read_varint(in, UINT64_MAX);
  double real;
  memcpy(&real, &bits, sizeof real);
  return real;
}

uint64_t tl_block_checksum(uint64_t offset, const uint8_t *bytes, size_t size) {
  uint8_t key[crypto_shorthash_siphash24_KEYBYTES] = {0}, sum[crypto_shorthash_siphash24_BYTES];
  tl_store_le(key, offset, 8);
  crypto_shorthash_siphash24(sum, bytes, size, key);
  return tl_load_le(sum, 8);
}

enum { IS_TEAM = 1, HAS_MIN = 2, HAS_MAX = 4, ORIENTS = 8 };

static void write_field(tl_byte_writer *out, const tl_field *field) {
  const tl_field_options *options = &field->options;
  tl_write_name(out, field->name);
  tl_write_varint(out, options->type);
  tl_write_varint(out, options->of);
  tl_write_varint(out, options->to);
  tl_write_varint(out, options->dimensions);
  tl_write_varint(out, (options->team ? IS_TEAM : 0U) | (options->has_min ? HAS_MIN : 0U) |
                           (options->has_max ? HAS_MAX : 0U) | (options->orients ? ORIENTS : 0U));
  if (options->has_min) tl_write_double(out, options->min);
  if (options->has_max) tl_write_double(out, options->max);
  tl_write_double(out, options->step);
  size_t count = field->type == TL_ANIMATION ? 0 : options->value_count;
  tl_write_varint(out, count);
  for (size_t i = 0; i < count; i++) tl_write_name(out, options->values[i]);
}

void tl_write_recorded_schema(tl_byte_writer *out, const tl_schema *schema) {
  tl_write_varint(out, schema ? schema->kinds.count : 0);
  for (uint32_t k = 0; schema && k < schema->kinds.count; k++) {
    const tl_kind *kind = &schema->kinds.items[k];
    tl_write_name(out, kind->name);
    tl_write_varint(out, kind->fields.count);
    for (uint32_t f = 0; f < kind->fields.count; f++) write_field(out, &kind->fields.items[f]);
  }
}

static void read_field(tl_byte_reader *in, tl_schema *schema, const tl_kind *kind) {
  const char *name = tl_read_name(in, TL_NAME_MAX), *values[TL_ENUM_MAX];
  tl_field_options options = {.size = sizeof options, .values = values};
  options.type = (tl_type)tl_read_varint(in, tl_field_type_count - 1);
  options.of = (tl_type)tl_read_varint(in, tl_field_type_count - 1);
  options.to = (tl_audience)tl_read_varint(in, TL_TO_HOST);
  options.dimensions = (uint32_t)tl_read_varint(in, 3);
  uint64_t flags = tl_read_varint(in, IS_TEAM | HAS_MIN | HAS_MAX | ORIENTS);
  options.team = flags & IS_TEAM;
  options.orients = flags & ORIENTS;
  options.has_min = flags & HAS_MIN;
  options.has_max = flags & HAS_MAX;
  if (options.has_min) options.min = tl_read_double(in);
  if (options.has_max) options.max = tl_read_double(in);
  options.step = tl_read_double(in);
  options.value_count = (size_t)tl_read_varint(in, TL_ENUM_MAX);
  for (size_t i = 0; i < options.value_count; i++) values[i] = tl_read_name(in, TL_NAME_MAX);
  /* A field's number in the file must be its index in the kind. */
  in->failed = in->failed || tl_schema_add_field(schema, kind->name, name, &options, NULL) != TL_OK ||
               tl_kind_find(kind, name) != (int)kind->fields.count - 1;
}

/* A lack of memory is counted in `memory`. */
tl_schema *tl_read_recorded_schema(tl_byte_reader *in, tl_memory *memory, uint32_t blob_max) {
  uint64_t kinds = tl_read_varint(in, TL_KINDS_MAX);
  tl_schema *schema = NULL;
  if (!kinds) return NULL;
  if (tl_schema_create(&schema, NULL) != TL_OK) return memory->failures++, in->failed = true, NULL;
  schema->blob_max = blob_max;
  for (uint64_t k = 0; k < kinds && !in->failed; k++) {
    in->failed |= tl_schema_add_kind(schema, tl_read_name(in, TL_NAME_MAX), NULL) != TL_OK;
    for (uint64_t left = tl_read_varint(in, TL_FIELDS_MAX); left && !in->failed; left--)
      read_field(in, schema, &schema->kinds.items[k]);
  }
  in->failed = in->failed || tl_schema_check(schema, NULL) != TL_OK;
  if (!in->failed) return schema;
  memory->failures += schema->memory.failures;
  return tl_schema_destroy(schema), NULL;
}

void tl_fields_assign(const tl_kind *kind, uint64_t fields, tl_lane *to, const tl_lane *from) {
  TL_EACH_BIT (f, fields) {
    const tl_field *field = &kind->fields.items[f];
    if (tl_is_bulk(field->type))
      tl_blob_assign(&to[field->lane].blob, from[field->lane].blob);
    else
      for (unsigned i = field->lane; i < field->lane + field->width; i++) to[i] = from[i];
  }
}

void tl_write_lanes(tl_byte_writer *out, const tl_kind *kind, uint64_t fields, const tl_lane *lanes,
                    const tl_lane *before) {
  TL_ASSERT(!(fields & ~tl_all_fields(kind)));
  TL_EACH_BIT (f, fields) {
    const tl_field *field = &kind->fields.items[f];
    if (tl_is_bulk(field->type)) {
      const tl_blob *blob = lanes[field->lane].blob;
      tl_write_sized(out, blob ? blob->bytes : NULL, tl_blob_size(blob));
      continue;
    }
    for (unsigned i = field->lane; i < field->lane + field->width; i++)
      tl_write_delta(out, (uint64_t)lanes[i].number, before ? (uint64_t)before[i].number : 0);
  }
}

static bool is_in_range(const tl_field *field, int64_t parts, int64_t number) {
  if (field->circle) return number >= 0 && number < field->circle * parts;
  if (!tl_is_smooth(field->type) || parts == 1) return number >= field->low && number <= field->high;
  /* What rounds to a bound fits, and floating point may have put it one part lower. */
  return number >= field->low * parts - parts / 2 - 1 && number < field->high * parts + parts / 2;
}

static void read_blob(tl_byte_reader *in, tl_memory *memory, const tl_field *field, tl_blob **blob) {
  tl_byte_reader bytes = tl_read_sized(in);
  size_t size = (size_t)(bytes.end - bytes.at);
  tl_blob_assign(blob, NULL);
  in->failed = in->failed || size > field->blob_max || !tl_blob_create(memory, bytes.at, size, blob) ||
               !tl_blob_is_valid(field, *blob);
}

void tl_read_lanes(tl_byte_reader *in, tl_memory *memory, const tl_kind *kind, uint64_t fields, int64_t parts,
                   tl_lane *lanes) {
  TL_ASSERT(!(fields & ~tl_all_fields(kind)));
  TL_EACH_BIT (f, fields) {
    const tl_field *field = &kind->fields.items[f];
    if (tl_is_bulk(field->type)) {
      read_blob(in, memory, field, &lanes[field->lane].blob);
      continue;
    }
    for (unsigned i = field->lane; i < field->lane + field->width; i++) {
      lanes[i].number = (int64_t)tl_read_delta(in, (uint64_t)lanes[i].number);
      in->failed |= !is_in_range(field, parts, lanes[i].number);
    }
  }
}
