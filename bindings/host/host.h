#pragma once

#include <stdatomic.h>

#include "host/authority/authority.h"
#include "link/drain.h"
#include "link/netcode/netcode.h"
#include "policy/policy.h"
#include "server/internal.h"
#include "uv/loop.h"
#include "uv/watch.h"

typedef struct tl_listener tl_listener;
typedef struct tl_attachment tl_attachment;

enum { TL_POLICIES_KEPT = 4 };

/* Loads a saved policy on a thread of its own, so that no tick waits for it. */
typedef struct tl_loader {
  uv_thread_t thread;
  bool is_running, is_wanted;
  atomic_bool is_done;
  tl_policy *policy;
  tl_status status;
  tl_error error;
  int64_t started_at; /* in Unix nanoseconds */
} tl_loader;

typedef struct tl_reconnect_slot {
  tl_client_id id;
  double kept_until;
  bool has_left; /* for good, and only its last messages are still to be taken */
} tl_reconnect_slot;

/* The places of the clients that will reconnect. */
typedef struct tl_reconnect_slots {
  tl_map by_ticket; /* a ticket's keyed hash to its client's id */
  TL_ARRAY(tl_reconnect_slot) empty;
  uint8_t hash_key[16];
} tl_reconnect_slots;

/* A client that is being kicked, or whose host is closing, and has reliable events still to get. */
typedef struct tl_departure {
  tl_client_id id;
  uint64_t reliable_end, stream_end; /* of what it is owed; the second is known once those parcels are in the stream */
  uint32_t copies;                   /* sent with no hope of an answer */
  bool is_new;
  tl_drain drain;
} tl_departure;

/* How fast the host is really ticked, over spans of real time. */
typedef struct tl_tick_meter {
  double began;
  uint32_t ticks;
  double owed; /* ticks that the game may yet make up */
  int streak;  /* spans in a row that were too fast, or if negative too slow */
  double quiet_until;
} tl_tick_meter;

struct tl_host {
  tl_memory memory;
  tl_host_options options; /* with defaults filled in, and its own copy of the policy's path */
  tl_world world;
  tl_server server;
  tl_host_stats stats;
  tl_policy *policies[TL_POLICIES_KEPT]; /* the one in force, then those to go back to */
  tl_policy_limits policy_limits;
  uint64_t last_version, retired_calls;
  bool has_told_failure;
  tl_error policy_error;
  tl_loader loader;
  tl_schema *input_types, *event_types;
  tl_unpacked unpacked;
  tl_bytes event_bytes;
  int64_t quiet_until; /* the tick until which tl_host_log_rarely says nothing */
  tl_authority authority;
  uint32_t first_taker;
  struct tl_history *history;
  struct tl_recorder *recorder;
  const void *replayed; /* the recording that has taken over the world; it may since have been closed */
  struct tl_explainer *explainer;
  struct tl_inspector *inspector;
  tl_bytes watched_paths; /* each ended by a zero */
  uv_loop_t *loop;
  uv_timer_t *timer; /* NULL once a simulation keeps the time */
  uv_prepare_t *rearming;
  double next_tick_at, ticked_at;
  const bool *is_held; /* a binding's, or NULL; while it is true, no tick begins */
  tl_tick_meter meter;
  TL_ARRAY(tl_departure) departures;
  bool is_closing;
  bool is_unattended; /* the embedder is blocked, and hands over no packets */
  tl_watch *watch;
  tl_listener *listeners;
  TL_ARRAY(struct tl_dialect_client *) dialect_clients;
  TL_ARRAY(tl_attachment *) attachments;
  tl_spent spent;
  tl_reconnect_slots reconnect_slots;
  tl_quota reports; /* lines logged about connections */
  uint64_t reads;   /* messages, by all listeners */
};

/* log.c */
TL_PRINTF(3) void tl_host_log(tl_host *host, tl_log_level level, const char *format, ...);
void tl_host_log_rarely(tl_host *host, const char *what, const char *message); /* for what can fail on every tick */

/* clients.c */
tl_client_info tl_host_client_info(const tl_host *host, const tl_session *session);
tl_status tl_host_require_session(tl_host *host, tl_client_id id, tl_session **session, tl_error *error);
bool tl_host_has_room(const tl_host *host);

/* Opens a session and runs the game's join. A given `avatar` wins over the game's. NULL if there is no room. */
tl_session *tl_host_admit(tl_host *host, const char *identity, const char *role, tl_id avatar, const tl_sink *sink,
                          void *transport);
void tl_host_dismiss(tl_host *host, tl_session *session);

/* Whether events or writes have come from it that the game is still to get. */
bool tl_host_has_messages_from(const tl_host *host, const tl_session *session);

/* kick.c. The session must have a post. */
void tl_host_kick_session(tl_host *host, tl_session *session, const char *cause);

/* Once the game has had its say on the tick of the kick. */
void tl_host_tell_of_kick(tl_host *host, tl_session *session);

/* departures.c. Adding one returns false when out of memory. The update comes before each tick is replicated. */
bool tl_departures_add(tl_host *host, const tl_session *session);
void tl_departures_update(tl_host *host, double now);
bool tl_session_is_flushed(const tl_session *session);

/* closing.c */
void tl_host_drain_fully(tl_host *host); /* blocks */

/* Starts to drain, and blocks for the few ticks that repeat what attached clients are owed. Returns whether any is. */
bool tl_host_repeat_to_attached(tl_host *host);
void tl_host_let_attached_go(tl_host *host);
void tl_host_let_go(tl_host *host, tl_session *session); /* of a closing host */

/* tick_meter.c: call it on each tick in real time */
void tl_host_meter_tick(tl_host *host, double now);

/* limits.c: checks those among the options, and fills in their defaults */
tl_status tl_host_take_limits(tl_host *host, tl_host_options *options, tl_error *error);

/* ticker.c */
tl_status tl_ticker_start(tl_host *host, tl_error *error);
void tl_ticker_stop(tl_host *host);

/* A whole tick of a host on real time, now. With `polls` it first reads the sockets, without the loop. */
void tl_ticker_tick(tl_host *host, bool polls);

/* Runs the game's tick and replicates. The datagrams then wait for tl_server_flush. */
void tl_host_step(tl_host *host, double now);

/* versions.c */
tl_status tl_host_load_policy(const tl_host *host, tl_policy **policy, tl_error *error);

/* Takes over the policy, and makes it the next version if `status` says that it loaded. */
tl_status tl_host_adopt_policy(tl_host *host, tl_policy *policy, tl_status status, tl_error *error);

/* After a tick: logs what the policy had to say, and goes back a version if it failed. */
void tl_host_check_policy(tl_host *host);

/* reload.c */
void tl_host_watch_policy(tl_host *host, const tl_policy *attempt);
void tl_host_poll_loader(tl_host *host);
void tl_host_abandon_loader(tl_host *host);

/* messages.c */
tl_status tl_host_copy_types(tl_host *host, tl_error *error);

/* Runs the step and the game's callbacks for the inputs and events that are due. */
void tl_host_take_messages(tl_host *host);

/* attached.c. The first takes in their packets, and lets go of those that have ended. */
void tl_attachments_update(tl_host *host);
bool tl_session_is_attached(const tl_session *session);
void tl_attachments_destroy(tl_host *host);

/* listen/listener.c */
void tl_listeners_poll(tl_host *host);
void tl_listeners_update(tl_host *host, double now);
void tl_listeners_flush(tl_host *host);
void tl_listeners_close(tl_host *host);

/* dialect/foreigner.c. The first takes what they have said, and lets go of those that have ended. */
void tl_dialect_clients_update(tl_host *host);
void tl_dialect_clients_destroy(tl_host *host);

/* dialect/deeds.c. After its inputs have run, and before any client is told what came of them. */
void tl_dialect_client_note_processed(struct tl_dialect_client *self);
