/* A track is the run of keyframes of one entity, in one tier, for one audience. All its viewers share the decision
 * to make a keyframe, and the keyframe itself.
 *
 * A viewer that arrives between two keyframes gets a track of its own, which starts from the present, and merges into
 * the older track when that next makes a keyframe. */
#pragma once

#include "replicate/rules.h"
#include "world/world.h"

/* What a track asks of its viewers on this tick. */
enum { TL_SIGNAL_KEY = 1, TL_SIGNAL_REVIEW = 2 };

typedef struct tl_track {
  tl_key *key;
  int64_t next_allowed; /* in parts of a tick */
  uint64_t stale;       /* discrete fields that may differ from the key */
  int64_t stale_tick;   /* when one of them last changed */
  uint32_t entity, next, viewers;

  float roughness; /* keyframes that gliding needs in a period */
  uint8_t tier, audience;
  bool steps, was_postponed;
  bool merges; /* its viewers move to an older track on this tick */
} tl_track;

typedef struct tl_tracks {
  tl_world *world;
  const tl_rules *rules;
  unsigned glide_shift;
  int64_t settle_ticks;
  TL_ARRAY(tl_track) all; /* from 1 */
  uint32_t first_free;
  tl_bytes signals;     /* by track */
  tl_indexes signalled; /* has room for every track */
  tl_pool *keys;        /* by kind */
} tl_tracks;

/* Tracks outlive a policy, and follow the new one's tier of their number until their viewers move. */
static inline const tl_tier *tl_tier_at(const tl_rules *rules, unsigned tier) {
  return &rules->tiers[tier < rules->tier_count ? tier : rules->tier_count - 1];
}

bool tl_tracks_init(tl_tracks *tracks, tl_world *world, double tick_rate);
void tl_tracks_destroy(tl_tracks *tracks);
void tl_tracks_free_key(tl_tracks *tracks, tl_key *key);

static inline void tl_tracks_release_key(tl_tracks *tracks, tl_key *key) {
  if (key && !--key->references) tl_tracks_free_key(tracks, key);
}

/* Makes this tick's keyframes of an entity. Returns whether the next tick must look again even if nothing is set. */
bool tl_tracks_update(tl_tracks *tracks, uint32_t entity);
void tl_tracks_clear_signals(tl_tracks *tracks);

/* Views an entity from now on. With `held`, which the viewer has already, the track may go on from that keyframe;
 * otherwise its keyframe is the present. 0 when out of memory. */
uint32_t tl_tracks_join(tl_tracks *tracks, uint32_t entity, unsigned tier, unsigned audience, tl_key *held);
void tl_tracks_leave(tl_tracks *tracks, uint32_t track);

/* keyframe.c */
typedef enum tl_need { TL_NEED_NOTHING, TL_NEED_WATCHING, TL_NEED_KEY } tl_need;
tl_need tl_track_need(const tl_tracks *tracks, tl_track *track, const tl_entity *entity, const tl_kind *kind);
tl_key *tl_track_make_key(tl_tracks *tracks, tl_track *track, const tl_entity *entity, const tl_kind *kind);

/* Whether a keyframe is the entity's exact state, at rest. */
bool tl_key_is_settled(const tl_tracks *tracks, const tl_key *key, const tl_entity *entity);
