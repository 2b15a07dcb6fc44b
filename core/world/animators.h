/* Where the world keeps each animation layer's cue and animator. Those of the main layer are in the entity and in an
 * array. The others are in the entity's row, so that only a kind with such layers pays for them. */
#pragma once

#include "schema/cue.h"
#include "world/world.h"

/* The layer's cue as a keyframe has it; 0 until the entity's first tick. */
static inline int64_t *tl_cue_place(const tl_entity *entity, const tl_field *field) {
  return field->layer ? &entity->lanes[field->cue_lane].number : (int64_t *)&entity->animated;
}

/* What a keyframe holds for an animation field. */
static inline int64_t tl_animation_lane(const tl_entity *entity, const tl_field *field) {
  int64_t cue = *tl_cue_place(entity, field);
  return cue ? cue : entity->lanes[field->lane].number;
}

static inline tl_animator *tl_animator_of(const tl_world *world, uint32_t index, unsigned layer) {
  if (!layer) return &world->animators.items[index];
  const tl_entity *entity = &world->entities.items[index];
  return (tl_animator *)(tl_motions(world, entity) + world->layouts[entity->kind].count) + (layer - 1);
}

static inline uint16_t tl_base_speed(const tl_animator *animator) {
  return (uint16_t)(TL_USUAL_SPEED + animator->base_haste);
}

/* Whether the game has set the layer, to whatever state. */
static inline bool tl_layer_is_written(const tl_world *world, uint32_t index, unsigned layer) {
  return layer ? tl_animator_of(world, index, layer)->is_written : tl_bit_test(world->animation_written.items, index);
}

static inline void tl_layer_set_written(tl_world *world, uint32_t index, unsigned layer, bool is_written) {
  if (layer)
    tl_animator_of(world, index, layer)->is_written = is_written;
  else if (is_written)
    tl_bit_set(world->animation_written.items, index);
  else
    tl_bit_clear(world->animation_written.items, index);
}

/* `fields` is a mask of animation fields. */
static inline void tl_layers_note_written(tl_world *world, uint32_t index, const tl_kind *kind, uint64_t fields) {
  TL_EACH_BIT (f, fields) tl_layer_set_written(world, index, kind->fields.items[f].layer, true);
}
