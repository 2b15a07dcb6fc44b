/* What interest management keeps for one client: where it sees from, and a slot for each entity that it sees.
 *
 * A slot is the number by which one client knows one entity. It is reused only after the client has heard it end. */
#pragma once

#include "base/map.h"
#include "protocol/messages.h"
#include "server/interest/slot_map.h"
#include "server/keyframes/tracks.h"
#include "tidelock/host.h"
#include "world/grid.h"

typedef enum tl_slot_state {
  TL_SLOT_FREE,
  TL_SLOT_VIEWED,
  TL_SLOT_LEAVING, /* out of view, and the client has yet to acknowledge that */
  TL_SLOT_DYING,   /* despawned before the client was known to have its last values, so it keeps its track */
  TL_SLOT_DEAD,    /* was dying, and the client has heard; it is freed on this tick */
  TL_SLOT_DRAINING /* gone, but a message of bulk values still names it */
} tl_slot_state;

/* What sending a record needs of a slot, in one cache line. Its ticks are the low 32 bits. */
typedef struct tl_slot {
  TL_ALIGNED(TL_CACHE_LINE) tl_track *track;
  uint32_t entity;
  uint8_t state, tier;
  uint8_t classified; /* what `classify` last said, or TL_CLASSIFY_WAIT if that may change by itself */
  uint8_t sent_tier;
  bool glides;     /* the last keyframe that was sent has a velocity */
  bool is_regular; /* its baselines are in its track's log: see send/baselines.h */
  uint8_t audience : 2;
  bool is_kept : 1; /* frozen, out of view */
  bool was_sent : 1;
  bool is_in_run : 1;     /* from `run_from` on it has been sent each of its track's keyframes, and in time */
  bool is_in_masks : 1;   /* it is no longer regular, but may still be in the masks of packets in flight */
  bool is_id_chained : 1; /* it is in `ended_ids` */
  union {
    struct {
      bool is_withheld : 1;       /* nothing is sent until the policy has had time to say whether it is still seen */
      uint8_t absolutes_owed : 2; /* its records are sent whole until this many have been acknowledged */
      bool restates : 1;          /* its next record is sent whole */
    };
    uint8_t is_unusual; /* any of those three */
  };
  uint32_t waiting_since; /* the tick on which it became pending, unless it is regular */
  uint32_t last_sequence; /* the low bits of the sequence of the packet with its last record */
  uint32_t run_from;      /* the low bits of a packet's sequence */
  uint32_t sent_tick;     /* the tick on which its last record was sent */
  uint32_t recent_bits;   /* sent, as of that tick; the count halves with each epoch */
  tl_keyframe *sent;      /* the last keyframe sent, or NULL if that was lost */
  /* Unless it is regular: its baselines, the newest first. Until there is one, the second is the entry in flight that
   * later records may follow, or NULL. */
  tl_keyframe *acknowledged[2];
} tl_slot;
_Static_assert(sizeof(tl_slot) == TL_CACHE_LINE, "a slot fills one cache line");

static inline bool tl_slot_is_acknowledged(const tl_slot *slot) { return slot->is_regular || slot->acknowledged[0]; }

/* What a slot was sent of the fields that are too large for a keyframe. */
typedef struct tl_bulk {
  uint64_t stream_end; /* the last message is delivered once the reliable stream has come this far */
  bool is_waiting;     /* the slot is in the scheduler's `bulk_waiting` */
  bool must_restate;   /* a snapshot wants its values sent again, whole */
  uint64_t outdated; /* ref fields to send even if their bytes are the same, since their ids may mean later entities */
  tl_bulk_head last; /* of the last message; zeroed once that is delivered and its values are in `hashes` */
  tl_blob *sent[TL_FIELDS_MAX];
  uint32_t hashes[TL_FIELDS_MAX]; /* of the values that the client is known to have */
} tl_bulk;

/* The part of a slot that is seldom read. */
typedef struct tl_slot_cold {
  int64_t entered; /* the tick on which the entity entered the view; or, while leaving, left it */
  union {
    int64_t joined; /* the tick on which it joined its track */
    tl_id left_id;  /* while it is leaving */
  };
  tl_bulk *bulk;
  uint32_t earlier;     /* once the slot ends: the slot + 1 with the same id that ended before it, or 0 */
  bool has_died;        /* the entity has despawned, and the client may be told so */
  bool has_marker;      /* an end marker follows the messages about it in the reliable stream */
  bool is_overtaken;    /* a later entity with its id has been sent */
  bool awaits_refs : 1; /* it is dying, and its last refs are yet to be looked up */
  bool was_kept : 1;    /* it was frozen and has entered again, which is drawn as a cut */
} tl_slot_cold;

/* What a relevance scan reads of four slots. A slot's tier holds while its squared distance is within its bounds. */
typedef struct tl_tier_bounds {
  uint32_t entities[4]; /* 0 where none is viewed */
  float low[4], high[4];
} tl_tier_bounds;

/* A slot that is kept out of view, and where its entity was last seen. */
typedef struct tl_kept {
  tl_place place;
  uint32_t slot;
} tl_kept;

/* Which entities in the view have a parent, and the tier that each needs its parent in. With this, a parent's relevance
 * is decided without a look at its children. A key is an entity and a tag. A tier as the tag gives how many children
 * need that tier, and the other tags are explained by the functions below. */
typedef struct tl_family {
  tl_map map;
} tl_family;

/* TL_ANY_TIER is from a child that needs its parent, but has no position to add to the parent's. error_budget.h has the
 * needs. */
enum { TL_ANY_TIER = TL_TIERS_MAX, TL_TAG_TIERS, TL_TAG_LINK, TL_TAG_NEED, TL_TAG_NEED_OF_CHILDREN, TL_TAG_BITS = 8 };

static inline uint64_t tl_family_key(uint32_t entity, unsigned tag) { return (uint64_t)entity << TL_TAG_BITS | tag; }

/* A bit for each tier that the entity's children need it in; 0 if the client has none of them. */
static inline uint64_t tl_family_tiers(const tl_family *family, uint32_t entity) {
  return tl_map_get(&family->map, tl_family_key(entity, TL_TAG_TIERS));
}

/* The parent that a child was last linked to, or 0. */
static inline uint32_t tl_family_parent(const tl_family *family, uint32_t child) {
  return (uint32_t)(tl_map_get(&family->map, tl_family_key(child, TL_TAG_LINK)) >> TL_TAG_BITS);
}

/* The entities that a client has. The first seven arrays are indexed by slot. A reconnection empties the view. */
typedef struct tl_client_view {
  TL_ARRAY(tl_slot) slots;
  TL_ARRAY(tl_slot_page *) pages;
  TL_ARRAY(tl_tier_bounds) tier_bounds;
  TL_ARRAY(tl_slot_cold) cold;
  tl_words to_review; /* within a tick: slots whose relevance must be decided again */
  tl_words pending;   /* slots with a record to send */
  tl_words regular;
  tl_words
      predicted;  /* a bit for each slot that the client predicts, if it is viewed; it may be shorter than the rest */
  bool is_urgent; /* something is pending that must not wait for the next tick's packet */
  uint32_t gliding_count;
  uint32_t free_from;  /* no earlier slot is free */
  tl_slot_map slot_of; /* leaves out what is kept */
  TL_ARRAY(tl_kept) kept;
  tl_map kept_of; /* from an id to its place in `kept` + 1 */
  tl_family family;
  tl_ring sightings;      /* tl_sighting, in the order in which they ended */
  tl_map refused;         /* the indexes of entities that the policy has hidden since the last full scan */
  int64_t refreshed_tick; /* of the last full scan; TL_NEVER if another is due even though nothing moves */
  tl_map ended_ids;       /* from a chosen id to the newest slot + 1 whose end the client has yet to acknowledge */
  tl_map ended_births;    /* from such an id to the tick on which the first of those entities spawned */
  bool needs_births;      /* the client has had a child, or an unreliable event about an entity */
} tl_client_view;

typedef struct tl_active_viewpoint {
  double at[3];
  uint32_t layer, index;
  tl_id entity; /* that the viewpoint follows, which has that index; or 0 */
} tl_active_viewpoint;

/* Where a client sees from, and the state of its relevance scans. It outlasts a reconnection. */
typedef struct tl_interest {
  bool must_refresh;                      /* the next scan must be a full one */
  bool is_refresh_due;                    /* this tick has the client's routine full scan */
  bool awaits_classify, awaited_classify; /* a result of `classify` is missing: on this tick, and on the last */
  bool has_stale_classify;                /* there was no time to renew some results */
  bool has_old_rules;                     /* its view was decided by an earlier policy */
  bool avatar_has_position;
  uint32_t viewpoint_count, given_viewpoint_count;
  uint32_t first_candidate, candidate_count; /* entities that may enter on this tick, as a range of `candidates` */
  const tl_indexes *candidates;              /* the list of the worker that scanned */
  const tl_active_viewpoint *viewpoints;     /* those in use, within the storage */
  tl_active_viewpoint viewpoint_storage[1 + TL_VIEWPOINTS_MAX]; /* the avatar's comes first */
} tl_interest;
