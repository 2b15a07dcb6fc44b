/* The host as its plug-ins see it. Dialects, replay, the inspector and the simulator are built on this header, and the
 * host names none of them. To hear of ticks, clients and messages, a plug-in adds an observer. */
#pragma once

#include "policy/policy.h"
#include "server/server.h"
#include "tidelock/attach.h"
#include "tidelock/messages.h"
#include "uv/loop.h"

/* Each function is optional, and gets the context that the observer was added with. */
typedef struct tl_observer_kind {
  void (*begin_tick)(void *context);  /* before the game gets its clients' messages */
  void (*before_send)(void *context); /* the game has made all of this tick's changes */
  void (*end_tick)(void *context, double game_seconds);
  void (*input)(void *context, const tl_session *session, const tl_unpacked *input);
  void (*event)(void *context, const tl_session *session, const tl_unpacked *event);
  void (*send)(void *context, const tl_send_options *options, const uint8_t *packed, size_t size); /* of an event */
  void (*leave)(void *context, const tl_session *session);
  void (*close)(void *context);   /* the game is over, though ticks may go on for clients that are owed events */
  void (*destroy)(void *context); /* the host is about to be freed */
} tl_observer_kind;

/* A host has at most one observer of each kind, and a NULL context removes it. Any callback may call these two. */
void tl_host_set_observer(tl_host *host, const tl_observer_kind *kind, void *context);
void *tl_host_observer(const tl_host *host, const tl_observer_kind *kind); /* its context, or NULL */

/* The parts of a host. Its options have their defaults filled in, and point to the host's own copies. */
const tl_host_options *tl_host_settings(const tl_host *host);
tl_memory *tl_host_memory(const tl_host *host);
tl_world *tl_host_world(const tl_host *host);
tl_server *tl_host_server(const tl_host *host);
tl_host_stats *tl_host_counters(const tl_host *host);
uv_loop_t *tl_host_loop(const tl_host *host);

/* The policy in force, and the newest version number given out, which is higher after a rollback. */
tl_policy *tl_host_policy(const tl_host *host);
uint64_t tl_host_newest_version(const tl_host *host);
tl_policy_limits tl_host_policy_limits(const tl_host *host);

/* Takes ownership of a policy. If `status` says that it loaded, it becomes the version in force. Otherwise `error`
 * holds the cause, which the host keeps for its statistics. */
tl_status tl_host_adopt_policy(tl_host *host, tl_policy *policy, tl_status status, tl_error *error);

TL_PRINTF(3) void tl_host_log(tl_host *host, tl_log_level level, const char *format, ...);

/* Counts a message read from a socket. tl_host_tick goes on reading for as long as the count rises. */
void tl_host_note_read(tl_host *host);

/* Whether another client may join. */
bool tl_host_has_room(const tl_host *host);

/* Opens a session and runs the game's `join`. An avatar in `who` wins over the game's. NULL if there is no room. */
tl_session *tl_host_admit(tl_host *host, const tl_client_info *who, const tl_sink *sink,
                          const tl_transport_kind *transport_kind, void *transport);

/* Runs the game's `leave`, and closes the session. */
void tl_host_dismiss(tl_host *host, tl_session *session);

/* The work of tl_host_attach for a client of the native protocol, once the options are checked. */
tl_status tl_host_attach_native(tl_host *host, const tl_attach_options *options, tl_client_id *client, tl_error *error);

/* A plug-in that writes the whole world, as replay does, names itself as the driver. That stops the policy's animation
 * and clients' writes. The host never dereferences the pointer. */
void tl_host_set_driver(tl_host *host, const void *driver);
const void *tl_host_driver(const tl_host *host);

/* Stops a host's own clock for good. The caller then ticks it with tl_host_step and tl_server_flush. False if the host
 * has listeners or attached clients, or is simulated already. */
bool tl_host_simulate_time(tl_host *host);
bool tl_host_is_simulated(const tl_host *host);
void tl_host_step(tl_host *host, double now);

/* A new host's ids are secret. The first call makes them the same in every run, unless it has chosen some already. The
 * second makes the later ones secret again, unless the host is simulated. */
void tl_host_repeat_ids(tl_host *host);
void tl_host_hide_ids(tl_host *host);

/* For a language binding. */

void tl_host_hold_ticks(tl_host *host, const bool *is_held); /* no tick begins while *is_held is true */
void tl_host_watch_avatars(tl_host *host, void (*changed)(void *context, const tl_client_info *client));
void tl_host_silence(tl_host *host); /* drops every later line of its log */
void tl_host_reread_certificates(tl_host *host);

/* Starts to drain, and blocks for the few ticks that repeat the attached clients' unacknowledged events. Returns
 * whether any such event remains. */
bool tl_host_repeat_to_attached(tl_host *host);
void tl_host_let_attached_go(tl_host *host); /* hangs up on every attached client */
