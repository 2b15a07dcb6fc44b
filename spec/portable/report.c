#include <inttypes.h>
#include <stdio.h>

#include "portable.h"

static const char *const NAMES[PARTS] = {"world",    "downstream", "upstream",   "states",
                                         "playback", "animation",  "prediction", "formats"};

tl_error failure;
static uint64_t generator, digests[PARTS], counts[PARTS];
static char text[sizeof failure.message + 16];

void check(tl_status status) {
  if (status != TL_OK && !*text) snprintf(text, sizeof text, "failed: %s\n", failure.message);
}

uint64_t draw(void) { return tl_mix(generator += 0x9E3779B97F4A7C15U); }
double draw_between(double low, double high) { return low + (high - low) * (double)(draw() >> 11) * 0x1p-53; }
bool chance(double share) { return draw_between(0, 1) < share; }

void note(part into, uint64_t value) { digests[into] = tl_mix(digests[into] + ++counts[into]) ^ value; }

void note_number(part into, double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  note(into, bits);
}

void note_bytes(part into, const void *bytes, size_t size) {
  note(into, size);
  for (size_t i = 0; i < size; i++) note(into, ((const uint8_t *)bytes)[i]);
}

static void note_text(part into, const char *name) { note_bytes(into, name, name ? strlen(name) : 0); }

static void note_value(part into, const tl_value *value) {
  note(into, value->type);
  switch (value->type) {
    case TL_VALUE_NIL: break;
    case TL_VALUE_BOOL:
    case TL_VALUE_INT: note(into, (uint64_t)value->integer); break;
    case TL_VALUE_NUMBER: note_number(into, value->as.number); break;
    case TL_VALUE_BYTES: note_bytes(into, value->as.bytes, value->count); break;
    case TL_VALUE_VECTOR:
      for (uint32_t i = 0; i < value->count; i++) note_number(into, value->as.vector[i]);
      break;
    case TL_VALUE_LIST:
    case TL_VALUE_MAP:
      for (uint32_t i = 0; i < value->count * (value->type == TL_VALUE_MAP ? 2 : 1); i++)
        note_value(into, &value->as.items[i]);
  }
}

static void note_animation(const tl_animation *animation) {
  note_text(ANIMATION, animation->state);
  note_text(ANIMATION, animation->previous);
  note_number(ANIMATION, animation->time);
  note_number(ANIMATION, animation->blend);
  note_number(ANIMATION, animation->rate);
  note(ANIMATION, animation->frame);
}

void note_state(part into, const tl_state *state) {
  if (!state) return;
  note(into, state->id), note(into, state->parent), note(into, state->owner);
  for (uint32_t i = 0; i < state->field_count; i++) note_value(into, &state->fields[i].value);
  for (uint32_t i = 0; i < state->dimensions; i++)
    note_number(into, state->world_position[i]), note_number(into, state->velocity[i]);
  if (state->animation) note_animation(state->animation);
}

#ifdef __wasm__
__attribute__((export_name("report")))
#endif
const char *
report(uint32_t seed) {
  generator = seed;
  play_game();
  run_formats();
  if (*text) return text;
  for (size_t i = 0, size = 0; i < PARTS; i++)
    size += (size_t)snprintf(text + size, sizeof text - size, "%s %" PRIu64 " %016" PRIx64 "\n", NAMES[i], counts[i],
                             digests[i]);
  return text;
}
