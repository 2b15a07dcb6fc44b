/* Checks the game's mapping between its fields and a format's. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "dialects/dialect.h"

/* The component client's. A UDP socket with Linux's default buffer holds about as many small datagrams. */
enum { QUEUE = 256, QUEUE_MIN = 8 };

static const char *const mapped_names[] = {"kind", "input", "event"};

const tl_dialect_kind *tl_dialect_of(const tl_dialect_options *options) {
  static const tl_dialect_kind *const kinds[] = {&tl_component_dialect, &tl_actor_dialect, &tl_quantized_dialect,
                                                 &tl_animation_dialect};
  return options && options->size > offsetof(tl_dialect_options, dialect) && (size_t)options->dialect < TL_COUNT(kinds)
             ? kinds[options->dialect]
             : NULL;
}

static bool stands_for(const tl_format_field *known, const char *name) {
  size_t length = strlen(known->name);
  return known->name[length - 1] == '.' ? !strncmp(known->name, name, length) && name[length]
                                        : !strcmp(known->name, name);
}

static tl_status find_format_field(const tl_dialect_kind *dialect, const tl_mapped_field *given, tl_field_shape *shape,
                                   tl_error *error) {
  char list[1024] = "";
  for (const tl_format_field *known = dialect->fields; known->name; known++) {
    if (!(known->uses >> given->of & 1)) continue;
    if (stands_for(known, given->format_field)) return *shape = known->shape, TL_OK;
    size_t used = strlen(list);
    snprintf(list + used, sizeof list - used, "%s%s%s", used ? ", " : "", known->name,
             known->name[strlen(known->name) - 1] == '.' ? "NAME" : "");
  }
  if (!*list) return tl_fail(error, TL_INVALID, "the format has no %ss", mapped_names[given->of]);
  return tl_fail(error, TL_INVALID, "the format has no such field; there are %s", list);
}

static bool fits(tl_field_shape shape, const tl_field_type *type) {
  switch (shape) {
    case TL_SHAPE_NUMBER: return type->width == 1 && !(type->type_class & (TL_BULK_CLASSES | TL_CLASS_ANIMATION));
    case TL_SHAPE_VECTOR: return type->width > 1 && type->type_class == TL_CLASS_REAL;
    case TL_SHAPE_TEXT: return type->type_class & (TL_CLASS_TEXT | TL_CLASS_ENUM);
    case TL_SHAPE_ANIMATION: return type->type_class == TL_CLASS_ANIMATION;
    default: return true;
  }
}

static tl_status add_entry(tl_field_map *map, const tl_mapped_field *given, tl_error *error) {
  static const char *const shapes[] = {"a number", "a vector", "text", "an animation"};
  const tl_host *host = map->host;
  const tl_schema *schemas[] = {tl_host_world(host)->schema, tl_host_settings(host)->inputs,
                                tl_host_settings(host)->events};
  tl_field_map_entry entry = {.of = given->of,
                              .kind = schemas[given->of] ? tl_schema_find(schemas[given->of], given->name) : NULL};
  if (!entry.kind) return tl_fail(error, TL_INVALID, "the game has no such %s", mapped_names[given->of]);
  if (snprintf(entry.name, sizeof entry.name, "%s", given->format_field) >= (int)sizeof entry.name)
    return tl_fail(error, TL_INVALID, "the name is over %zu bytes", sizeof entry.name - 1);
  TL_TRY(find_format_field(map->dialect, given, &entry.shape, error));
  int field = tl_kind_find(entry.kind, given->field);
  if (field == TL_NO_FIELD)
    return tl_fail(error, TL_INVALID, "the %s has no field \"%.100s\"", mapped_names[given->of], given->field);
  entry.field = (unsigned)field;
  tl_type type = entry.kind->fields.items[field].type;
  if (!fits(entry.shape, &tl_field_types[type]))
    return tl_fail(error, TL_INVALID, "it takes %s, and \"%s\" is of type %s", shapes[entry.shape], given->field,
                   tl_field_types[type].name);
  entry.is_measured = type == TL_POSITION && given->of == TL_MAPPED_KIND && !strcmp(entry.name, "velocity");
  unsigned siblings = 0;
  for (const tl_field_map_entry *other = map->entries.items; other != map->entries.items + map->entries.count;
       other++) {
    if (other->kind == entry.kind && !strcmp(other->name, entry.name)) return tl_fail(error, TL_INVALID, "given twice");
    siblings += other->kind == entry.kind;
  }
  if (siblings == TL_FIELDS_MAX) return tl_fail(error, TL_LIMIT, "at most %d fields are mapped", TL_FIELDS_MAX);
  return tl_push(tl_host_memory(map->host), &map->entries, entry) ? TL_OK : tl_fail_memory(error);
}

static int compare_entries(const void *first, const void *second) {
  const tl_field_map_entry *a = first, *b = second;
  if (a->of != b->of) return (int)a->of - (int)b->of;
  return a->kind != b->kind ? a->kind->index - b->kind->index : strcmp(a->name, b->name);
}

static tl_status read_options(tl_dialect_options *options, const tl_dialect_options *given, tl_error *error) {
  TL_TRY(tl_options_read(options, sizeof *options, given, error));
  if (options->queue && options->dialect == TL_DIALECT_ACTOR)
    return tl_fail(error, TL_INVALID, "the actor protocol's clients drop nothing, so it takes no queue");
  if (options->step == 0) options->step = 100;
  if (options->quadrant == 0) options->quadrant = 102400;
  if (!(options->step > 0 && options->quadrant >= options->step && options->quadrant / options->step <= INT16_MAX))
    return tl_fail(error, TL_INVALID, "a quadrant must hold from 1 to 32767 steps");
  if (!options->queue) options->queue = QUEUE;
  if (options->queue < QUEUE_MIN) return tl_fail(error, TL_INVALID, "queue must be at least %d", QUEUE_MIN);
  return options->field_count && options->fields ? TL_OK : tl_fail(error, TL_INVALID, "a dialect needs mapped fields");
}

tl_status tl_field_map_init(tl_field_map *map, tl_host *host, const tl_dialect_options *given, tl_error *error) {
  map->host = host;
  TL_TRY(read_options(&map->options, given, error));
  if (!(map->dialect = tl_dialect_of(given))) return tl_fail(error, TL_INVALID, "dialect is not known");
  map->update_max = map->dialect->message_max;
  for (const tl_mapped_field *field = given->fields; field != given->fields + given->field_count; field++) {
    if ((unsigned)field->of > TL_MAPPED_EVENT || !field->name || !field->format_field || !field->field)
      return tl_fail(error, TL_INVALID, "a mapped field needs all of its members");
    tl_status status = add_entry(map, field, error);
    if (status == TL_OK) continue;
    tl_error_prefix(error, "dialect %s, %s %.100s, \"%.100s\": ", map->dialect->name, mapped_names[field->of],
                    field->name, field->format_field);
    return status;
  }
  map->options.fields = NULL;
  qsort(map->entries.items, map->entries.count, sizeof(tl_field_map_entry), compare_entries);
  return TL_OK;
}

void tl_field_map_destroy(tl_field_map *map) {
  if (!map->host) return;
  tl_unpacked_destroy(&map->unpacked);
  void *blocks[] = {map->entries.items, map->state_buffer.items.items, map->scratch.items, map->event.items,
                    map->pieces.items};
  for (size_t i = 0; i < TL_COUNT(blocks); i++) tl_release(blocks[i]);
}

const tl_field_map_entry *tl_field_map_entries(const tl_field_map *map, const tl_kind *kind, size_t *count) {
  const tl_field_map_entry *first = map->entries.items, *end = first + map->entries.count;
  while (first != end && first->kind != kind) first++;
  for (*count = 0; first + *count != end && first[*count].kind == kind;) ++*count;
  return first;
}
