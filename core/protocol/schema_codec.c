#include "protocol/schema_codec.h"

#include "base/error.h"
#include "protocol/options.h"

enum { NAME_BYTES_MAX = TL_NAME_MAX + 1, FIELD_BYTES_MAX = NAME_BYTES_MAX + 40 };
enum { FIELD_ORIENTS = 1 }; /* the tag of a field's option */
enum { CLIP_BYTES_MAX = TL_NAME_MAX + 40, SET_NUMBER_BITS = 6 };
enum { RENUMBERED = 63, LAYER_BYTES_MAX = 2 + TL_STATES_MAX * 9 / 8 }; /* RENUMBERED is no set's number */

#define CLIP_NUMBER_MAX 1e15

/* Room for the names of one enum or set of flags, while it is read. */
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

/* A reader needs room for NAME_BYTES_MAX. A writer does not change the name. */
TL_ONE_WAY static void code_name(tl_coder c, char *name) {
  size_t length = (size_t)tl_code_bits(c, c.reads ? 0 : strlen(name), 6);
  tl_code_bytes(c, name, length);
  if (c.reads) name[length] = 0;
}

TL_ONE_WAY static bool code_optional(tl_coder c, bool is_present, double *value) {
  if ((is_present = tl_code_flag(c, is_present))) tl_code_bytes(c, value, sizeof *value);
  return is_present;
}

/* A later release may also let a collection hold a type that it cannot hold today. */
static bool is_known(uint64_t type, uint64_t of) {
  return type < tl_field_type_count && of < tl_field_type_count &&
         (!tl_is_collection((tl_type)type) || tl_field_types[of].traits & TL_TYPE_ELEMENT);
}

/* Keeps only what says how the field is coded. Bounds stay on a number, since they decide what is sent in its place. */
static void use_stand_in(tl_field_options *options, tl_type stand_in) {
  const tl_field_type *row = &tl_field_types[stand_in];
  options->type = stand_in;
  options->of = 0;
  options->dimensions = 0;
  options->team = options->orients = false;
  if (!(row->traits & TL_TYPE_MIN)) options->has_min = options->has_max = false;
  if (!tl_is_smooth(stand_in)) options->step = 0;
  if (!row->values_max) options->value_count = 0;
}

/* A reader's `options->values` point to room for the names. Returns whether the reader does not know the type. */
TL_ONE_WAY static bool code_field(tl_coder c, char *name, tl_field_options *options) {
  const tl_field_type *row = &tl_field_types[options->type];
  code_name(c, name);
  uint64_t type = tl_code_number(c, options->type, 3, UINT64_MAX), of = tl_code_number(c, options->of, 0, UINT64_MAX);
  uint64_t class_number = tl_code_number(c, tl_lowest_bit(row->type_class), 3, UINT64_MAX);
  tl_type stand_in = tl_stand_in_type(class_number, tl_code_number(c, row->width, 1, UINT64_MAX));
  TL_ASSERT(c.reads || tl_is_bulk(options->type) ||
            (tl_field_types[stand_in].type_class == row->type_class &&
             tl_field_types[stand_in].code_order == row->code_order));
  /* A client is in no audience that it does not know, so it is never sent such a field. */
  uint64_t to = tl_code_number(c, options->to, 0, UINT64_MAX);
  options->to = to < TL_TO_HOST ? (tl_audience)to : TL_TO_HOST;
  options->dimensions = tl_code_flag(c, options->dimensions == 2) ? 2 : 0;
  options->team = tl_code_flag(c, options->team);
  options->has_min = code_optional(c, options->has_min, &options->min);
  options->has_max = code_optional(c, options->has_max, &options->max);
  code_optional(c, options->step != 0, &options->step);
  options->value_count = (size_t)tl_code_number(c, options->value_count, 0, TL_ENUM_MAX);
  for (size_t i = 0; i < options->value_count; i++) code_name(c, (char *)options->values[i]);
  options->orients = tl_code_flag_options(c, (uint64_t)options->orients << FIELD_ORIENTS) >> FIELD_ORIENTS & 1;
  if (!is_known(type, of)) return use_stand_in(options, stand_in), true;
  options->type = (tl_type)type;
  options->of = (tl_type)of;
  return false;
}

void tl_schema_write(const tl_schema *schema, tl_writer *writer) {
  tl_put_number(writer, schema->kinds.count, 2);
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    tl_kind *kind = &schema->kinds.items[k];
    code_name(TL_WRITING(writer), kind->name);
    tl_put_number(writer, kind->fields.count, 2);
    for (uint32_t f = 0; f < kind->fields.count; f++) {
      tl_field_options options = kind->fields.items[f].options;
      if (options.type == TL_ANIMATION) options.value_count = 0;
      code_field(TL_WRITING(writer), kind->fields.items[f].name, &options);
    }
    tl_code_options(TL_WRITING(writer));
  }
}

static tl_status take_kinds(tl_reader *reader, tl_schema *schema, value_names *names, tl_error *error) {
  for (size_t i = 0; i < TL_ENUM_MAX; i++) names->pointers[i] = names->text[i];
  for (uint64_t kinds = tl_take_bounded(reader, 2, TL_KINDS_MAX); kinds; kinds--) {
    char kind[NAME_BYTES_MAX], name[NAME_BYTES_MAX];
    code_name(TL_READING(reader), kind);
    TL_TRY(tl_schema_add_kind(schema, kind, error));
    for (uint64_t fields = tl_take_bounded(reader, 2, TL_FIELDS_MAX); fields; fields--) {
      tl_field_options options = {.size = sizeof options, .values = names->pointers};
      bool is_unknown = code_field(TL_READING(reader), name, &options);
      TL_TRY(tl_schema_add_received_field(schema, kind, name, &options, is_unknown, error));
    }
    tl_code_options(TL_READING(reader));
  }
  return reader->failed || !schema->kinds.count ? tl_fail(error, TL_INVALID, "the schema is cut short") : TL_OK;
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

size_t tl_clip_library_bytes_max(const tl_clip_library *library, const tl_schema *schema) {
  return 1 + TL_KINDS_MAX + (size_t)schema->animation_count * LAYER_BYTES_MAX +
         (size_t)library->set_count * TL_STATES_MAX * CLIP_BYTES_MAX;
}

TL_ONE_WAY static double code_clip_number(tl_coder c, double value, double usual) {
  if (!code_optional(c, value != usual, &value)) return usual;
  tl_code_require(c, value >= 0 && value <= CLIP_NUMBER_MAX);
  return value;
}

TL_ONE_WAY static tl_clip code_clip(tl_coder c, tl_clip clip) {
  code_name(c, clip.name);
  clip.loop = tl_code_flag(c, clip.loop);
  clip.length = code_clip_number(c, clip.length, 0);
  clip.speed = code_clip_number(c, clip.speed, 0);
  clip.blend = code_clip_number(c, clip.blend, TL_DEFAULT_BLEND);
  clip.fps = code_clip_number(c, clip.fps, TL_DEFAULT_FPS);
  return clip;
}

TL_ONE_WAY static void code_layer(tl_coder c, const tl_clip_library *library, tl_layer_states *states) {
  uint64_t set =
      tl_code_bits(c, !c.reads && tl_layer_is_renumbered(states) ? RENUMBERED : states->set, SET_NUMBER_BITS);
  if (set == RENUMBERED) {
    set = tl_code_bits(c, states->set, SET_NUMBER_BITS);
    for (unsigned id = 0; id < TL_STATES_MAX; id++) {
      if (!tl_code_flag(c, states->to_number[id])) continue;
      uint64_t number = tl_code_bits(c, id ^ states->to_number[id], 8);
      if (c.reads) states->to_number[id] = states->to_id[number] = (uint8_t)(id ^ number);
    }
  }
  tl_code_require(c, set <= library->set_count);
  if (c.reads) states->set = (uint8_t)set;
}

TL_ONE_WAY void tl_code_clip_library(tl_coder c, tl_memory *memory, tl_clip_library *library, const tl_schema *schema) {
  if (c.reads && !tl_clip_library_init(memory, library, schema)) return tl_code_require(c, false);
  uint64_t count = tl_code_bits(c, library->set_count, SET_NUMBER_BITS);
  for (uint32_t s = 0; s < count && !(c.reads && c.reader->failed); s++) {
    tl_clip_set *set = c.reads ? tl_clip_library_add_set(memory, library) : library->sets[s];
    tl_code_require(c, set);
    for (unsigned state = 0; set && state < TL_STATES_MAX; state++) {
      if (!tl_code_flag(c, set->names[state])) continue;
      tl_clip clip = code_clip(c, c.reads ? (tl_clip){0} : set->clips[state]);
      if (c.reads) tl_clip_set_put(set, (uint8_t)state, &clip);
    }
  }
  for (const tl_kind *kind = schema->kinds.items; kind < schema->kinds.items + schema->kinds.count; kind++) {
    if (!kind->animation_count) tl_code_bits(c, 0, SET_NUMBER_BITS);
    for (unsigned layer = 0; layer < kind->animation_count; layer++)
      code_layer(c, library, &library->layers[kind->first_animation + layer]);
  }
}
