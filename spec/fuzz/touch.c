#include <string.h>

#include "fuzz.h"

static volatile size_t transport_kind;

void touch_bytes(const void *bytes, size_t size) {
  if (size) transport_kind += ((const uint8_t *)bytes)[size - 1] + (size_t)!memchr(bytes, 0xF5, size);
}

void touch_text(const char *text) { transport_kind += text ? strlen(text) : 0; }

static void touch_value(const tl_value *value) {
  CHECK(value->type <= TL_VALUE_MAP && (value->type != TL_VALUE_VECTOR || value->count <= 4));
  if (value->type == TL_VALUE_BYTES) touch_bytes(value->as.bytes, value->count);
  size_t items = value->type == TL_VALUE_LIST ? value->count : value->type == TL_VALUE_MAP ? 2 * value->count : 0;
  for (size_t i = 0; i < items; i++) touch_value(&value->as.items[i]);
}

void touch_state(const tl_state *state) {
  if (!state) return;
  touch_text(state->kind);
  for (uint32_t i = 0; i < state->field_count; i++)
    touch_text(state->fields[i].name), touch_value(&state->fields[i].value);
  for (const tl_animation *animation = state->animations; animation; animation = animation->next)
    touch_text(animation->field), touch_text(animation->state), touch_text(animation->previous);
}
