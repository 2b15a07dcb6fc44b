#include "schema/clips.h"

#define STOCK(name, ...) \
  { name, .blend = TL_DEFAULT_BLEND, .fps = TL_DEFAULT_FPS, __VA_ARGS__ }

/* In the order of `animation_states` in schema.c. */
static const tl_clip stock[] = {STOCK("idle", .loop = true),
                                STOCK("walk", .loop = true),
                                STOCK("run", .loop = true),
                                STOCK("attack", .length = 0.6),
                                STOCK("cast", .length = 1),
                                STOCK("hit", .length = 0.3),
                                STOCK("death", .length = 1.5, .hold = true, .priority = 10),
                                STOCK("jump", .length = 0.8),
                                STOCK("crouch", .loop = true),
                                STOCK("use", .length = 1),
                                STOCK("fall", .loop = true),
                                STOCK("swim", .loop = true)};

bool tl_clip_library_init(tl_memory *memory, tl_clip_library *library, const tl_schema *schema) {
  if (!schema->animation_count) return true;
  return (library->layers = tl_allocate(memory, schema->animation_count * sizeof *library->layers));
}

tl_clip_set *tl_clip_library_add_set(tl_memory *memory, tl_clip_library *library) {
  tl_clip_set *set = library->set_count < TL_CLIP_SETS_MAX ? tl_allocate(memory, sizeof *set) : NULL;
  if (set) library->sets[library->set_count++] = set;
  return set;
}

void tl_clip_set_put(tl_clip_set *set, uint8_t state, const tl_clip *clip) {
  set->clips[state] = *clip;
  set->names[state] = set->clips[state].name;
}

void tl_clip_library_destroy(tl_clip_library *library) {
  while (library->set_count) tl_release(library->sets[--library->set_count]);
  tl_release(library->layers);
  tl_mappings_destroy(library->mappings, library->mapping_count);
}

static const tl_clip_set *set_for(const tl_clip_library *library, const tl_kind *kind, unsigned layer) {
  unsigned number = library->layers ? library->layers[kind->first_animation + layer].set : 0;
  return number ? library->sets[number - 1] : NULL;
}

const tl_clip *tl_find_clip(const tl_clip_library *library, const tl_kind *kind, unsigned layer, uint8_t state) {
  TL_ASSERT(layer < kind->animation_count);
  const tl_clip_set *set = set_for(library, kind, layer);
  if (set) return set->names[state] ? &set->clips[state] : NULL;
  return state < TL_COUNT(stock) ? &stock[state] : NULL;
}

const tl_clip *tl_clip_of(const tl_clip_library *library, const tl_kind *kind, unsigned layer, uint8_t state) {
  const tl_clip *clip = tl_find_clip(library, kind, layer, state);
  return clip ? clip : &stock[0];
}

int tl_state_named(const tl_clip_library *library, const tl_kind *kind, unsigned layer, const char *name) {
  for (int state = 0; state < TL_STATES_MAX; state++) {
    const tl_clip *clip = tl_find_clip(library, kind, layer, (uint8_t)state);
    if (clip && !strcmp(clip->name, name)) return state;
  }
  return -1;
}

bool tl_layer_is_renumbered(const tl_layer_states *states) {
  for (unsigned id = 0; id < TL_STATES_MAX; id++)
    if (states->to_number[id]) return true;
  return false;
}

void tl_clip_library_name_fields(const tl_clip_library *library, tl_schema *schema) {
  for (tl_kind *kind = schema->kinds.items; kind < schema->kinds.items + schema->kinds.count; kind++)
    for (unsigned layer = 0; layer < kind->animation_count; layer++) {
      const tl_clip_set *set = set_for(library, kind, layer);
      tl_field *field = &kind->fields.items[kind->animation_fields[layer]];
      field->states = set ? set->names : NULL;
      field->to_id = library->layers[kind->first_animation + layer].to_id;
      field->to_number = library->layers[kind->first_animation + layer].to_number;
    }
}

uint32_t tl_clip_format_id(const tl_clip *clip, bool is_quantized) {
  static const char *const names[2][11] = {
      {"idle", "walk", "run", "attack", "cast", "hit", "death", "jump", "crouch", "use"},
      {"idle", "walk", "run", "jump", "fall", "swim", "attack", "cast"}};
  if (clip->format_ids[is_quantized]) return clip->format_ids[is_quantized] - 1;
  for (uint32_t id = 0; names[is_quantized][id]; id++)
    if (!strcmp(names[is_quantized][id], clip->name)) return id;
  return 0;
}
