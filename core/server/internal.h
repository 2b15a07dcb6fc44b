/* Turns a world into datagrams for its clients. A tick has two halves: once for each entity that is awake, make its
 * keyframes; then for each client, bring its view up to date and copy the keyframes that it lacks into packets. */
#pragma once

#include "base/heap.h"
#include "link/drain.h"
#include "server/authority/ledgers.h"
#include "server/interest/arrivals.h"
#include "server/keyframes/tracks.h"
#include "server/messages/sends.h"
#include "server/session.h"

/* Some bits in a worker's arena. */
typedef struct tl_encoding {
  const tl_keyframe *keyframe, *base, *older;
  uint32_t offset, bits, age, next;
  bool needs_older;
} tl_encoding;

/* What was sent on this tick. */
typedef struct tl_tally {
  uint64_t state_bits, wire_bytes, packets;
  uint64_t tier_bits[TL_TIERS_MAX], tier_updates[TL_TIERS_MAX];
} tl_tally;

/* One thread's scratch. A function that takes a worker may run on any thread, for a session or entity that no other is
 * working on; one that takes the replicator runs alone, and borrows the first worker. */
typedef struct tl_worker {
  TL_ALIGNED(TL_CACHE_LINE) struct tl_server *server;
  tl_track_worker track_worker;
  tl_bytes seen; /* by entity: `stamp` if the client being surveyed has it */
  uint8_t stamp;
  tl_indexes candidates;
  tl_heap heap;
  tl_bytes arena;
  tl_indexes encoded; /* by track, its newest encoding + 1; perhaps from an earlier tick */
  TL_ARRAY(tl_encoding) encodings;
  TL_ARRAY(tl_record) records;
  int64_t messages, messages_max; /* that those make for a foreign client, and that it has room for */
  tl_bytes outbox;
  TL_ARRAY(tl_datagram) datagrams;
  tl_tally tally;
  bool saw_motion; /* on this tick */
  uint32_t retired_count;
  tl_keyframe *retired[256]; /* baselines to release, once they are in the cache */
} tl_worker;

/* A client that is being kicked, or whose host is closing, and has reliable events still to get. */
typedef struct tl_departure {
  tl_client_id id;
  uint64_t reliable_end, stream_end; /* of what it is owed; the second is known once those parcels are in the stream */
  uint32_t copies;                   /* sent with no hope of an answer */
  bool is_new;
  tl_drain drain;
} tl_departure;

struct tl_server {
  tl_server_hooks hooks;
  tl_world *world;
  tl_rules *rules;
  tl_tracks tracks;
  TL_ARRAY(tl_session *) sessions; /* neighbours together, as they read the same keyframes */
  uint32_t unsorted_count;
  tl_map session_of; /* client id to its place in `sessions` + 1 */
  tl_client_id last_client_id;
  double now;
  tl_keyframe *blank;
  tl_sends sends;
  uint32_t serial;                            /* of the parcels that are sent now. It wraps. */
  bool has_message_queues;                    /* some session has had one */
  const tl_schema *input_types, *event_types; /* or NULL */
  uint32_t first_turn;        /* the session whose view goes first, so that all get their share of Lua */
  uint32_t first_animated;    /* likewise, the word of entities that is animated first */
  uint64_t slot_count;        /* of all sessions, when the rules came */
  int64_t migration_left;     /* on this tick, in slots: how many more may move to new rules before their turn */
  int64_t stirred_tick;       /* the last after which a routine refresh could find anything new */
  bool classify_reads_smooth; /* as the rules had it when the tick began, or those that some views still have */
  int64_t reread_tick;        /* the last on which the rules in force had it */
  bool must_refile;           /* for new rules */
  tl_words drifted;           /* entities with a change to a smooth field that a `when` has yet to test */
  uint64_t state_bits, tier_bits[TL_TIERS_MAX];
  tl_host_stats stats;
  tl_tier_stats tier_stats[TL_TIERS_MAX];

  uint32_t max_event, first_taker; /* the session whose messages are taken first */
  tl_authority authority;
  TL_ARRAY(tl_departure) departures;
  bool is_closing;
  bool is_unattended; /* the embedder is blocked, and hands over no packets */

  tl_worker *workers; /* one for each of the world's crew */

  /* Scratch, for one tick. */
  tl_work_queue shares;
  uint32_t last_turn; /* on which Lua still had time */
  tl_words errands;   /* entities */
  tl_bytes deferred;  /* by turn: sessions that wait for the one thread */
  TL_ARRAY(tl_session *) turns;
  tl_arrivals arrivals;
  tl_heap postponed; /* slots of the session being revised, the deepest in its family first */
  tl_unpacked unpacked;
};

static inline uint32_t tl_worker_count(const tl_server *server) {
  return server->workers ? (uint32_t)tl_max(server->world->thread_pool.size, 1) : 0;
}

/* departures.c, before each tick */
void tl_departures_update(tl_server *server, double now);

/* entities.c and rounds.c: the two halves of a tick */
void tl_server_update_entities(tl_server *server);
void tl_server_serve_sessions(tl_server *server);

/* filing.c. The first begins a tick, and the second is for an entity that has arrived or altered. */
void tl_server_update_filing(tl_server *server, uint32_t words);
void tl_server_choose_level(tl_server *server, uint32_t index);
bool tl_rules_file_alike(const tl_rules *a, const tl_rules *b);

/* session.c */
void tl_sessions_sort(tl_server *server);

/* post.c. NULL when out of memory. */
tl_message_queue *tl_session_messages(tl_server *server, tl_session *session);

/* eyes.c */
void tl_session_look_from(tl_server *server, tl_session *session, uint32_t entity);
void tl_session_follow_viewpoints(const tl_world *world, tl_session *session);

/* audit.c */
void tl_session_checksum(const tl_server *server, tl_session *session, tl_slot_checksum *checksum);
void tl_session_restate(tl_server *server, tl_session *session);

/* throttle.c */
bool tl_session_update_throttle(const tl_server *server, tl_session *session); /* true if Lua must be asked */
void tl_session_ask_throttle(tl_server *server, tl_session *session);

/* Acts on the fates that have been learnt. The first prefetches for the second. */
void tl_session_prefetch_in_flight(const tl_session *session);
void tl_session_settle(tl_worker *worker, tl_session *session);
void tl_worker_release_retired(tl_worker *worker);

/* signals.c: finds the slots whose tracks have news, and has them sent or reviewed */
void tl_session_take_dirty_marks(const tl_server *server, tl_session *session);

/* survey.c: finds, by distance alone, the slots to review and the entities that may enter */
bool tl_session_has_turn(const tl_server *server, const tl_session *session); /* for its routine refresh */

/* Whether its survey depends on what others leave of the tick, so that it is made as it is revised. */
static inline bool tl_relevance_scans_late(const tl_session *session) {
  return session->has_old_rules || session->is_behind;
}
void tl_relevance_scan(tl_worker *worker, tl_session *session, bool migrates);

static inline void tl_session_add_candidate(tl_worker *worker, tl_session *session, uint32_t index) {
  const tl_world *world = worker->server->world;
  TL_PREFETCH(&world->entities.items[index]);
  if (!tl_push(world->memory, &worker->candidates, index)) session->must_refresh = true;
}

/* Whether the next tick may bring the entity into the client's view. */
static inline bool tl_session_may_gain(const tl_server *server, const tl_session *session, uint32_t index) {
  const tl_entity *entity = &server->world->entities.items[index];
  return entity->flags & TL_RELEVANCE_DIRTY || entity->changed & server->rules->watched[entity->kind][TL_OF_ENTITY] ||
         session->must_refresh;
}

/* rounds.c: whether a view with old rules is to move to the new ones on this tick */
bool tl_session_migrates(const tl_server *server, const tl_session *session);

/* views.c: decides what a survey found. The first prefetches for the second. */
void tl_session_prefetch_revision(const tl_server *server, const tl_session *session);
void tl_session_revise(tl_server *server, tl_session *session);

/* slots.c. Only a slot that has no track may be freed on any thread. */
bool tl_slot_open(tl_server *server, tl_session *session, uint32_t entity, unsigned tier, unsigned audience);
bool tl_slot_reopen(tl_server *server, tl_session *session, uint32_t slot, unsigned tier, unsigned audience);
void tl_slot_move(tl_server *server, tl_session *session, uint32_t slot, unsigned tier, unsigned audience);
void tl_slot_free(tl_worker *worker, tl_session *session, uint32_t slot);

/* A new track may have the number, and its key the address, of one that was encoded earlier on this tick. */
void tl_server_forget_encodings(tl_server *server, uint32_t track);

/* An epoch is a power of two of ticks, and lasts one to two seconds. */
static inline unsigned tl_epoch_shift(const tl_server *server) { return server->tracks.glide_shift + 2; }

TL_INLINE uint32_t tl_slot_recent_bits(const tl_slot *slot, uint32_t tick, unsigned epoch_shift) {
  uint32_t epochs = (tick - (slot->sent_tick & UINT32_MAX << epoch_shift)) >> epoch_shift;
  return slot->recent_bits >> (epochs < 31 ? epochs : 31);
}

TL_INLINE void tl_slot_count_sent(tl_slot *slot, uint32_t bits, uint32_t tick, unsigned epoch_shift) {
  slot->recent_bits = tl_slot_recent_bits(slot, tick, epoch_shift) + bits;
  slot->sent_tick = tick;
  slot->was_sent = true;
}

/* Has a slot that is viewed sent whole. */
static inline void tl_slot_restate(const tl_server *server, tl_session *session, uint32_t slot) {
  if (session->slots.items[slot].state != TL_SLOT_VIEWED) return;
  session->slots.items[slot].restates = true;
  tl_slot_mark_pending(session, slot, server->world->tick);
}

static inline tl_keyframe *tl_slot_keyframe(const tl_server *server, const tl_slot *slot) {
  return server->tracks.all.items[slot->track].keyframe;
}

/* endings.c. A slot that has ended may leave its track at once, or once its last values have gone. */
void tl_slot_end(tl_server *server, tl_session *session, uint32_t slot, bool hides_last_values);
void tl_slot_leave(const tl_server *server, tl_session *session, uint32_t slot);
void tl_slot_unchain_id(const tl_server *server, tl_session *session, uint32_t slot);
tl_id tl_slot_id(const tl_world *world, const tl_slot *slot);
int64_t tl_slot_ended_at(const tl_world *world, const tl_session *session, uint32_t slot); /* a tick */

/* The slot + 1 of the last stay of an id before this slot's, if the client has yet to hear it end; or 0. */
uint32_t tl_slot_earlier_stay(const tl_session *session, uint32_t slot, tl_id id);

/* A short life is dropped if it has long had no room, or if it was lost and a later life of its id has been sent. */
bool tl_slot_expire(const tl_server *server, tl_session *session, uint32_t slot);
void tl_slot_note_entry(const tl_server *server, tl_session *session, uint32_t slot);
bool tl_slot_give_up(tl_session *session, uint32_t slot);

/* A reused id, and a ref to one, waits until the client cannot take it for the earlier entity. */
bool tl_slot_awaits_leaving(const tl_server *server, const tl_session *session, const tl_slot *slot);

static inline bool tl_slot_must_wait(const tl_server *server, const tl_session *session, const tl_slot *slot) {
  if (slot->is_withheld) return true;
  return session->freed_ids.count && tl_slot_awaits_leaving(server, session, slot);
}

/* schedule.c: encodes into `records`, in slot order, the pending slots that fit; returns whether all did */
void tl_session_prefetch_pending(const tl_worker *worker, const tl_session *session);
bool tl_session_schedule(tl_worker *worker, tl_session *session, const tl_allowance *allowance, tl_head *head);

/* pack.c: puts records in a packet and notes them as under way; returns how many went in */
uint32_t tl_records_pack(tl_worker *worker, tl_session *session, const tl_record *records, uint32_t count,
                         int64_t sequence, tl_writer *writer);

/* bulk.c */
void tl_bulk_want(tl_server *server, tl_session *session, uint32_t slot);
/* Adds about so many bytes to the stream, and returns whether more are ready. */
bool tl_bulk_admit(tl_worker *worker, tl_session *session, size_t bytes);
void tl_bulk_release(tl_slot_cold *cold);
