#include "schema/schema.h"

#include <math.h>

#include "base/error.h"

/* The members of a tl_state, which a write may name as if they were fields. */
static const char *const reserved_names[] = {"id", "kind", "owner", "layer", "parent"};

static const char *const animation_states[] = {"idle",  "walk", "run",    "attack", "cast", "hit",
                                               "death", "jump", "crouch", "use",    "fall", "swim"};

tl_status tl_schema_create_from(const tl_allocator *allocator, tl_schema **schema, tl_error *error) {
  if (!(*schema = tl_allocate_from(allocator, sizeof **schema))) return tl_fail_memory(error);
  (*schema)->memory.allocator = allocator;
  return TL_OK;
}

tl_status tl_schema_create(tl_schema **schema, tl_error *error) { return tl_schema_create_from(NULL, schema, error); }

void tl_schema_destroy(tl_schema *schema) {
  if (!schema) return;
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    tl_kind *kind = &schema->kinds.items[k];
    for (uint32_t f = 0; f < kind->fields.count; f++) tl_release((void *)kind->fields.items[f].options.values);
    tl_release(kind->fields.items);
  }
  tl_release_all(schema->kinds.items, schema);
}

const tl_kind *tl_schema_find(const tl_schema *schema, const char *name) {
  for (uint32_t k = 0; name && k < schema->kinds.count; k++)
    if (!strcmp(schema->kinds.items[k].name, name)) return &schema->kinds.items[k];
  return NULL;
}

tl_status tl_schema_require(const tl_schema *schema, const char *name, const tl_kind **kind, tl_error *error) {
  *kind = tl_schema_find(schema, name);
  return *kind ? TL_OK : tl_fail(error, TL_INVALID, "unknown kind \"%.100s\"", name ? name : "");
}

/* Two bytes tell most of a kind's names apart, and need no pass over the string. The name is not empty. */
static unsigned hash_name(const char *name) { return ((uint8_t)name[0] * 5U + (uint8_t)name[1]) % TL_NAME_HASHES; }

int tl_kind_find(const tl_kind *kind, const char *name) {
  const tl_field *fields = kind->fields.items;
  for (int at = name && *name ? kind->by_hash[hash_name(name)] : 0; at; at = fields[at - 1].same_hash)
    if (!strcmp(fields[at - 1].name, name) && !fields[at - 1].is_unknown) return at - 1;
  return TL_NO_FIELD;
}

TL_NOINLINE static void add_to_fingerprint(tl_schema *schema, const void *bytes, size_t size) {
  schema->fingerprint = tl_mix(schema->fingerprint) ^ tl_hash_bytes(bytes, size);
}

/* It covers all that decides what a field's numbers mean. */
static void fingerprint_field(tl_schema *schema, const tl_kind *kind, const tl_field *field) {
  double traits[] = {kind->index,       field->type,        field->scalar,       field->width,
                     field->options.to, (double)field->low, (double)field->high, field->per_unit};
  add_to_fingerprint(schema, field->name, sizeof field->name);
  add_to_fingerprint(schema, traits, sizeof traits);
  if (field->options.orients) add_to_fingerprint(schema, "orients", strlen("orients"));
  for (size_t i = 0; i < field->options.value_count; i++)
    add_to_fingerprint(schema, field->options.values[i], strlen(field->options.values[i]));
}

static tl_status check_name(const char *name, tl_error *error) {
  if (name && *name && strlen(name) <= TL_NAME_MAX) return TL_OK;
  return tl_fail(error, TL_INVALID, "a name has 1 to %d bytes, unlike \"%.100s\"", TL_NAME_MAX, name ? name : "");
}

static int layout_rank(const tl_field *field) {
  return field->type == TL_POSITION ? 0 : tl_is_smooth(field->type) ? 1 : 2;
}

/* The main layer is the field named "animation", or else the first. The others follow it in their order. */
static void list_layers(tl_kind *kind) {
  TL_EACH_BIT (f, kind->animations)
    if (kind->animation == TL_NO_FIELD || !strcmp(kind->fields.items[f].name, "animation")) kind->animation = (int)f;
  if (kind->animation == TL_NO_FIELD) return;
  kind->fields.items[kind->animation].layer = 0;
  kind->animation_fields[kind->animation_count++] = (uint8_t)kind->animation;
  TL_EACH_BIT (f, kind->animations ^ TL_BIT(kind->animation)) {
    tl_field *field = &kind->fields.items[f];
    field->layer = (uint8_t)kind->animation_count++;
    field->cue_lane = (uint16_t)(kind->lane_count + field->layer - 1);
    kind->animation_fields[field->layer] = (uint8_t)f;
  }
}

static void count_layers(tl_schema *schema) {
  schema->animation_count = 0;
  for (tl_kind *kind = schema->kinds.items; kind < schema->kinds.items + schema->kinds.count; kind++) {
    kind->first_animation = (uint16_t)schema->animation_count;
    schema->animation_count += kind->animation_count;
  }
}

/* Works out a kind's lanes and masks from its fields. */
static void lay_out(tl_kind *kind) {
  tl_kind fresh = {
      .fields = kind->fields, .index = kind->index, .first_animation = kind->first_animation, .schema = kind->schema};
  memcpy(fresh.name, kind->name, sizeof fresh.name);
  fresh.position = fresh.orientation = fresh.team = fresh.animation = TL_NO_FIELD;
  for (int f = 0; f < (int)fresh.fields.count; f++) {
    tl_field *field = &fresh.fields.items[f];
    uint8_t *first = &fresh.by_hash[hash_name(field->name)];
    field->same_hash = *first, *first = (uint8_t)(f + 1);
    field->lane = fresh.lane_count;
    fresh.lane_count = (uint16_t)(fresh.lane_count + (tl_is_bulk(field->type) ? 1 : field->width));
    if (tl_is_smooth(field->type)) {
      TL_ASSERT(f == fresh.smooth_count);
      fresh.smooth |= TL_BIT(f);
      fresh.smooth_count++;
      fresh.smooth_lanes = fresh.lane_count;
    }
    if (tl_is_bulk(field->type)) fresh.bulk |= TL_BIT(f);
    if (field->scalar_class == TL_CLASS_REF) fresh.refs |= TL_BIT(f);
    if (field->type == TL_POSITION) fresh.position = f;
    if (field->type == TL_ANIMATION && !field->is_unknown) fresh.animations |= TL_BIT(f);
    if (field->is_unknown) fresh.unknown |= TL_BIT(f);
    if (field->options.team) fresh.team = f;
    if (field->options.orients) fresh.orientation = f;
    if (field->options.to == TL_TO_HOST) continue;
    unsigned needed = field->options.to == TL_TO_OWNER ? TL_AS_OWNER : field->options.to == TL_TO_TEAM ? TL_AS_TEAM : 0;
    fresh.audiences |= (uint8_t)needed;
    for (unsigned audience = 0; audience < TL_AUDIENCES; audience++)
      if ((audience & needed) == needed) fresh.visible[audience] |= TL_BIT(f);
  }
  list_layers(&fresh);
  fresh.inline_max = (uint32_t)tl_max(32, 768 / tl_max(1, tl_count_bits(fresh.bulk)));
  TL_ASSERT(fresh.position == TL_NO_FIELD || fresh.position == 0);
  const tl_field *first = fresh.fields.items;
  if (fresh.smooth_count && first->width == 3) fresh.pose = fresh.smooth_count > 1 && first[1].width == 1 ? 3 : 1;
  TL_ASSERT(fresh.lane_count <= TL_FIELDS_MAX * TL_WIDTH_MAX);
  *kind = fresh;
}

tl_status tl_schema_add_kind(tl_schema *schema, const char *name, tl_error *error) {
  TL_TRY(check_name(name, error));
  if (tl_schema_find(schema, name)) return tl_fail(error, TL_INVALID, "kind \"%s\" exists already", name);
  if (schema->kinds.count == TL_KINDS_MAX) return tl_fail(error, TL_LIMIT, "more than %d kinds", TL_KINDS_MAX);
  tl_kind kind = {.index = (uint16_t)schema->kinds.count, .schema = schema};
  memcpy(kind.name, name, strlen(name));
  lay_out(&kind);
  if (!tl_push(&schema->memory, &schema->kinds, kind)) return tl_fail_memory(error);
  add_to_fingerprint(schema, kind.name, sizeof kind.name);
  return TL_OK;
}

static tl_status check_type(const tl_kind *kind, const tl_field_options *options, tl_error *error) {
  tl_type type = options->type, of = options->of;
  if ((unsigned)type >= tl_field_type_count || (unsigned)of >= tl_field_type_count)
    return tl_fail(error, TL_INVALID, "unknown type");
  const tl_field_type *row = &tl_field_types[type];
  if ((unsigned)options->to > TL_TO_HOST) return tl_fail(error, TL_INVALID, "unknown audience");
  if (tl_is_collection(type) && !(tl_field_types[of].traits & TL_TYPE_ELEMENT))
    return tl_fail(error, TL_INVALID, "a %s cannot hold the type %s", row->name, tl_field_types[of].name);
  if (type == TL_POSITION && kind->position != TL_NO_FIELD)
    return tl_fail(error, TL_INVALID, "a kind has only one position");
  if (type == TL_ANIMATION && kind->animation_count == TL_ANIMATION_LAYERS_MAX)
    return tl_fail(error, TL_LIMIT, "a kind has at most %d animations", TL_ANIMATION_LAYERS_MAX);
  if (options->dimensions && (type != TL_POSITION || options->dimensions < 2 || options->dimensions > 3))
    return tl_fail(error, TL_INVALID, "dimensions is 2 or 3, and only for a position");
  if (options->team && kind->team != TL_NO_FIELD) return tl_fail(error, TL_INVALID, "a kind has only one team field");
  if (options->team && !(row->traits & TL_TYPE_TEAM))
    return tl_fail(error, TL_INVALID, "a team field is an int, an enum or a string");
  if (options->orients && !(row->type_class & (TL_CLASS_ANGLE | TL_CLASS_ROTATION)))
    return tl_fail(error, TL_INVALID, "a field that orients is an angle or a quat");
  if (options->orients && kind->orientation != TL_NO_FIELD)
    return tl_fail(error, TL_INVALID, "a kind has only one field that orients");
  return TL_OK;
}

static tl_status set_step(tl_field *field, tl_error *error) {
  const tl_field_type *row = &tl_field_types[field->scalar];
  double step = field->options.step;
  field->per_unit = 1;
  if (!tl_is_smooth(field->scalar)) return step == 0 ? TL_OK : tl_fail(error, TL_INVALID, "this type has no step");
  if (step == 0) step = row->step;
  if (!(step >= row->step_min && step <= row->step_max))
    return tl_fail(error, TL_INVALID, "step must be from %g to %g, got %g", row->step_min, row->step_max, step);
  field->per_unit = 1 / step;
  /* Dividing by a whole number gives back the very decimals that were written. */
  if (fabs(field->per_unit - round(field->per_unit)) < 1e-12 * field->per_unit)
    field->per_unit = round(field->per_unit);
  if (row->type_class == TL_CLASS_ANGLE) {
    field->circle = llround(360 / step);
    field->per_unit = (double)field->circle / 360;
  }
  return TL_OK;
}

static int64_t bound_in_steps(const tl_field *field, double bound) {
  double steps = floor(bound * field->per_unit + 0.5);
  return steps <= (double)field->low ? field->low : steps >= (double)field->high ? field->high : (int64_t)steps;
}

static tl_status set_bounds(tl_field *field, tl_error *error) {
  const tl_field_options *options = &field->options;
  const tl_field_type *row = &tl_field_types[field->scalar];
  size_t names = options->value_count;
  field->low = row->low;
  field->high = row->high;
  if (row->type_class == TL_CLASS_TEXT) field->high = field->blob_max;
  if (row->type_class == TL_CLASS_ENUM) field->high = (int64_t)names - 1;
  if (row->type_class == TL_CLASS_FLAGS && names && names < 64) {
    field->low = 0;
    field->high = (int64_t)(TL_BIT(names) - 1);
  }
  if (!options->has_min && !options->has_max) return TL_OK;

  if ((options->has_min && !(row->traits & TL_TYPE_MIN)) || (options->has_max && !(row->traits & TL_TYPE_MAX)))
    return tl_fail(error, TL_INVALID, "this type has no %s", options->has_min ? "min" : "max");
  double min = options->has_min ? options->min : -HUGE_VAL, max = options->has_max ? options->max : HUGE_VAL;
  if (!(min <= max)) return tl_fail(error, TL_INVALID, "min %g is not at most max %g", min, max);
  if (row->type_class == TL_CLASS_INTEGER && (min != floor(min) || max != floor(max)))
    return tl_fail(error, TL_INVALID, "min and max of an int are whole numbers");
  int64_t low = bound_in_steps(field, min);
  field->high = bound_in_steps(field, max);
  field->low = low;
  return TL_OK;
}

static tl_status check_values(const tl_field *field, tl_error *error) {
  const tl_field_options *options = &field->options;
  size_t most = tl_field_types[field->scalar].values_max;
  if (field->scalar_class == TL_CLASS_ENUM && !options->value_count)
    return tl_fail(error, TL_INVALID, "an enum needs its values");
  if (options->value_count > most) return tl_fail(error, TL_INVALID, "this type takes at most %zu values", most);
  for (size_t i = 0; i < options->value_count; i++) {
    TL_TRY(check_name(options->values ? options->values[i] : NULL, error));
    for (size_t j = 0; j < i; j++)
      if (!strcmp(options->values[i], options->values[j]))
        return tl_fail(error, TL_INVALID, "value \"%s\" is named twice", options->values[i]);
  }
  return TL_OK;
}

/* Replaces the caller's names with a copy. One block holds the pointers and then the names. */
static bool copy_values(tl_memory *memory, tl_field_options *options) {
  size_t count = options->value_count;
  const char **values = count ? tl_allocate(memory, count * (sizeof(char *) + TL_NAME_MAX + 1)) : NULL;
  for (size_t i = 0; values && i < count; i++)
    values[i] =
        memcpy((char *)(values + count) + i * (TL_NAME_MAX + 1), options->values[i], strlen(options->values[i]));
  options->values = values;
  return values || !count;
}

static tl_status describe_field(const tl_kind *kind, const char *name, tl_field *field, tl_error *error) {
  tl_field_options *options = &field->options;
  TL_TRY(check_name(name, error));
  for (size_t i = 0; i < TL_COUNT(reserved_names); i++)
    if (!strcmp(name, reserved_names[i])) return tl_fail(error, TL_INVALID, "the name is reserved");
  if (tl_kind_find(kind, name) != TL_NO_FIELD) return tl_fail(error, TL_INVALID, "the field exists already");
  if (kind->fields.count == TL_FIELDS_MAX)
    return tl_fail(error, TL_LIMIT, "a kind has at most %d fields", TL_FIELDS_MAX);
  if (!field->is_unknown) TL_TRY(check_type(kind, options, error));
  memcpy(field->name, name, strlen(name));
  field->type = options->type;
  field->scalar = tl_is_collection(options->type) ? options->of : options->type;
  const tl_field_type *row = &tl_field_types[field->scalar];
  TL_ASSERT(row->width >= 1 && row->width <= TL_WIDTH_MAX);
  TL_ASSERT((row->width == 4) == (row->type_class == TL_CLASS_ROTATION));
  TL_ASSERT(row->width == 1 || row->type_class & TL_SMOOTH_CLASSES);
  field->type_class = tl_field_types[field->type].type_class;
  field->scalar_class = row->type_class;
  field->code_order = row->code_order;
  field->width = options->dimensions ? (uint8_t)options->dimensions : row->width;
  TL_TRY(check_values(field, error));
  if (field->type == TL_ANIMATION)
    options->values = animation_states, options->value_count = TL_COUNT(animation_states);
  TL_TRY(set_step(field, error));
  return set_bounds(field, error);
}

tl_status tl_schema_add_received_field(tl_schema *schema, const char *kind_name, const char *name,
                                       const tl_field_options *options, bool is_unknown, tl_error *error) {
  tl_kind *kind = (tl_kind *)tl_schema_find(schema, kind_name);
  if (!kind) return tl_fail(error, TL_INVALID, "unknown kind \"%s\"", kind_name ? kind_name : "");
  tl_field field = {.blob_max = schema->blob_max, .is_unknown = is_unknown};
  TL_TRY(tl_options_read(&field.options, sizeof field.options, options, error));
  tl_status status = describe_field(kind, name, &field, error);
  if (status != TL_OK) return tl_error_prefix(error, "%s.%s: ", kind->name, name ? name : ""), status;
  if (!tl_reserve(&schema->memory, &kind->fields, kind->fields.count + 1) ||
      !copy_values(&schema->memory, &field.options))
    return tl_fail_memory(error);
  uint32_t at = kind->fields.count++;
  for (; at && layout_rank(&kind->fields.items[at - 1]) > layout_rank(&field); at--)
    kind->fields.items[at] = kind->fields.items[at - 1];
  kind->fields.items[at] = field;
  schema->has_refs |= field.scalar_class == TL_CLASS_REF;
  fingerprint_field(schema, kind, &field);
  lay_out(kind);
  if (field.type == TL_ANIMATION) count_layers(schema);
  return TL_OK;
}

tl_status tl_schema_add_field(tl_schema *schema, const char *kind, const char *name, const tl_field_options *options,
                              tl_error *error) {
  return tl_schema_add_received_field(schema, kind, name, options, false, error);
}

tl_status tl_schema_check(const tl_schema *schema, tl_error *error) {
  if (!schema || !schema->kinds.count) return tl_fail(error, TL_INVALID, "the schema has no kinds");
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    const tl_kind *kind = &schema->kinds.items[k];
    if (kind->audiences & TL_AS_TEAM && kind->team == TL_NO_FIELD)
      return tl_fail(error, TL_INVALID, "%s: a field goes to the team, but none has team = true", kind->name);
  }
  return TL_OK;
}
