#include "recording/coding.h"

enum { IS_TEAM = 1, HAS_MIN = 2, HAS_MAX = 4 };

static void put_field(tl_out *out, const tl_field *field) {
  const tl_field_options *options = &field->options;
  tl_out_name(out, field->name);
  tl_out_number(out, options->type);
  tl_out_number(out, options->of);
  tl_out_number(out, options->to);
  tl_out_number(out, options->dimensions);
  tl_out_number(out,
                (options->team ? IS_TEAM : 0U) | (options->has_min ? HAS_MIN : 0U) | (options->has_max ? HAS_MAX : 0U));
  if (options->has_min) tl_out_real(out, options->min);
  if (options->has_max) tl_out_real(out, options->max);
  tl_out_real(out, options->step);
  size_t count = field->type == TL_ANIMATION ? 0 : options->value_count;
  tl_out_number(out, count);
  for (size_t i = 0; i < count; i++) tl_out_name(out, options->values[i]);
}

void tl_out_schema(tl_out *out, const tl_schema *schema) {
  tl_out_number(out, schema ? schema->kinds.count : 0);
  for (uint32_t k = 0; schema && k < schema->kinds.count; k++) {
    const tl_kind *kind = &schema->kinds.items[k];
    tl_out_name(out, kind->name);
    tl_out_number(out, kind->fields.count);
    for (uint32_t f = 0; f < kind->fields.count; f++) put_field(out, &kind->fields.items[f]);
  }
}

static void take_field(tl_in *in, tl_schema *schema, const tl_kind *kind) {
  const char *name = tl_in_name(in, TL_NAME_MAX), *values[TL_ENUM_MAX];
  tl_field_options options = {.size = sizeof options, .values = values};
  options.type = (tl_type)tl_in_number(in, TL_ANIMATION);
  options.of = (tl_type)tl_in_number(in, TL_ANIMATION);
  options.to = (tl_audience)tl_in_number(in, TL_TO_HOST);
  options.dimensions = (uint32_t)tl_in_number(in, 3);
  uint64_t flags = tl_in_number(in, IS_TEAM | HAS_MIN | HAS_MAX);
  options.team = flags & IS_TEAM;
  options.has_min = flags & HAS_MIN;
  options.has_max = flags & HAS_MAX;
  if (options.has_min) options.min = tl_in_real(in);
  if (options.has_max) options.max = tl_in_real(in);
  options.step = tl_in_real(in);
  options.value_count = (size_t)tl_in_number(in, TL_ENUM_MAX);
  for (size_t i = 0; i < options.value_count; i++) values[i] = tl_in_name(in, TL_NAME_MAX);
  /* A field's number in the file must be its index in the kind. */
  in->failed = in->failed || tl_schema_add_field(schema, kind->name, name, &options, NULL) != TL_OK ||
               tl_kind_find(kind, name) != (int)kind->fields.count - 1;
}

tl_schema *tl_in_schema(tl_in *in, uint32_t blob_max) {
  uint64_t kinds = tl_in_number(in, TL_KINDS_MAX);
  tl_schema *schema = NULL;
  if (!kinds) return NULL;
  if (tl_schema_create(&schema, NULL) != TL_OK) return in->failed = true, NULL;
  schema->blob_max = blob_max;
  for (uint64_t k = 0; k < kinds && !in->failed; k++) {
    in->failed |= tl_schema_add_kind(schema, tl_in_name(in, TL_NAME_MAX), NULL) != TL_OK;
    for (uint64_t left = tl_in_number(in, TL_FIELDS_MAX); left && !in->failed; left--)
      take_field(in, schema, &schema->kinds.items[k]);
  }
  in->failed = in->failed || tl_schema_check(schema, NULL) != TL_OK;
  if (!in->failed) return schema;
  return tl_schema_destroy(schema), NULL;
}
