/* One animation layer of one entity, as the files of this folder pass it around. */
#pragma once

#include "policy/mapping.h"
#include "server/state.h"
#include "world/animators.h"

typedef struct tl_layer {
  tl_server *server;
  tl_entity *entity;
  const tl_kind *kind;
  const tl_field *field;
  tl_animator *animator;
  uint32_t index;  /* of the entity */
  unsigned number; /* in the kind; 0 is the main layer */
} tl_layer;

TL_INLINE tl_layer tl_layer_of(tl_server *server, uint32_t index, unsigned number) {
  tl_entity *entity = &server->world->entities.items[index];
  const tl_kind *kind = tl_kind_of(server->world, entity);
  TL_ASSERT(number < kind->animation_count);
  return (tl_layer){server, entity, kind, tl_layer_field(kind, number), tl_animator_of(server->world, index, number),
                    index,  number};
}

static inline uint64_t tl_layer_bit(const tl_layer *layer) {
  return TL_BIT(layer->kind->animation_fields[layer->number]);
}

static inline tl_cue tl_layer_cue(const tl_layer *layer) {
  return tl_cue_of(*tl_cue_place(layer->entity, layer->field), layer->server->world->tick);
}

static inline const tl_clip *tl_layer_clip(const tl_layer *layer, uint8_t state) {
  return tl_clip_of(&layer->server->rules->clip_library, layer->kind, layer->number, state);
}

/* A base state keeps the speed that it was played at, until another takes its place. */
static inline void tl_animator_set_base(tl_animator *animator, uint8_t state) {
  if (state != animator->base) animator->base = state, animator->base_haste = 0;
}

/* plays.c: tells the layer's audience of its cue, by a reliable message. `continues` if only its speed is new. */
void tl_layer_send_play(const tl_layer *layer, bool continues);
