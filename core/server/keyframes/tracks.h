/* A track is the run of keyframes of one entity, in one tier, for one audience. All its viewers share the decision to
 * make a keyframe, the keyframe itself, and its encoding.
 *
 * Each viewer is sent exactly what a track of its own would give, so its packets tell nothing of who else is watching.
 * A viewer that arrives therefore starts a track from the present. Two tracks become one only once they are in the same
 * state, which happens when they make a keyframe on the same tick. */
#pragma once

#include "base/next_fit.h"
#include "server/keyframes/narrowing.h"
#include "world/motion.h"

/* A flag beside an audience, for viewers that do no dead reckoning but hold each keyframe until the next. Their
 * keyframes rest, and carry a velocity in fine steps a tick for information only. */
enum { TL_NO_EXTRAPOLATION = TL_AUDIENCES };

/* What a track asks of its viewers on this tick. An urgent keyframe may not wait for the next tick's packet. The last
 * two are taken later than the rest: see interest/views.c and interest/shown_refs.c. */
typedef enum tl_mark {
  TL_MARK_KEYFRAME,
  TL_MARK_URGENT,
  TL_MARK_REVIEW,
  TL_MARK_MERGE,
  TL_MARK_CLASSIFY,
  TL_MARK_REFS,
  TL_MARKS
} tl_mark;

/* What tracks know of 64 of a client's slots. It never moves. */
typedef struct tl_slot_page {
  TL_ALIGNED(TL_CACHE_LINE) uint64_t marks[TL_MARKS]; /* a bit for each slot */
  uint32_t places[64];                                /* of each slot among its track's viewers */
} tl_slot_page;

/* A page's address, plus the slot's index in it. */
typedef uintptr_t tl_viewer_ref;

/* What a record is. A difference gets its head as it is packed, and any other record has its own. */
enum {
  TL_SHAPE_STEPS = 1, /* its keyframe does */
  TL_SHAPE_DIFFERENCE = 2,
  TL_SHAPE_PLAIN = 4,
  TL_SHAPE_FOLLOW = 8,
  TL_SHAPE_SHARED = 16 /* its track's encoding */
};

/* A record's bits, and what packing them needs to know of its keyframe. */
typedef struct tl_encoded {
  union {
    uint64_t word;   /* a difference of up to TL_WORD_BITS */
    uint32_t offset; /* of any other in the worker's arena */
  };
  uint32_t bits;
  uint8_t shape, sharpness, tier;
  bool glides;
} tl_encoded;

/* The newest keyframe of a track, as a difference from the baseline that most of its viewers have. */
typedef struct tl_shared_encoding {
  tl_encoded encoded;
  int64_t from;
  uint32_t span; /* it serves a viewer whose horizon is under this many ticks after `from`; 0 if it did not fit */
  uint32_t tick; /* the low bits */
} tl_shared_encoding;

typedef struct tl_track {
  /* The first cache line holds what its viewers read. */
  TL_ALIGNED(TL_CACHE_LINE) tl_shared_encoding encoding;
  tl_keyframe *keyframe;
  tl_keyframe *base; /* the usual baseline when the last keyframe was made, or else `oldest` */
  tl_viewer_ref *viewers;
  uint32_t viewer_count, viewer_capacity;

  /* Its log is the keyframes that may still be a viewer's baselines, linked by `newer` from this one to `keyframe`. It
   * is NULL while `keyframe` is one that another track made. */
  tl_keyframe *oldest;
  tl_keyframe *cursor; /* in the log: the keyframe before `base`, or else `oldest` */
  union {
    struct tl_track_group *group; /* NULL if it is frozen */
    struct tl_track *leader;      /* once it has merged */
  };
  union {
    int64_t next_allowed; /* the earliest time for the next keyframe, in parts of a tick */
    struct tl_track *next_merged;
  };
  uint64_t stale;      /* discrete fields that may differ from the keyframe */
  uint32_t stale_tick; /* the low bits of when one of those fields last changed */
  uint32_t entity;
  uint8_t tier, audience, lane; /* `lane` is in its group */
  uint8_t short_glides;         /* how many keyframes in a row came too soon for a velocity to pay */
  tl_narrowing narrowing;
  bool never_extrapolates : 1, has_merged : 1;
  bool was_postponed : 1; /* a keyframe that was due has waited one tick */
  bool is_forced : 1;     /* it needs a keyframe whatever its error, until there is memory for one */
  tl_viewer_ref only_viewer;
} tl_track;

/* Up to four tracks of one entity, laid out so that one vector operation screens them all. Only an entity's first group
 * has unused lanes. */
enum { TL_GROUP_TRACKS = 4 };
typedef struct tl_track_group {
  tl_i32x4 waits;     /* the ticks until the rate allows a keyframe */
  tl_i32x4 deadlines; /* the ticks until the track must be checked, however small its error */
  struct tl_track_group *next;
  uint8_t keys[TL_GROUP_TRACKS]; /* the tier and audience */
  uint8_t count;
  uint8_t renewed; /* a bit for each that has made a keyframe on this tick */
  tl_track *tracks[TL_GROUP_TRACKS];
  /* For each smooth field, the weight of its squared error. Then for each of its lanes, the clients' error and their
   * velocity, in fine steps. */
  tl_f32x4 rows[];
} tl_track_group;

typedef struct tl_tracks {
  tl_world *world;
  const tl_rules *rules;
  uint64_t *eventful; /* by kind: the fields whose change may do more than move the entity */
  tl_words watched;   /* a bit for each entity that has tracks */
  unsigned glide_shift;
  uint32_t settle_ticks, awake_ticks; /* after a move */
  int64_t log_ticks;                  /* logs reach no further back than this */
  int64_t oldest_horizon;             /* of any client that relies on the logs: see send/baselines.h */
  int64_t usual_lag;                  /* how far most clients' horizons are behind the tick */
  uint8_t successors[TL_TIERS_MAX];   /* for each tier of the last rules, the one that took its tracks */
  bool is_shared;                     /* several threads are at work */
  bool keeps_addresses;               /* a keyframe that is freed is not reused until the tick ends */
} tl_tracks;

/* A list of viewers has room for one, or for a multiple of the least. */
enum { TL_VIEWER_POOLS = 4, TL_VIEWERS_MIN = 8 };

/* Viewers that are to be marked together. One long loop overlaps their cache misses, which many short ones do not. */
enum { TL_LISTED_VIEWERS_MAX = 128 };
typedef struct tl_viewer_list {
  size_t count;
  tl_viewer_ref viewers[TL_LISTED_VIEWERS_MAX + TL_VIEWERS_MIN];
} tl_viewer_list;

/* Per-thread pools and lists. A block of `pools` goes to the pool of the worker that frees it. */
typedef struct tl_track_worker {
  tl_tracks *tracks;
  tl_pool *pools;                /* of tracks, pages and lists of viewers; then of each kind's groups */
  tl_next_fit *keyframes;        /* by kind */
  TL_ARRAY(tl_track *) to_check; /* the tracks that the screen could not rule out */
  uint32_t fetched;              /* how many of those have entered the pipeline */
  tl_track *merged;              /* on this tick; they are freed when it ends */
  tl_keyframe *retired;          /* see `keeps_addresses` */
  tl_viewer_list to_mark[TL_MARK_URGENT + 1];
} tl_track_worker;

enum { TL_POOL_TRACKS, TL_POOL_PAGES, TL_POOL_VIEWERS, TL_POOL_KINDS = TL_POOL_VIEWERS + TL_VIEWER_POOLS };

static inline tl_pool *tl_group_pool(const tl_track_worker *track_worker, size_t kind) {
  return &track_worker->pools[TL_POOL_KINDS + kind];
}

static inline const tl_kind *tl_keyframe_kind(const tl_world *world, const tl_keyframe *keyframe) {
  return &world->schema->kinds.items[keyframe->kind];
}

static inline int64_t tl_keyframe_made(const tl_keyframe *keyframe) { return keyframe->tick + keyframe->is_backdated; }

/* The tick on which the next keyframe in its log was made, seldom reading that one; or INT64_MAX. */
static inline int64_t tl_keyframe_replaced(const tl_keyframe *keyframe) {
  if (!keyframe->newer) return INT64_MAX;
  return keyframe->lasted < UINT8_MAX ? keyframe->tick + keyframe->lasted : tl_keyframe_made(keyframe->newer);
}

static inline void tl_prefetch_keyframe(const tl_keyframe *keyframe) {
  tl_prefetch(keyframe, (size_t)3 * TL_CACHE_LINE);
}

static inline const tl_tier_kind *tl_track_settings(const tl_tracks *tracks, const tl_track *track, size_t kind) {
  return &tl_tier_at(tracks->rules, track->tier)->kinds[kind];
}

/* The same, with the track's own tolerances. Only the smooth fields may be read. */
TL_INLINE const tl_tier_kind *tl_track_precisions(const tl_track *track, const tl_tier *tier, const tl_kind *kind,
                                                  tl_narrowed *room) {
  const tl_tier_kind *settings = &tier->kinds[kind->index];
  return TL_UNLIKELY(tl_is_narrowed(track->narrowing)) ? tl_narrow(settings, kind, track->narrowing, room) : settings;
}

/* Has the next tick visit an entity. Any thread may call it. */
static inline void tl_tracks_wake(const tl_tracks *tracks, size_t entity) {
  TL_ATOMIC_OR(&tracks->world->awake.items[entity / 64], TL_BIT(entity % 64));
}

/* ---- pools.c ---- */

bool tl_track_worker_init(tl_track_worker *track_worker, tl_tracks *tracks);
void tl_track_worker_destroy(tl_track_worker *track_worker); /* all together, as blocks move between them */
void tl_track_worker_end_tick(tl_track_worker *track_worker);

/* One worker's pool may run dry while another's grows. */
void tl_track_pools_balance(tl_track_worker *a, tl_track_worker *b);
void tl_keyframe_free(tl_track_worker *track_worker, tl_keyframe *keyframe);
void tl_keyframe_discard(const tl_track_worker *track_worker, tl_keyframe *keyframe); /* that only its maker has seen */
void tl_track_free(tl_track_worker *track_worker, tl_track *track);

/* A keyframe of the tick with one reference. All from its period on is a copy of another's, or else 0. NULL when out of
 * memory. */
TL_INLINE tl_keyframe *tl_keyframe_create(const tl_track_worker *track_worker, const tl_kind *kind,
                                          const tl_keyframe *like) {
  const tl_world *world = track_worker->tracks->world;
  tl_next_fit *pool = &track_worker->keyframes[kind->index];
  uint8_t place;
  tl_keyframe *keyframe = tl_next_fit_take(world->memory, pool, &place);
  if (!keyframe) return NULL;
  *keyframe = (tl_keyframe){.references = 1, .place = place, .kind = kind->index, .tick = world->tick};
  if (like)
    memcpy(&keyframe->period, &like->period, pool->block_size - offsetof(tl_keyframe, period));
  else
    memset(keyframe->lanes, 0, pool->block_size - sizeof *keyframe);
  TL_EACH_BIT (f, like ? kind->bulk : 0) tl_blob_retain(keyframe->lanes[kind->fields.items[f].lane].blob);
  return keyframe;
}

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

/* Makes room for that many viewers. False when out of memory. */
bool tl_track_reserve_viewers(tl_track_worker *track_worker, tl_track *track, uint32_t count);

/* ---- log.c ---- */

/* What a client decodes a keyframe against. */
typedef struct tl_baselines {
  tl_keyframe *base, *older; /* `older` may be NULL unless `base` has a field that steps */
} tl_baselines;

/* The last two keyframes in the log that were made by that tick. */
static inline tl_baselines tl_track_baselines(const tl_track *track, int64_t horizon) {
  tl_baselines found = {track->oldest, NULL};
  if (track->base != track->cursor && track->encoding.from <= horizon)
    found = (tl_baselines){track->base, track->cursor};
  while (found.base->newer && tl_keyframe_replaced(found.base) <= horizon)
    found = (tl_baselines){found.base->newer, found.base};
  return found;
}

/* Fetches up to 64 logs from where that search starts through a later tick, a step at a time, so that the cache misses
 * overlap. */
void tl_tracks_prefetch_logs(const tl_track *const *all, size_t count, int64_t horizon, int64_t through);

/* Makes a keyframe the track's newest, and takes over the reference to it. */
void tl_track_append(tl_track_worker *track_worker, tl_track *track, tl_keyframe *keyframe);

/* Drops the keyframes that no viewer can need. */
void tl_track_trim(tl_track_worker *track_worker, tl_track *track);

/* Encodes the newest keyframe for the viewers with the usual horizon. */
void tl_track_encode(const tl_tracks *tracks, tl_track *track, const tl_kind *kind);

/* ---- keyframe_due.c ---- */

typedef enum tl_keyframe_due {
  TL_NOT_DUE,
  TL_DUE_LATER,     /* the clients' picture is within the tolerance */
  TL_DUE_NEXT_TICK, /* one more tick's movement will make a better keyframe */
  TL_DUE_SOON,      /* a keyframe is due, and the playback delay leaves a tick in which to send it */
  TL_DUE_NOW
} tl_keyframe_due;

tl_keyframe_due tl_track_keyframe_due(const tl_tracks *tracks, tl_track *track, const tl_entity *entity,
                                      const tl_kind *kind);

/* Whether this tick's changes need a keyframe whatever the rate. */
bool tl_track_is_forced(const tl_tracks *tracks, const tl_track *track, const tl_entity *entity, const tl_kind *kind);

/* Whether a keyframe is the entity's exact state, at rest. */
bool tl_keyframe_is_settled(const tl_tracks *tracks, const tl_keyframe *keyframe, const tl_entity *entity);

/* Gives how far each of a field's lanes is from where a client draws it, and the velocity that it is drawn with, in
 * fine steps. Returns the squared distance. */
TL_INLINE double tl_keyframe_error(tl_smooth field, const tl_tracks *tracks, const tl_keyframe *keyframe,
                                   const tl_entity *entity, const tl_kind *kind, tl_form form, double *errors,
                                   double *velocities) {
  const tl_lane *lanes = entity->lanes + field.lane, *sent = keyframe->lanes + field.lane;
  double scale = form.mode == TL_GLIDING ? (double)(tl_grain(form) * TL_FINE >> tracks->glide_shift) : 0;
  double age = (double)(tracks->world->tick - keyframe->tick), squared = 0, dot = 0;
  for (unsigned i = 0; i < field.width; i++)
    velocities[i] = tl_keyframe_velocities(keyframe, kind)[field.lane + i] * scale;
  /* The opposite quaternion is the same rotation. */
  for (unsigned i = 0; field.width == 4 && i < field.width; i++)
    dot += (double)lanes[i].number * ((double)(sent[i].number * TL_FINE) + velocities[i] * age);
  for (unsigned i = 0; i < field.width; i++) {
    if (dot < 0) velocities[i] = -velocities[i];
    errors[i] = (double)(lanes[i].number - (dot < 0 ? -TL_FINE : TL_FINE) * sent[i].number) - velocities[i] * age;
    if (field.circle) errors[i] = (double)tl_short_way((int64_t)errors[i], field.circle * TL_FINE);
    squared += errors[i] * errors[i];
  }
  return squared;
}

/* ---- keyframe.c. These give NULL when out of memory. ---- */

tl_keyframe *tl_track_make_keyframe(tl_track_worker *track_worker, tl_track *track, const tl_entity *entity,
                                    const tl_kind *kind);

/* For a keyframe that nothing has seen yet. */
void tl_keyframe_set_refs(tl_keyframe *keyframe, const tl_kind *kind, uint64_t fields, const tl_lane *lanes);

/* A copy that rests where its viewers see it on that tick. */
tl_keyframe *tl_keyframe_at_rest(tl_track_worker *track_worker, const tl_keyframe *keyframe, int64_t tick);

/* A despawned entity's last discrete values, in a keyframe that rests where its viewers draw it. */
tl_keyframe *tl_track_last_keyframe(tl_track_worker *track_worker, const tl_track *track);

/* Gives the track that keyframe, if it tells anything new. */
void tl_track_finish(tl_track_worker *track_worker, tl_track *track);

static inline uint8_t tl_track_key(const tl_track *track) {
  return (uint8_t)(track->tier << 3 | track->audience | (track->never_extrapolates ? TL_NO_EXTRAPOLATION : 0));
}

/* Visits an entity's tracks. */
#define TL_EACH_TRACK(group, lane, entity)                                   \
  for (tl_track_group *group = (entity)->tracks; group; group = group->next) \
    for (unsigned lane = 0; lane < group->count; lane++)

/* ---- tracks.c ---- */

bool tl_tracks_init(tl_tracks *tracks, tl_world *world, double tick_rate);
void tl_tracks_destroy(tl_tracks *tracks);

/* Each track goes on in the new tier that is most like its old one, so that few viewers need to move. */
void tl_tracks_set_rules(tl_tracks *tracks, const tl_rules *rules);

/* Makes the keyframes that are due among the tracks that the screen has listed, and marks their viewers. The first may
 * leave a few for a later call. */
void tl_tracks_update(tl_track_worker *track_worker);
void tl_tracks_finish_updates(tl_track_worker *track_worker);
void tl_tracks_mark(const tl_tracks *tracks, const tl_entity *entity, tl_mark mark); /* all its viewers */

/* Marks only the viewers that may see one of these fields. */
void tl_tracks_mark_seeing(const tl_tracks *tracks, const tl_entity *entity, uint64_t fields, tl_mark mark);

/* How a viewer starts to view an entity. */
typedef struct tl_track_start {
  uint32_t entity;
  unsigned tier, audience;
  tl_keyframe *held;     /* which the viewer has already, and goes on from; or NULL to start from the present */
  int64_t held_tick;     /* as the viewer dates it */
  uint64_t changed_refs; /* if any, the viewer goes on from `held` with a keyframe that has these from `lanes` */
  const tl_lane *lanes;
  tl_narrowing narrowing;
} tl_track_start;

/* These may run on any thread while no entity is being updated. The first two take the viewer off the track `from`, if
 * that is given. When out of memory they give NULL, and change nothing. A frozen track holds one keyframe for good. */
tl_track *tl_tracks_join(tl_track_worker *track_worker, tl_track *from, tl_viewer_ref viewer, tl_track_start start);
tl_track *tl_tracks_freeze(tl_track_worker *track_worker, tl_track *from, tl_viewer_ref viewer, tl_keyframe *keyframe);
void tl_tracks_leave(tl_track_worker *track_worker, tl_track *track, tl_viewer_ref viewer);
