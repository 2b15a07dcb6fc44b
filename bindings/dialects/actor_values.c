/* Fields' values as JSON: a vector is an object of x, y, z and w, and a ref is an actor's id. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "dialects/actor.h"

enum { ID_TEXT = 24 };

static const char *const axes[TL_WIDTH_MAX] = {"x", "y", "z", "w"};

tl_id tl_actor_id(const json_t *string) {
  tl_id id = json_is_string(string) ? strtoull(json_string_value(string), NULL, 10) : 0;
  char text[ID_TEXT];
  snprintf(text, sizeof text, "%" PRIu64, id);
  return tl_actor_is_text(string, text) ? id : 0;
}

void tl_actor_put_id(tl_actor_writer *writer, const char *before, tl_id id) {
  char text[ID_TEXT];
  snprintf(text, sizeof text, "\"%" PRIu64 "\"", id);
  tl_actor_put(writer, before);
  tl_actor_put(writer, text);
}

void tl_actor_put_value(tl_actor_writer *writer, const char *before, const tl_field *field, const tl_value *value) {
  tl_actor_put(writer, before);
  switch (value->type) {
    case TL_VALUE_NIL: return tl_actor_put(writer, "null");
    case TL_VALUE_BOOL: return tl_actor_put(writer, value->integer ? "true" : "false");
    case TL_VALUE_NUMBER: return tl_actor_put_number(writer, "", value->as.number);
    case TL_VALUE_BYTES: return tl_actor_put_text(writer, "", value->as.bytes, value->count);
    case TL_VALUE_INT:
      return field->scalar_class == TL_CLASS_REF ? tl_actor_put_id(writer, "", (tl_id)value->integer)
                                                 : tl_actor_put_integer(writer, "", value->integer);
    case TL_VALUE_VECTOR:
      for (uint32_t i = 0; i < value->count && i < TL_WIDTH_MAX; i++) {
        tl_actor_put_text(writer, i ? "," : "{", axes[i], 1);
        tl_actor_put_number(writer, ":", value->as.vector[i]);
      }
      return tl_actor_put(writer, "}");
    case TL_VALUE_LIST:
      tl_actor_put(writer, "[");
      for (uint32_t i = 0; i < value->count; i++) tl_actor_put_value(writer, i ? "," : "", field, &value->as.items[i]);
      return tl_actor_put(writer, "]");
    case TL_VALUE_MAP:
      tl_actor_put(writer, "{");
      for (size_t i = 0; i < value->count; i++) {
        const tl_value *key = &value->as.items[2 * i];
        tl_actor_put_text(writer, i ? "," : "", key->as.bytes, key->count);
        tl_actor_put_value(writer, ":", field, key + 1);
      }
      return tl_actor_put(writer, "}");
  }
}

static tl_value vector_of(const json_t *object, unsigned most) {
  tl_value value = {.type = TL_VALUE_VECTOR};
  for (; value.count < most && json_is_number(json_object_get(object, axes[value.count])); value.count++)
    value.as.vector[value.count] = json_number_value(json_object_get(object, axes[value.count]));
  return value;
}

tl_value tl_actor_vector(const json_t *object) { return vector_of(object, 2); }

size_t tl_actor_room_for(json_t *json) {
  size_t count = json_array_size(json) + 2 * json_object_size(json);
  const char *key;
  json_t *item;
  for (size_t i = 0; i < json_array_size(json); i++) count += tl_actor_room_for(json_array_get(json, i));
  json_object_foreach(json, key, item) count += tl_actor_room_for(item);
  return count;
}

/* A value of the wrong type is passed on as it is, for the field's own check to refuse. */
static tl_value convert(const tl_field *field, json_t *json, bool is_element, tl_value **room) {
  if (json_is_null(json)) return (tl_value){.type = TL_VALUE_NIL};
  if (json_is_boolean(json)) return tl_bool(json_is_true(json));
  if (json_is_integer(json)) return tl_int(json_integer_value(json));
  if (json_is_real(json)) return tl_number(json_real_value(json));
  if (field->scalar_class == TL_CLASS_REF && tl_actor_id(json)) return tl_int((int64_t)tl_actor_id(json));
  if (json_is_string(json))
    return (tl_value){TL_VALUE_BYTES, (uint32_t)json_string_length(json), .as.bytes = json_string_value(json)};
  if (json_is_object(json) && is_element && field->width > 1) return vector_of(json, field->width);
  tl_value *items = *room, *next = items;
  size_t length = json_array_size(json), pairs = json_object_size(json);
  const char *key;
  json_t *item;
  *room += length + 2 * pairs;
  for (size_t i = 0; i < length; i++) *next++ = convert(field, json_array_get(json, i), true, room);
  json_object_foreach(json, key, item) {
    *next++ = tl_string(key);
    *next++ = convert(field, item, true, room);
  }
  return (tl_value){json_is_array(json) ? TL_VALUE_LIST : TL_VALUE_MAP, (uint32_t)(length + pairs), .as.items = items};
}

tl_value tl_actor_value(const tl_field *field, json_t *json, tl_value **room) {
  return convert(field, json, !tl_is_collection(field->type), room);
}
