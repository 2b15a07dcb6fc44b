/* A repertoire on the wire. docs/animation.md has the layout. */
#include "schema/clips.h"

enum { CLIP_BYTES_MAX = TL_NAME_MAX + 40, SET_NUMBER_BITS = 6 };

#define NUMBER_MAX 1e15

size_t tl_clip_library_bytes_max(const tl_clip_library *clip_library) {
  return 1 + TL_KINDS_MAX + (size_t)clip_library->set_count * TL_STATES_MAX * CLIP_BYTES_MAX;
}

static void put_number(tl_writer *writer, double value, double usual) {
  tl_put(writer, value != usual, 1);
  if (value != usual) tl_put_double(writer, value);
}

static double take_number(tl_reader *reader, double usual) {
  double value = tl_take(reader, 1) ? tl_take_double(reader) : usual;
  reader->failed |= !(value >= 0 && value <= NUMBER_MAX);
  return value;
}

static void put_clip(tl_writer *writer, const tl_clip *clip) {
  tl_put(writer, strlen(clip->name), 6);
  tl_put_bytes(writer, clip->name, strlen(clip->name));
  tl_put(writer, clip->loop, 1);
  put_number(writer, clip->length, 0);
  put_number(writer, clip->speed, 0);
  put_number(writer, clip->blend, TL_DEFAULT_BLEND);
  put_number(writer, clip->fps, TL_DEFAULT_FPS);
}

static void take_clip(tl_reader *reader, tl_clip_set *set, uint8_t state) {
  tl_clip clip = {0};
  tl_take_bytes(reader, clip.name, (size_t)tl_take(reader, 6));
  clip.loop = tl_take(reader, 1);
  clip.length = take_number(reader, 0);
  clip.speed = take_number(reader, 0);
  clip.blend = take_number(reader, TL_DEFAULT_BLEND);
  clip.fps = take_number(reader, TL_DEFAULT_FPS);
  tl_clip_set_put(set, state, &clip);
}

void tl_clip_library_write(const tl_clip_library *clip_library, const tl_schema *schema, tl_writer *writer) {
  tl_put(writer, clip_library->set_count, SET_NUMBER_BITS);
  for (uint32_t s = 0; s < clip_library->set_count; s++) {
    const tl_clip_set *set = clip_library->sets[s];
    for (unsigned state = 0; state < TL_STATES_MAX; state++) {
      tl_put(writer, set->names[state] != NULL, 1);
      if (set->names[state]) put_clip(writer, &set->clips[state]);
    }
  }
  for (uint32_t k = 0; k < schema->kinds.count; k++) tl_put(writer, clip_library->set_of[k], SET_NUMBER_BITS);
}

void tl_clip_library_read(tl_memory *memory, tl_clip_library *clip_library, const tl_schema *schema,
                          tl_reader *reader) {
  for (uint64_t left = tl_take(reader, SET_NUMBER_BITS); left && !reader->failed; left--) {
    tl_clip_set *set = tl_clip_library_add_set(memory, clip_library);
    reader->failed |= !set;
    for (unsigned state = 0; set && state < TL_STATES_MAX; state++)
      if (tl_take(reader, 1)) take_clip(reader, set, (uint8_t)state);
  }
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    clip_library->set_of[k] = (uint8_t)tl_take(reader, SET_NUMBER_BITS);
    reader->failed |= clip_library->set_of[k] > clip_library->set_count;
  }
}
