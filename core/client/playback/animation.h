/* The client's side of animation: what one replica shows, and the logged starts that it has yet to. */
#pragma once

#include "schema/clips.h"

struct tl_client;
struct tl_node;
struct tl_replica;

typedef struct tl_cue {
  int64_t tick, ends; /* at `ends`, unless that is INT64_MAX, it gives way to `after` */
  double ready;       /* the tick, or what was being drawn when it came late */
  uint8_t state, after;
} tl_cue;

typedef struct tl_playback {
  tl_ring cues;
  tl_cue shown;
  bool has_begun;
  uint8_t previous;
  double blends_from;
  int64_t first_tick;      /* of the state that the entity was first seen in */
  int64_t passed_sequence; /* of the last keyframe that was acted on */
} tl_playback;

/* Moves on to the drawn time, telling the game of each change. Returns whether one still lies ahead. */
bool tl_playback_advance(struct tl_client *client, struct tl_replica *replica);

/* NULL if the entity has no animation that this client may see in `node`, the one being drawn. */
const tl_animation *tl_playback_read(struct tl_client *client, const struct tl_replica *replica,
                                     const struct tl_node *node, const double velocity[3]);
