/* A track is the run of keyframes of one entity, in one tier, for one audience. All its viewers share the decision
 * to make a keyframe, and the keyframe itself.
 *
 * A viewer that arrives between two keyframes gets a track of its own, which starts from the present, and merges into
 * the older track when that next makes a keyframe. */
#pragma once

#include "policy/rules.h"
#include "world/motion.h"

/* What a track asks of its viewers on this tick. */
enum { TL_DIRTY_KEYFRAME = 1, TL_DIRTY_REVIEW = 2, TL_DIRTY_MERGE = 4, TL_DIRTY_BITS = 3 };

/* A flag beside an audience, for viewers that do no dead reckoning but hold each keyframe until the next. Their
 * keyframes rest, and carry a velocity in fine steps a tick for information only. */
enum { TL_NO_EXTRAPOLATION = TL_AUDIENCES };

typedef struct tl_track {
  TL_ALIGNED(TL_CACHE_LINE) uint32_t next; /* the entity's next track; or the one that this merges into */
  uint8_t tier, audience;
  bool never_extrapolates : 1, is_frozen : 1;
  bool steps : 1;         /* its moving fields are sent as steps, not with velocities */
  bool was_postponed : 1; /* a keyframe that was due has waited one tick */
  bool merges : 1;        /* its viewers move to an older track on this tick */
  uint8_t sure_ticks;     /* how long the two bounds below may stand in for reading the keyframe */
  float error;            /* a bound on the client's error, in tolerances. At 1 the keyframe is read and checked. */
  float drift;            /* a bound on how fast the error grows, in tolerances a tick */
  int64_t next_allowed;   /* the earliest time for the next keyframe, in parts of a tick */
  uint64_t stale;         /* discrete fields that may differ from the keyframe */
  tl_keyframe *keyframe;
  uint32_t stale_tick; /* the low bits of when one of those fields last changed */
  uint32_t entity, viewers;
  float roughness; /* how many keyframes gliding would need in a period */
  uint8_t stagger; /* ticks by which its keyframes are still to be shifted */
} tl_track;

/* What the prefilter needs of the rules, for one kind. The prefilter rules out most tracks on most ticks. */
typedef struct tl_prefilter {
  uint64_t eventful;                                    /* fields whose change may do more than move the entity */
  tl_accelerations weights[TL_TIERS_MAX][TL_AUDIENCES]; /* convert accelerations to tolerances */
} tl_prefilter;

/* An entity that only moves, on its way through the prefilter. */
typedef struct tl_mover {
  uint32_t track, accelerations; /* its next track to test, and its index among the accelerations */
} tl_mover;

typedef struct tl_tracks {
  tl_world *world;
  const tl_rules *rules;
  tl_prefilter *prefilters; /* by kind */
  unsigned glide_shift;
  double per_glide; /* fine steps a tick, in a gliding velocity of one step */
  int64_t settle_ticks;
  TL_ARRAY(tl_track) all; /* from 1 */
  uint32_t first_free;
  tl_bytes dirty_marks; /* by track */
  bool has_dirty_marks;
  bool is_shared; /* several threads count references */
} tl_tracks;

/* Per-thread keyframe pools and lists, so that workers share nothing during a tick. */
typedef struct tl_track_worker {
  tl_tracks *tracks;
  tl_pool *keyframes;  /* by kind */
  tl_indexes dirty;    /* the tracks marked on this tick, each shifted above its TL_DIRTY_ bits */
  tl_indexes to_check; /* the tracks that the prefilter could not rule out */
} tl_track_worker;

static inline const tl_kind *tl_keyframe_kind(const tl_world *world, const tl_keyframe *keyframe) {
  return &world->schema->kinds.items[keyframe->kind];
}

static inline void tl_prefetch_keyframe(const tl_keyframe *keyframe) {
  tl_prefetch(keyframe, (size_t)2 * TL_CACHE_LINE);
}

bool tl_tracks_init(tl_tracks *tracks, tl_world *world, double tick_rate);

/* Each track goes on in the new tier that is most like its old one, so that few viewers need to move. */
void tl_tracks_set_rules(tl_tracks *tracks, const tl_rules *rules);
void tl_tracks_destroy(tl_tracks *tracks);

bool tl_track_worker_init(tl_track_worker *track_worker, tl_tracks *tracks);
void tl_track_worker_destroy(tl_track_worker *track_worker); /* all together, as keyframes move between them */
bool tl_track_worker_begin_tick(tl_track_worker *track_worker);
void tl_keyframe_free(tl_track_worker *track_worker, tl_keyframe *keyframe);

/* A keyframe goes to the pool of the worker that releases it last, so one pool may run dry while another grows. */
void tl_keyframe_pools_balance(tl_track_worker *a, tl_track_worker *b);

static inline tl_keyframe *tl_keyframe_retain(const tl_track_worker *track_worker, tl_keyframe *keyframe) {
  if (track_worker->tracks->is_shared)
    TL_ATOMIC_INCREMENT(&keyframe->references);
  else
    keyframe->references++;
  return keyframe;
}

static inline void tl_keyframe_release(tl_track_worker *track_worker, tl_keyframe *keyframe) {
  TL_ASSERT(!keyframe || track_worker->tracks->is_shared || keyframe->references > 0);
  if (keyframe &&
      !(track_worker->tracks->is_shared ? TL_ATOMIC_DECREMENT(&keyframe->references) : --keyframe->references))
    tl_keyframe_free(track_worker, keyframe);
}

/* These touch only the entities given. The prefilter lists the tracks that may need a keyframe, and returns whether the
 * next tick must look at the entity again, as it always must at a mover. tl_tracks_update then makes the keyframes that
 * are due, and wakes the entities that are not yet at rest. */
bool tl_tracks_prefilter(tl_track_worker *track_worker, const tl_entity *entity, const tl_accelerations *accelerations);
void tl_tracks_prefilter_movers(tl_track_worker *track_worker, const tl_prefilter *prefilter,
                                const tl_accelerations *accelerations, tl_mover *movers,
                                size_t count); /* of one kind; it uses up the array */
void tl_tracks_update(tl_track_worker *track_worker);

/* Clients see a worker's dirty marks once they are raised. Lowering them also frees the tracks that merged. */
void tl_tracks_ask_review(tl_track_worker *track_worker, const tl_entity *entity);
void tl_tracks_raise_dirty_marks(tl_track_worker *track_worker);
void tl_tracks_lower_dirty_marks(tl_track_worker *track_worker);

/* Prefetches the rows and tracks of up to 64 entities, and perhaps their keyframes. It uses up the array. */
void tl_tracks_prefetch(const tl_tracks *tracks, uint32_t *entities, uint32_t count, bool with_keyframes);

/* Views an entity through a track whose keyframe is from `earliest` on, or is settled. If there is none, a new track
 * goes on from `held`, which the viewer has already, or else from the present. 0 when out of memory. */
uint32_t tl_tracks_join(tl_track_worker *track_worker, uint32_t entity, unsigned tier, unsigned audience,
                        int64_t earliest, tl_keyframe *held);

/* A track of the same entity for one viewer, which holds that keyframe for good and is never checked or marked.
 * 0 when out of memory. */
uint32_t tl_tracks_freeze(tl_track_worker *track_worker, uint32_t track, tl_keyframe *keyframe);

/* Gives a despawned entity's track its last discrete values, in a keyframe that rests where its viewers draw it. */
void tl_tracks_finish(tl_track_worker *track_worker, uint32_t track);
void tl_tracks_leave(tl_track_worker *track_worker, uint32_t track);

/* keyframe_due.c */
typedef enum tl_keyframe_due { TL_NOT_DUE, TL_DUE_LATER, TL_DUE_NOW } tl_keyframe_due;
void tl_prefilter_init(tl_prefilter *prefilter, const tl_rules *rules, const tl_kind *kind);
tl_keyframe_due tl_track_keyframe_due(const tl_tracks *tracks, tl_track *track, const tl_entity *entity,
                                      const tl_kind *kind);

/* Whether a keyframe is the entity's exact state, at rest. */
bool tl_keyframe_is_settled(const tl_tracks *tracks, const tl_keyframe *keyframe, const tl_entity *entity);

/* keyframe.c. The second is a copy that rests where its viewers see it on that tick. NULL when out of memory. */
tl_keyframe *tl_track_make_keyframe(tl_track_worker *track_worker, tl_track *track, const tl_entity *entity,
                                    const tl_kind *kind);
tl_keyframe *tl_keyframe_at_rest(tl_track_worker *track_worker, const tl_keyframe *keyframe, int64_t tick);
