/* The inside of the server, which only core/server includes.
 *
 * A tick has two halves. entity_pass.c makes keyframes, once for each entity that is awake. Then client_pass.c brings
 * each client's view up to date, and copies the keyframes that the client lacks into packets. */
#pragma once

#include "link/drain.h"
#include "server/authority/ledgers.h"
#include "server/keyframes/tracks.h"
#include "server/session.h"

/* One slot's encoded update. */
typedef struct tl_record {
  tl_encoded encoded;
  tl_keyframe *keyframe; /* NULL for a leave */
  uint32_t slot;
  uint32_t age; /* of a difference, in ticks */
} tl_record;

/* A difference that was encoded on this tick, for other clients with the same baselines. */
typedef struct tl_encoding {
  const tl_keyframe *keyframe;
  tl_baselines baselines;
  uint64_t word; /* or the offset: see tl_encoded */
  uint32_t bits : 31, is_plain : 1;
  uint32_t age;
  uint64_t era; /* the worker's, when it was encoded */
} tl_encoding;

enum { TL_ENCODINGS = 1024, TL_LAGS = 130 };

/* What one worker has sent on this tick. */
typedef struct tl_send_counts {
  uint64_t state_bits, wire_bytes, packets;
  uint64_t tier_bits[TL_TIERS_MAX], tier_updates[TL_TIERS_MAX];
} tl_send_counts;

/* One thread's state. A function that takes a worker may run on any thread, for a session or entity that no other
 * thread is working on. A function that changes the server runs on the main thread, and borrows the first worker. */
typedef struct tl_worker {
  TL_ALIGNED(TL_CACHE_LINE) struct tl_server *server;
  tl_track_worker track_worker;
  tl_bytes seen; /* by spot of the grid: `stamp` if the client that is being scanned has its entity */
  uint8_t stamp;
  tl_indexes candidates;           /* entities that may enter views: see tl_interest */
  tl_heap heap;                    /* scratch, which each user leaves empty */
  tl_heap postponed;               /* slots of the view that is being updated, the deepest child first */
  tl_bytes arena;                  /* the bits of long records */
  uint64_t era;                    /* how often the arena has been emptied, which makes `encodings` stale */
  TL_ARRAY(tl_encoding) encodings; /* by a hash of their keyframes; more for more clients, up to TL_ENCODINGS */
  TL_ARRAY(tl_record) records;     /* chosen for the client that is being written */
  tl_words chosen;                 /* a bit for the slot of each of those that is yet to be packed */
  int64_t messages, messages_max;  /* how many dialect messages those records make, and how many the client can take */
  tl_bytes outbox;                 /* the bytes of `datagrams` */
  TL_ARRAY(tl_datagram) datagrams;
  tl_words picked_by; /* by broadcast: the last client to pick it up on this tick */
  TL_ARRAY(tl_queued_message) sorting;
  tl_send_counts counts;
  uint64_t changed_smooth; /* not 0 if something has moved on this tick */
  int64_t oldest_horizon;  /* among the clients that it has served on this tick */
  uint32_t lags[TL_LAGS];  /* how many of those were sent records with a horizon that many ticks ago */
} tl_worker;

static inline void tl_worker_empty_arena(tl_worker *worker) { worker->arena.count = 0, worker->era++; }

enum { TL_BY_PLACE, TL_BY_OWNER, TL_CHAINS };

typedef struct tl_arrival_entry {
  double at[3];
  uint32_t entity, layer;
  uint32_t next[TL_CHAINS]; /* + 1, as are the heads */
  bool is_for_all;          /* and not only for the clients that were refused it */
} tl_arrival_entry;

/* The entities that may have gained viewers on this tick. */
typedef struct tl_arrivals {
  tl_indexes entities; /* all whose relevance is dirty */
  TL_ARRAY(tl_arrival_entry) chained;
  tl_indexes heads; /* two hash tables of `mask` + 1 chains: by place, and by owner */
  uint32_t mask;
  uint32_t everywhere; /* the chain of those that are seen from any place */
  uint32_t levels;     /* a bit for each level of the grid that has arrivals */
} tl_arrivals;

/* A client that is being kicked, or whose host is closing, and that is still owed reliable events. */
typedef struct tl_departure {
  tl_client_id id;
  uint64_t reliable_end; /* the position in its message queue after the last of those */
  uint64_t stream_end;   /* the same in the reliable stream, once they are in it */
  uint32_t copies;       /* how often they were sent while no acknowledgement could come */
  bool is_new;
  tl_drain drain;
} tl_departure;

struct tl_server {
  tl_server_hooks hooks;
  tl_world *world;
  tl_rules *rules;
  double now;
  tl_worker *workers; /* one for each thread of the world's pool */
  tl_work_queue work;

  /* Sessions */
  TL_ARRAY(tl_session *) sessions;
  uint32_t unsorted_count;
  tl_map session_of; /* from a client's id to its place in `sessions` + 1 */
  tl_id_source client_ids;

  /* The entity pass */
  tl_tracks tracks;
  tl_keyframe *blank;         /* the baseline of a record that is sent whole */
  tl_words deferred_entities; /* those that the main thread must finish */
  uint32_t first_animated;    /* the word of entities that is animated first, so that all get their share of Lua */

  /* The client pass */
  TL_ARRAY(tl_session *) pass_order;
  tl_bytes is_deferred;    /* by place in that order: the session waits for the main thread */
  uint32_t first_served;   /* the session that goes first, so that all get their share of Lua */
  uint32_t last_with_time; /* the last place in the order at which Lua still had time */

  /* Interest management */
  tl_arrivals arrivals;
  int64_t motion_tick;        /* the last tick after which a routine refresh could find anything new */
  int64_t smooth_read_tick;   /* the last tick on which `classify` was known to read a smooth field */
  bool classify_reads_smooth; /* under the rules in force, or those that some views still have */
  bool must_rebuild_levels;   /* of the grid, for new rules */
  tl_words smooth_changed;    /* entities with a change to a smooth field that a `when` has yet to test */

  /* Messages and authority */
  const tl_schema *input_types, *event_types; /* or NULL */
  tl_broadcasts broadcasts;
  uint32_t serial; /* of the messages that are sent now. It wraps. */
  uint32_t max_event;
  uint32_t first_delivered;      /* the session whose messages the game gets first */
  bool has_message_queues;       /* some session has had one */
  tl_unpacked unpacked, made_up; /* a client's message, and the input in place of a missing one */
  tl_prediction_settings prediction;
  uint32_t prediction_version; /* counts the changes to that */
  bool has_simulation;
  tl_authority authority;
  TL_ARRAY(tl_departure) departures;
  bool is_closing;
  bool is_mute;       /* this tick decides what each client may see, and sends nothing */
  bool is_unattended; /* the embedder is blocked, and hands over no packets */

  /* Statistics */
  uint64_t state_bits, tier_bits[TL_TIERS_MAX];
  tl_host_stats stats;
  tl_tier_stats tier_stats[TL_TIERS_MAX];
};

static inline uint32_t tl_worker_count(const tl_server *server) {
  return server->workers ? (uint32_t)tl_max(server->world->thread_pool.size, 1) : 0;
}

static inline double tl_ticks_in(const tl_server *server, double seconds) { return seconds * server->rules->tick_rate; }

/* The most inputs of one name that are applied on one tick: a tenth of a second's, which jitter may have bunched up. */
static inline double tl_input_credit_max(const tl_server *server) { return 1 + fmax(tl_ticks_in(server, 0.1), 1); }

void tl_server_update_entities(tl_server *server); /* the entity pass */
void tl_server_serve_sessions(tl_server *server);  /* the client pass */
void tl_sessions_sort(tl_server *server);
