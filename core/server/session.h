/* What the host keeps for one client. */
#pragma once

#include "base/map.h"
#include "link/congestion.h"
#include "link/fair_queue.h"
#include "link/reliable.h"
#include "protocol/keyframe.h"
#include "server/interest/family.h"
#include "server/messages/queue.h"
#include "server/sink.h"
#include "world/grid.h"

/* What a datagram of records usually takes beside them: the seal and the head. */
enum { TL_DATAGRAM_OVERHEAD = 30 };

/* A slot is the number by which one client knows one entity. It is reused only after the client has heard it end. */
typedef enum tl_slot_state {
  TL_SLOT_FREE,
  TL_SLOT_VIEWED,
  TL_SLOT_LEAVING, /* out of view */
  TL_SLOT_DYING,   /* despawned before the client was known to have its last values, so it keeps its track */
  TL_SLOT_DEAD,    /* likewise, and the client has heard; it is freed on this tick */
  TL_SLOT_DRAINING /* gone, but a bulk message still names it */
} tl_slot_state;

/* What a slot was sent of the fields that travel apart. */
typedef struct tl_bulk {
  uint64_t stream_end; /* the last message is delivered once the stream has come this far */
  bool is_waiting;
  tl_blob *sent[TL_FIELDS_MAX];
} tl_bulk;

/* What a record needs, in one cache line. */
typedef struct tl_slot {
  TL_ALIGNED(TL_CACHE_LINE) uint32_t entity;
  uint32_t track;
  uint8_t state, tier, sent_tier, audience;
  bool was_sent;
  bool glides;   /* as last sent */
  bool frees_id; /* it is chained in `freed_ids` */
  union {
    struct {
      bool is_withheld : 1;       /* until the policy has had time to say whether it is still seen */
      uint8_t absolutes_owed : 2; /* its records are absolute until so many have been acknowledged */
      bool restates : 1;          /* its next record is absolute */
    };
    uint8_t is_unusual; /* any of those */
  };
  uint32_t last_sequence;       /* the low bits of the packet with its last record */
  uint32_t sent_tick;           /* likewise, the tick */
  uint32_t recent_bits;         /* sent, halving with each epoch; as of that tick */
  uint32_t waiting_since;       /* likewise, while pending */
  tl_keyframe *acknowledged[2]; /* the newest first */
  tl_keyframe *sent;            /* in flight or acknowledged; NULL if it was lost */
  union {
    int64_t joined; /* its present track */
    tl_id left_id;  /* while leaving */
  };
} tl_slot;

/* The rest of a slot. */
typedef struct tl_slot_cold {
  int64_t entered; /* once the slot ends, when it did */
  tl_bulk *bulk;
  uint32_t earlier;  /* once it ends, the slot + 1 of the stay of its id that ended before; or 0 */
  bool has_died;     /* and the client may know */
  bool has_marker;   /* its end follows messages about it, in the stream */
  bool is_overtaken; /* a later entity of its id has been sent */
  bool is_kept : 1;  /* frozen, out of view */
  bool was_kept : 1; /* until it entered again, which is drawn as a cut */
} tl_slot_cold;

/* What a routine look reads of four slots: a tier stands while the squared distance stays between its two bounds. */
typedef struct tl_tier_bounds {
  uint32_t entities[4]; /* 0 where none is viewed */
  float low[4], high[4];
} tl_tier_bounds;

typedef struct tl_sent_record {
  tl_keyframe *keyframe; /* NULL for a leave */
  uint32_t slot;
  bool ends_slot, is_absolute;
} tl_sent_record;

typedef struct tl_active_viewpoint {
  double at[3];
  uint32_t layer, index;
  tl_id entity; /* that a viewpoint follows, at that index; or 0 */
} tl_active_viewpoint;

/* A slot that is kept out of view, and where its entity was last seen. */
typedef struct tl_kept {
  tl_place place;
  uint32_t slot;
} tl_kept;

typedef struct tl_record {
  tl_keyframe *keyframe; /* if it is a plain difference */
  uint32_t slot, offset, bits;
  uint32_t age; /* if not 0, a late record's prefix comes before the bits */
} tl_record;

/* A translated record's bits count this many bytes beside its own, for the framing. With no bits it says nothing. */
enum { TL_UPDATE_OVERHEAD = 4 };

/* What comes before `player` belongs to one connection, and the rest to the player. */
struct tl_session {
  TL_ARRAY(tl_slot) slots;
  tl_indexes watched; /* each slot's track, or 0: the dense array that a tick scans */
  TL_ARRAY(tl_tier_bounds) tier_bounds;
  TL_ARRAY(tl_slot_cold) cold_slots;
  tl_words dirty;   /* within a tick: slots whose tracks have news, and then those to review */
  tl_words pending; /* slots with a record to send */
  uint32_t gliding_count, free_from;
  tl_map slot_of; /* entity index to slot + 1, but for what is kept */
  TL_ARRAY(tl_kept) kept;
  tl_map kept_of; /* an id to its place among those + 1 */
  tl_family family;
  int64_t refreshed_tick; /* its view, or TL_NEVER if it is due again though nothing moves */
  tl_map freed_ids;       /* each chosen id to the newest slot + 1 whose end the client has yet to hear of */
  tl_map freed_births;    /* and to the birth of the first entity among those */
  bool needs_births;      /* it has had a child, or an unreliable event about an entity */

  int64_t sequence, acknowledged; /* the last packet sent, and the last whose fate is known */
  double answered_at;             /* when that was learnt, had the client answered at once */
  tl_ring packets, in_flight;     /* a packet's position is its sequence less 1; they stay until settled */
  int64_t sent_tick, report_tick;
  int64_t acknowledged_tick;            /* the client has taken a packet of this tick or a later one */
  int64_t marked_sequence, marked_tick; /* no packet after the first is older than the second */
  int64_t checksum_tick, restated_tick;
  uint32_t checksum_from;
  uint32_t refresh_from;                 /* the slot at which a foreign client's refresh goes on */
  bool owes_heartbeat, is_short_of_link; /* the second: on the last tick */
  double rtt;
  uint64_t datagrams;
  tl_sender sender;
  uint64_t hello_end;
  tl_indexes bulk_waiting;
  tl_fair_queue fair_queue;
  tl_message_queue *messages; /* NULL until it has messages or inputs */
  tl_congestion congestion;
  tl_pacer pacer;

  tl_player player;
  uint32_t viewpoint_count;
  bool must_refresh, has_turn;
  bool is_waiting, was_waiting; /* for a verdict; the second on the last tick */
  bool is_behind;               /* it has verdicts that there was no time to renew */
  bool is_cut_off;              /* by a kick: it is told nothing new */
  bool has_old_rules;           /* in its view */
  bool has_throttle, wants_throttle, has_avatar_viewpoint;
  bool is_out_of_order; /* its parcels, until its revision ends */
  uint32_t given_viewpoint_count;
  int64_t direct_tick;          /* no message for this tick is deferred */
  const tl_indexes *candidates; /* on this tick, a worker's list, of which these are its own: */
  uint32_t first_candidate, candidate_count;
  const tl_active_viewpoint *viewpoints;                        /* those in use, within the room */
  tl_active_viewpoint viewpoint_storage[1 + TL_VIEWPOINTS_MAX]; /* the avatar's comes first */
  char identity_text[TL_IDENTITY_MAX + 1], role_text[TL_ROLE_MAX + 1];
};

static inline bool tl_session_has(const tl_session *session, uint32_t entity) {
  return tl_map_get(&session->slot_of, entity);
}

static inline void tl_slot_set_tier_bounds(tl_session *session, uint32_t slot, uint32_t entity, float low, float high) {
  tl_tier_bounds *tier_bounds = &session->tier_bounds.items[slot / 4];
  tier_bounds->entities[slot % 4] = entity;
  tier_bounds->low[slot % 4] = low;
  tier_bounds->high[slot % 4] = high;
}

static inline void tl_slot_mark_pending(tl_session *session, uint32_t slot, int64_t tick) {
  if (tl_bit_test(session->pending.items, slot)) return;
  tl_bit_set(session->pending.items, slot);
  session->slots.items[slot].waiting_since = (uint32_t)tick;
}

/* The newest keyframe that is not known to be lost, or NULL. */
static inline tl_keyframe *tl_slot_last_keyframe(const tl_slot *slot) {
  return slot->sent ? slot->sent : slot->acknowledged[0];
}

static inline tl_update_type tl_slot_update_type(const tl_slot *slot) {
  return slot->state == TL_SLOT_LEAVING ? TL_UPDATE_LEAVE : slot->acknowledged[0] ? TL_UPDATE_CHANGE : TL_UPDATE_ENTER;
}

static inline bool tl_session_is_kicked(const tl_session *session) {
  return session->messages && session->messages->kick_tick;
}

/* In ticks, counting this one. */
static inline int64_t tl_slot_waited(const tl_slot *slot, int64_t tick) {
  return (int64_t)((uint32_t)tick - slot->waiting_since) + 1;
}

static inline void tl_prefetch_slot(const tl_session *session, uint64_t slot) {
  TL_PREFETCH(&session->slots.items[slot]);
}
