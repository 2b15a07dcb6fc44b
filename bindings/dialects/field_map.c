#include "dialects/field_map.h"

#include <stdio.h>
#include <stdlib.h>

static const char *const mapped_names[] = {"kind", "input", "event"};

static tl_status find_shape(const tl_format_field *format, tl_field_map_entry *entry, tl_error *error) {
  char list[1024] = "";
  for (const tl_format_field *known = format; known->name; known++) {
    if (!(known->uses >> entry->of & 1)) continue;
    bool is_prefix = known->name[strlen(known->name) - 1] == '.';
    const char *rest = tl_after_prefix(known->name, entry->name);
    entry->shape = known->shape;
    if (rest && is_prefix == (*rest != 0)) return TL_OK;
    tl_text_append(list, sizeof list, "%s%s%s", *list ? ", " : "", known->name, is_prefix ? "NAME" : "");
  }
  if (!*list) return tl_fail(error, TL_INVALID, "the format has no %ss", mapped_names[entry->of]);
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

static tl_status add_entry(tl_field_map *map, const tl_host *host, const tl_format_field *format,
                           const tl_mapped_field *given, tl_error *error) {
  static const char *const shapes[] = {"a number", "a vector", "text", "an animation"};
  const tl_host_options *settings = tl_host_settings(host);
  const tl_schema *schemas[] = {tl_host_world(host)->schema, settings->inputs, settings->events};
  const tl_kind *kind = schemas[given->of] ? tl_schema_find(schemas[given->of], given->name) : NULL;
  if (!kind) return tl_fail(error, TL_INVALID, "the game has no such %s", mapped_names[given->of]);
  int field = tl_kind_find(kind, given->field);
  tl_field_map_entry entry = {.of = given->of, .kind = kind, .field = (unsigned)field};
  if (snprintf(entry.name, sizeof entry.name, "%s", given->format_field) >= (int)sizeof entry.name)
    return tl_fail(error, TL_INVALID, "the name is over %zu bytes", sizeof entry.name - 1);
  TL_TRY(find_shape(format, &entry, error));
  if (field == TL_NO_FIELD)
    return tl_fail(error, TL_INVALID, "the %s has no field \"%.100s\"", mapped_names[given->of], given->field);
  tl_type type = kind->fields.items[field].type;
  if (!fits(entry.shape, &tl_field_types[type]))
    return tl_fail(error, TL_INVALID, "it takes %s, and \"%s\" is of type %s", shapes[entry.shape], given->field,
                   tl_field_types[type].name);
  if (entry.shape == TL_SHAPE_ANIMATION && given->of == TL_MAPPED_KIND && field != kind->animation)
    return tl_fail(error, TL_INVALID, "it takes the main animation layer, which is \"%s\"",
                   tl_layer_field(kind, 0)->name);
  entry.is_measured = type == TL_POSITION && given->of == TL_MAPPED_KIND && !strcmp(entry.name, "velocity");
  unsigned siblings = 0;
  for (uint32_t i = 0; i < map->count; i++) {
    if (map->items[i].kind != kind) continue;
    if (!strcmp(map->items[i].name, entry.name)) return tl_fail(error, TL_INVALID, "given twice");
    siblings++;
  }
  if (siblings == TL_FIELDS_MAX) return tl_fail(error, TL_LIMIT, "at most %d fields are mapped", TL_FIELDS_MAX);
  return tl_push(tl_host_memory(host), map, entry) ? TL_OK : tl_fail_memory(error);
}

static int compare_entries(const void *first, const void *second) {
  const tl_field_map_entry *a = first, *b = second;
  if (a->of != b->of) return (int)a->of - (int)b->of;
  return a->kind != b->kind ? a->kind->index - b->kind->index : strcmp(a->name, b->name);
}

tl_status tl_field_map_init(tl_field_map *map, const tl_host *host, const char *format_name,
                            const tl_format_field *format, const tl_dialect_options *options, tl_error *error) {
  for (const tl_mapped_field *field = options->fields; field != options->fields + options->field_count; field++) {
    if ((unsigned)field->of > TL_MAPPED_EVENT || !field->name || !field->format_field || !field->field)
      return tl_fail(error, TL_INVALID, "a mapped field needs all of its members");
    tl_status status = add_entry(map, host, format, field, error);
    if (status == TL_OK) continue;
    tl_error_prefix(error, "dialect %s, %s %.100s, \"%.100s\": ", format_name, mapped_names[field->of], field->name,
                    field->format_field);
    return status;
  }
  qsort(map->items, map->count, sizeof *map->items, compare_entries);
  return TL_OK;
}

const tl_field_map_entry *tl_field_map_entries(const tl_field_map *map, const tl_kind *kind, size_t *count) {
  const tl_field_map_entry *first = map->items, *end = first + map->count;
  while (first != end && first->kind != kind) first++;
  for (*count = 0; first + *count != end && first[*count].kind == kind;) ++*count;
  TL_ASSERT(*count <= TL_FIELDS_MAX);
  return first;
}
