/* One animation layer of one replica. States go by their numbers in cues. */
#pragma once

#include "client/replicas/predicted.h"

typedef struct tl_replica_layer {
  tl_client *client;
  const tl_replica *replica;
  tl_animation_player *player; /* the replica's own, which follows the host */
  unsigned number;
} tl_replica_layer;

/* animation_player.c */

const tl_clip *tl_numbered_clip(const tl_replica_layer *layer, uint8_t number);
void tl_animation_announce(const tl_replica_layer *layer, uint8_t number);

/* Seconds into the clip at a tick, with no regard to its length. */
double tl_player_time(const tl_client *client, const tl_animation_player *player, double tick);

/* Makes a player show a start, and blend it in from that tick unless it only continues. */
void tl_animation_show(tl_animation_player *player, tl_animation_start start, double blends_from);

/* What a player draws at a tick. `ground_speed` is the entity's. */
tl_animation tl_animation_at(const tl_client *client, const tl_kind *kind, unsigned layer,
                             const tl_animation_player *player, double tick, double ground_speed);

/* predicted_layers.c: the replica must be predicted */

static inline tl_predicted_layer *tl_own_layer(const tl_replica_layer *layer) {
  return &layer->replica->predicted->layers[layer->number];
}

/* The tick that the layer's `drawn` player is at. */
double tl_layer_ticks(const tl_client *client, const tl_predicted_layer *own);

/* A base state keeps the speed that it was played at, until another takes its place. */
static inline void tl_layer_set_base(tl_predicted_layer *own, uint8_t number) {
  if (number != own->base) own->base = number, own->base_speed = TL_USUAL_SPEED;
}

/* Starts to draw the layer from the prediction, with what it shows now. */
void tl_layer_take_over(const tl_replica_layer *layer);

/* Shows a step's play, or with `continues` its change of speed. False if one of the host's states is in the way. */
bool tl_layer_play(const tl_replica_layer *layer, tl_cue cue, bool continues);

/* Call this as the playback reaches a state's play message. */
void tl_layer_take_start(const tl_replica_layer *layer, tl_animation_start *start);

/* Brings what is drawn up to date, and hands the layer back if its entity is leaving and the playback has caught up.
 * The base state is the host's unless `has_rules`. */
void tl_layer_draw(const tl_replica_layer *layer, bool has_rules);
