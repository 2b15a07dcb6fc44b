/* The server turns a world into packets for its clients, and takes in what they send. It does no I/O: time and bytes
 * are passed in, and bytes go out through each client's transport.
 *
 * Bindings see the server and its sessions only through this header, sink.h, inspect.h, animation/animator.h,
 * authority/authority.h and authority/rewind.h. */
#pragma once

#include "policy/conflict.h"
#include "policy/rules.h"
#include "protocol/message_fields.h"
#include "protocol/messages.h"
#include "protocol/prediction.h"
#include "protocol/user_data.h"
#include "tidelock/host.h"
#include "world/world.h"

typedef struct tl_server tl_server;
typedef struct tl_session tl_session; /* all that the server keeps for one client */
typedef struct tl_sink tl_sink;       /* how a client's updates are encoded: see sink.h */

/* A packet that waits to be sent, as a range of a buffer. */
typedef struct tl_datagram {
  tl_session *session;
  uint32_t offset, size;
} tl_datagram;

/* What carries a client's packets. Each function gets the player's `transport`. */
typedef struct tl_transport_kind {
  void (*send)(void *transport, const uint8_t *bytes, size_t size);
  /* If set, it replaces `send`. Several threads may call it at once, but never for the same session. */
  void (*send_many)(const uint8_t *buffer, const tl_datagram *datagrams, uint32_t count);
  void (*hang_up)(void *transport); /* has the session closed before the next tick */
  void (*detach)(void *transport);  /* lets go of the session, whose client has reconnected by another transport */
  /* Set only for the embedder's own transport: takes bytes that the embedder has received. */
  tl_status (*receive)(void *transport, const uint8_t *bytes, size_t size, tl_error *error);
  uint32_t message_max; /* the most bytes that `receive` takes */
  bool is_stream;
} tl_transport_kind;

/* The part of a session that outlasts a reconnection. Bindings may read all of it, and set what follows `sink`. */
typedef struct tl_player {
  tl_client_id id;
  tl_id avatar_id;
  uint32_t avatar; /* the avatar's index in the world, or 0 */
  bool is_spectator;
  const char *identity, *role;
  const tl_sink *sink;
  const tl_transport_kind *transport_kind; /* NULL while the client is away */
  void *transport;
  bool is_blocked;         /* the transport can take nothing now */
  bool is_late;            /* its latency has been warned of */
  uint32_t reconnect_slot; /* its place among the clients that are away */
  uint32_t state_id;       /* see tl_state_id */
  uint64_t ticket;         /* a hash of the secret that it reconnects with, or 0 */
  uint64_t takeover_key;   /* a hash of its identity and role, if a new connection with those may take over; or 0 */
} tl_player;

/* How the server reaches the game and the policy's Lua. Each function gets `context`. */
typedef struct tl_server_hooks {
  void *context;
  /* A client's input or event is due. Pass it through tl_session_clear_refs before the game sees it. */
  void (*input)(void *context, tl_session *session, tl_unpacked *input);
  void (*event)(void *context, tl_session *session, tl_unpacked *event);
  void (*avatar_changed)(void *context, const tl_client_info *client);
  void (*let_go)(void *context, tl_session *session); /* a closing server owes that client nothing more */
  void (*log_error)(void *context, const char *what, const char *message);
  /* The kind's `check` rule: DONE, INVALID_STATE, or STALE if the rule itself failed. It may replace the fields. */
  tl_answer (*check_write)(void *context, const tl_kind *kind, const tl_state *entity, const tl_client_info *client,
                           const tl_field_value **fields, size_t *count);
  /* A field's conflict function. `merged` is set for TL_MERGED, and lasts until the next hook is called. */
  tl_outcome (*resolve)(void *context, const tl_kind *kind, int field, const tl_contender *held,
                        const tl_contender *incoming, tl_value *merged);
  bool (*awaits_rollback)(void *context); /* the policy has failed, and an earlier version is about to replace it */
  void (*ticket)(void *context, tl_session *session, const uint8_t *ticket); /* it came as a message */
  /* Steps a client's avatar in place of a missing input. Returns whether that has done more than change its fields. */
  bool (*fill)(void *context, tl_session *session, const tl_state *input, int64_t tick);
} tl_server_hooks;

typedef struct tl_server_options {
  const tl_schema *input_types, *event_types; /* borrowed; either may be NULL */
  uint32_t max_event;                         /* bytes */
  tl_server_hooks hooks;
} tl_server_options;

/* The server borrows the world, and the rules until it is given others. NULL or false when out of memory. */
tl_server *tl_server_create(tl_world *world, tl_rules *rules, const tl_server_options *options);
bool tl_server_set_rules(tl_server *server, tl_rules *rules);
void tl_server_destroy(tl_server *server);

/* A tick is these calls in order, with the game's own tick before tl_server_tick. Real time is in seconds; pass a
 * negative number if time is simulated. The packets wait until they are flushed to the transports. */
void tl_server_begin_tick(tl_server *server, double real_time);
void tl_server_take_messages(tl_server *server);
void tl_server_tick(tl_server *server, double now);
void tl_server_flush(tl_server *server);

double tl_server_now(const tl_server *server); /* as given to the last tick */

/* The running counters, to which bindings add what they count; and a copy of them with the totals filled in. */
tl_host_stats *tl_server_counters(tl_server *server);
void tl_server_statistics(tl_server *server, tl_host_stats *stats);

/* Sends an event to one client, or with NULL to all. Returns the first client whose queue is full, or 0. */
tl_client_id tl_server_send(tl_server *server, tl_session *only, tl_blob *message, tl_id about, bool is_unreliable);

/* Sessions. Their order changes on a tick, and when one closes. */
uint32_t tl_server_session_count(const tl_server *server);
tl_session *tl_server_session(const tl_server *server, uint32_t index);
tl_session *tl_session_find(const tl_server *server, tl_client_id id); /* or NULL */
tl_status tl_session_require(const tl_server *server, tl_client_id id, tl_session **session, tl_error *error);
tl_id_source *tl_server_client_ids(const tl_server *server);

/* NULL when out of memory. The caller then gives the player a transport. */
tl_session *tl_session_open(tl_server *server, const char *identity, const char *role, const tl_sink *sink);
void tl_session_close(tl_server *server, tl_session *session);

/* The client is away, until its player has a transport again and is not blocked. The session stays whole and follows
 * the world, but sends nothing. */
void tl_session_suspend(tl_server *server, tl_session *session);

/* The seconds since the client last acknowledged a new packet; and whether that is so long that it may have crashed. */
double tl_session_silence(const tl_server *server, const tl_session *session);
bool tl_session_is_silent(const tl_server *server, const tl_session *session);

/* Readies a session for a new connection of the client that holds its state. False if it cannot go on from there. */
bool tl_session_resume(tl_server *server, tl_session *session);

/* Readies a session for a new connection, which gets everything anew, and the reliable events that were never sent. If
 * that runs out of memory, close it. */
bool tl_session_restart(tl_server *server, tl_session *session);

tl_player *tl_player_of(const tl_session *session);
tl_client_info tl_session_info(const tl_server *server, const tl_session *session);

/* Where a client sees from. The avatar is given by its index, or 0 for none. */
void tl_session_set_avatar(tl_server *server, tl_session *session, uint32_t index);
void tl_session_set_spectator(tl_session *session, bool is_spectator);
tl_status tl_session_set_viewpoints(const tl_server *server, tl_session *session, const tl_viewpoint *viewpoints,
                                    size_t count, tl_error *error);

/* Prediction. Inputs are meant for ticks if the game simulates on each, or the policy asks for it. */
void tl_server_set_has_simulation(tl_server *server, bool has_simulation);
bool tl_server_may_predict(const tl_server *server, const tl_kind *kind);
uint64_t tl_session_id_secret(const tl_session *session); /* see tl_prediction_settings; 0 if it has none */
const tl_correction_count *tl_session_corrections(const tl_session *session, size_t *count); /* as it last reported */

/* Within the `input` hook: the tick that the input counts from, and its sequence. */
int64_t tl_session_input_tick(const tl_server *server, const tl_session *session);
uint64_t tl_session_input_sequence(const tl_session *session);

/* Takes in a client's packet. False if it is malformed. */
bool tl_session_receive(tl_server *server, tl_session *session, const uint8_t *bytes, size_t size, double now);
void tl_session_prefetch_receive(const tl_session *session);

/* Whether events or writes have come from the client that the game is still to get. */
bool tl_session_has_messages(const tl_server *server, const tl_session *session);

/* Stops taking from a client, and hangs up once it has its reliable events. `cause` is for the log, and must last.
 * False when out of memory. */
bool tl_session_kick(tl_server *server, tl_session *session, const char *cause);
const char *tl_session_kick_cause(const tl_session *session); /* NULL unless it is kicked */

/* Ends the game. Later ticks serve the last world, and let each client go once it has its reliable events. */
void tl_server_begin_closing(tl_server *server);
bool tl_server_is_closing(const tl_server *server);
bool tl_server_has_departures(const tl_server *server); /* clients that are still owed events */

/* While the embedder is blocked, its own transports bring no acknowledgements, so messages are repeated instead. The
 * first call has that done from now on. The second has it done once, and returns whether any client needed it. */
void tl_server_stop_awaiting_embedder(tl_server *server);
bool tl_server_repeat_to_embedder(tl_server *server);
