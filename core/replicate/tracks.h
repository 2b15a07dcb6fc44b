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
  uint32_t next;
  uint8_t tier, audience;
  bool steps : 1, was_postponed : 1;
  bool merges : 1;      /* its viewers move to an older track on this tick */
  uint8_t sure_ticks;   /* for so long the two bounds below stand in for reading the key */
  float error, drift;   /* at most, in tolerances and tolerances a tick */
  int64_t next_allowed; /* in parts of a tick */
  uint64_t stale;       /* discrete fields that may differ from the key */
  tl_key *key;
  uint32_t stale_tick; /* the low bits of when one of those fields last changed */
  uint32_t entity, viewers;
  float roughness; /* keyframes that gliding needs in a period */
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
  tl_indexes doubtful;  /* likewise */
  tl_pool *keys;        /* by kind */
} tl_tracks;

static inline void tl_prefetch_key(const tl_key *key) { tl_prefetch(key, (size_t)2 * TL_CACHE_LINE); }

/* A slot keeps the number of an earlier policy's tier until it is next reviewed. */
static inline const tl_tier *tl_tier_at(const tl_rules *rules, unsigned tier) {
  return &rules->tiers[tier < rules->tier_count ? tier : rules->tier_count - 1];
}

bool tl_tracks_init(tl_tracks *tracks, tl_world *world, double tick_rate);

/* Each track goes on in the new tier that is most like its old one, so that few viewers need to move. */
void tl_tracks_set_rules(tl_tracks *tracks, const tl_rules *rules);
void tl_tracks_destroy(tl_tracks *tracks);
void tl_tracks_free_key(tl_tracks *tracks, tl_key *key);

static inline void tl_tracks_release_key(tl_tracks *tracks, tl_key *key) {
  if (key && !--key->references) tl_tracks_free_key(tracks, key);
}

/* Sets aside those of an entity's tracks that may need a keyframe. Returns whether the next tick must look again. */
bool tl_tracks_screen(tl_tracks *tracks, const tl_entity *entity, const tl_swerves *swerves);

/* Makes the keyframes of the tracks that were set aside, and wakes the entities that are not yet at rest. */
void tl_tracks_update(tl_tracks *tracks);
void tl_tracks_ask_review(tl_tracks *tracks, const tl_entity *entity);
void tl_tracks_clear_signals(tl_tracks *tracks);

/* Prefetches the rows and tracks of up to 64 entities, and perhaps their keys. It uses up the array. */
void tl_tracks_warm(const tl_tracks *tracks, uint32_t *entities, uint32_t count, bool with_keys);

/* Views an entity through a track whose keyframe is from `earliest` on, or is settled. If there is none, a new track
 * goes on from `held`, which the viewer has already, or else from the present. 0 when out of memory. */
uint32_t tl_tracks_join(tl_tracks *tracks, uint32_t entity, unsigned tier, unsigned audience, int64_t earliest,
                        tl_key *held);
void tl_tracks_leave(tl_tracks *tracks, uint32_t track);

/* keyframe.c */
typedef enum tl_need { TL_NEED_NOTHING, TL_NEED_WATCHING, TL_NEED_KEY } tl_need;
bool tl_track_is_doubtful(const tl_tracks *tracks, tl_track *track, const tl_entity *entity, const tl_swerves *swerves);
tl_need tl_track_need(const tl_tracks *tracks, tl_track *track, const tl_entity *entity, const tl_kind *kind);
tl_key *tl_track_make_key(tl_tracks *tracks, tl_track *track, const tl_entity *entity, const tl_kind *kind);

/* Whether a keyframe is the entity's exact state, at rest. */
bool tl_key_is_settled(const tl_tracks *tracks, const tl_key *key, const tl_entity *entity);
