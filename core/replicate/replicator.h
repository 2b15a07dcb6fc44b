/* Turns a world into datagrams for its clients. A tick has two halves: once for each entity that is awake, make its
 * keyframes; then for each client, bring its view up to date and copy the keyframes that it lacks into packets. */
#pragma once

#include "base/heap.h"
#include "link/congestion.h"
#include "link/stream.h"
#include "replicate/post.h"
#include "replicate/tracks.h"
#include "tidelock/host.h"

enum { TL_IDENTITY_MAX = 127, TL_ROLE_MAX = 63 };

/* What a datagram of records usually takes beside them: the seal and the head. */
enum { TL_DATAGRAM_OVERHEAD = 30 };

/* A slot is the number by which one client knows one entity. It is reused only after the client has heard it end. */
typedef enum tl_slot_state {
  TL_SLOT_FREE,
  TL_SLOT_VIEWED,
  TL_SLOT_LEAVING, /* out of view */
  TL_SLOT_DYING,   /* despawned before the client was known to have it, so it keeps its track */
  TL_SLOT_DRAINING /* gone, but a bulk message still names it */
} tl_slot_state;

/* What a slot was sent of the fields that travel apart. */
typedef struct tl_bulk {
  uint64_t stream_end; /* the last message is delivered once the stream has come this far */
  bool is_waiting;
  tl_blob *sent[TL_FIELDS_MAX];
} tl_bulk;

typedef struct tl_slot {
  uint32_t entity, track;
  uint8_t state, tier, sent_tier;
  unsigned audience : 2;
  bool is_withheld : 1;        /* until the policy has had time to say whether it is still seen */
  unsigned absolutes_owed : 2; /* its records are absolute until so many have been acknowledged */
  bool restates : 1;           /* its next record is absolute */
  bool was_sent : 1;
  bool frees_id : 1;       /* it counts in `freed_ids` */
  bool glides : 1;         /* as last sent */
  uint32_t last_sequence;  /* the low bits of the packet with its last record */
  tl_key *acknowledged[2]; /* the newest first */
  tl_key *sent;            /* in flight or acknowledged; NULL if it was lost */
  int64_t waiting_since;   /* while pending */
  int64_t entered;         /* once the slot ends, when it did */
  union {
    int64_t joined; /* its present track */
    tl_id left_id;  /* while leaving */
  };
  tl_bulk *bulk;
} tl_slot;

/* What a routine look at a slot reads: its tier stands while the squared distance stays between these. */
typedef struct tl_band {
  uint32_t entity;
  float low, high;
} tl_band;

typedef struct tl_flight {
  tl_key *key; /* NULL for a leave */
  uint32_t slot;
  bool ends_slot, is_absolute;
} tl_flight;

typedef struct tl_sent_packet {
  double time;
  uint32_t flights;
  uint16_t bytes; /* on the wire */
  bool has_chunk, was_lost;
} tl_sent_packet;

typedef struct tl_eye {
  double at[3];
  uint32_t layer, index;
  tl_id entity; /* that a viewpoint follows, at that index; or 0 */
} tl_eye;

typedef struct tl_session {
  TL_ARRAY(tl_slot) slots;
  tl_indexes watched; /* each slot's track, or 0: the dense array that a tick scans */
  TL_ARRAY(tl_band) bands;
  tl_words signalled; /* within a tick */
  tl_words pending;   /* slots with a record to send */
  uint32_t gliding_count, free_from;
  tl_map slot_of;   /* entity index to slot + 1 */
  tl_map freed_ids; /* each chosen id to how many of its despawns the client has yet to hear of */

  int64_t sequence, acknowledged; /* the last packet sent, and the last whose fate is known */
  double answered_at;             /* when that was learnt, had the client answered at once */
  tl_ring packets, flights;       /* a packet's position is its sequence less 1; they stay until settled */
  int64_t sent_tick, report_tick, acknowledged_tick;
  int64_t audit_tick, restated_tick;
  uint32_t audit_from;
  bool owes_heartbeat;
  double rtt;
  uint64_t datagrams;
  tl_sender sender;
  uint64_t hello_end;
  tl_indexes bulk_waiting;
  uint32_t chunks_owed; /* when bytes are short, the stream goes first now and then */
  tl_post *post;        /* NULL until it has messages or inputs */
  tl_congestion congestion;
  tl_pacer pacer;

  tl_client_id id;
  tl_id avatar_id;
  uint32_t avatar, eye_count; /* with no eye it is a spectator, which sees all */
  bool must_refresh;
  bool is_waiting;    /* for a verdict */
  bool has_old_rules; /* in its view */
  bool has_throttle, wants_throttle, has_avatar_eye;
  bool owns_more; /* than its avatar, perhaps */
  uint32_t viewpoint_count;
  const tl_eye *eyes;                     /* those in use, within the room */
  tl_eye eye_room[1 + TL_VIEWPOINTS_MAX]; /* the avatar's comes first */
  void *transport;
  void (*send)(void *transport, const uint8_t *bytes, size_t size);
  void (*hang_up)(void *transport); /* has the session closed before the next tick */
  char identity[TL_IDENTITY_MAX + 1], role[TL_ROLE_MAX + 1];
} tl_session;

/* Some bits in the replicator's arena. */
typedef struct tl_encoding {
  const tl_key *base, *older;
  uint32_t offset, bits, age, next;
  const tl_key *key;
} tl_encoding;

typedef struct tl_record {
  uint32_t slot, offset, bits;
  uint32_t age; /* if not 0, a late record's prefix comes before the bits */
} tl_record;

typedef struct tl_datagram {
  tl_session *session;
  uint32_t offset, size;
} tl_datagram;

/* With more arrivals than this, searching the grid is cheaper than trying each. */
enum { TL_ARRIVALS_MAX = 512 };

typedef struct tl_arrival_spot {
  double at[3], reach_squared;
  uint32_t entity;
} tl_arrival_spot;

typedef struct tl_replicator {
  tl_world *world;
  tl_rules *rules;
  tl_tracks tracks;
  TL_ARRAY(tl_session *) sessions;
  tl_map session_of; /* client id to its place in `sessions` + 1 */
  tl_client_id last_client_id;
  double now;
  tl_key *blank;
  bool has_posts;                             /* some session has had one */
  const tl_schema *input_types, *event_types; /* or NULL */
  uint32_t first_turn;     /* the session whose view goes first, so that all get their share of Lua */
  uint32_t first_animated; /* likewise, the word of entities that is animated first */
  uint64_t slot_count;     /* of all sessions, when the rules came */
  int64_t migration_left;  /* on this tick, in slots: how many more may move to new rules */
  uint64_t state_bits, tier_bits[TL_TIERS_MAX];
  tl_host_stats stats;
  tl_tier_stats tier_stats[TL_TIERS_MAX];

  /* Scratch, for one tick or one client. */
  tl_key *retired[256]; /* baselines to release, once they are in the cache */
  uint32_t retired_count;
  tl_indexes arrivals;
  TL_ARRAY(tl_arrival_spot) spots;
  tl_words seen;
  tl_heap heap;
  tl_bytes arena;
  TL_ARRAY(tl_encoding) encodings;
  TL_ARRAY(tl_record) records;
  tl_bytes outbox;
  TL_ARRAY(tl_datagram) datagrams;
} tl_replicator;

/* replicator.c. It borrows the rules until it is given others. */
bool tl_replicator_init(tl_replicator *replicator, tl_world *world, tl_rules *rules);
void tl_replicator_destroy(tl_replicator *replicator);
bool tl_replicator_set_rules(tl_replicator *replicator, tl_rules *rules);

/* Fills the outbox, which tl_replicator_flush then hands to the sessions' transports. */
void tl_replicator_tick(tl_replicator *replicator, double now);
void tl_replicator_flush(tl_replicator *replicator);

/* session.c */
tl_session *tl_session_open(tl_replicator *replicator, const char *identity, const char *role);
void tl_session_close(tl_replicator *replicator, tl_session *session);
tl_session *tl_session_find(const tl_replicator *replicator, tl_client_id id);

static inline bool tl_session_has(const tl_session *session, uint32_t entity) {
  return tl_map_get(&session->slot_of, entity);
}

/* post.c. NULL when out of memory. */
tl_post *tl_session_post(tl_replicator *replicator, tl_session *session);

/* eyes.c */
void tl_session_set_avatar(tl_replicator *replicator, tl_session *session, uint32_t entity);
tl_status tl_session_set_viewpoints(const tl_world *world, tl_session *session, const tl_viewpoint *viewpoints,
                                    size_t count, tl_error *error);
void tl_session_follow_eyes(const tl_world *world, tl_session *session);

/* audit.c */
void tl_session_audit(const tl_replicator *replicator, tl_session *session, tl_audit *audit);
void tl_session_restate(tl_replicator *replicator, tl_session *session);

/* throttle.c */
void tl_session_update_throttle(tl_replicator *replicator, tl_session *session);

/* acks.c. False if the datagram is malformed. */
bool tl_session_receive(tl_replicator *replicator, tl_session *session, const uint8_t *bytes, size_t size, double now);

/* Acts on the fates that have been learnt. The first prefetches for the second. */
void tl_session_warm_flights(const tl_session *session);
void tl_session_settle(tl_replicator *replicator, tl_session *session);
void tl_replicator_release_retired(tl_replicator *replicator);

/* views.c: decides what a client sees, finds the slots whose tracks have news, and acts on that news */
void tl_session_update_view(tl_replicator *replicator, tl_session *session);
void tl_session_find_signals(const tl_replicator *replicator, tl_session *session);
void tl_session_take_signals(tl_replicator *replicator, tl_session *session);

/* slots.c */
bool tl_slot_open(tl_replicator *replicator, tl_session *session, uint32_t entity, unsigned tier, unsigned audience);
void tl_slot_move(tl_replicator *replicator, tl_session *session, uint32_t slot, unsigned tier, unsigned audience);
void tl_slot_end(tl_replicator *replicator, tl_session *session, uint32_t slot);
void tl_slot_free(tl_replicator *replicator, tl_session *session, uint32_t slot);

static inline void tl_slot_mark_pending(tl_session *session, uint32_t slot, int64_t tick) {
  if (tl_bit_test(session->pending.items, slot)) return;
  tl_bit_set(session->pending.items, slot);
  session->slots.items[slot].waiting_since = tick;
}

static inline void tl_prefetch_slot(const tl_session *session, uint64_t slot) {
  __builtin_prefetch(&session->slots.items[slot]);
  __builtin_prefetch(&session->slots.items[slot].joined);
}

static inline tl_key *tl_slot_key(const tl_replicator *replicator, const tl_slot *slot) {
  return replicator->tracks.all.items[slot->track].key;
}

/* Beside a withheld entity, a ref to a reused id waits: until the client knows that the earlier entity is gone. */
static inline bool tl_slot_must_wait(const tl_replicator *replicator, const tl_session *session, const tl_slot *slot) {
  if (slot->is_withheld) return true;
  if (!session->freed_ids.count || slot->state != TL_SLOT_VIEWED) return false;
  const tl_key *key = tl_slot_key(replicator, slot);
  return tl_points_into(&replicator->world->schema->kinds.items[key->kind], key->lanes, &session->freed_ids);
}

/* records.c. False when out of memory. */
bool tl_record_encode(tl_replicator *replicator, const tl_session *session, uint32_t slot, tl_record *record);
size_t tl_record_width(const tl_record *record);
void tl_record_write(const tl_replicator *replicator, const tl_record *record, tl_writer *writer);

/* schedule.c: encodes into `records`, in slot order, the pending slots that fit; returns whether all did */
void tl_session_warm_pending(const tl_replicator *replicator, const tl_session *session);
bool tl_session_schedule(tl_replicator *replicator, tl_session *session, const tl_allowance *allowance, tl_head *head);

/* packets.c */
void tl_session_write(tl_replicator *replicator, tl_session *session);

/* bulk.c */
void tl_bulk_want(tl_replicator *replicator, tl_session *session, uint32_t slot);
void tl_bulk_send(tl_replicator *replicator, tl_session *session);
void tl_bulk_release(tl_memory *memory, tl_slot *slot);
