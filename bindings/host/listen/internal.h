/* The host's own side of its listeners. From the bottom up, the files here are:
 *
 *   tokens.c            issues tokens, and judges their addresses and times
 *   reconnect_slots.c   gives a connection its session, and keeps that while the client is away
 *   listener.c          opens, updates and closes listeners of any kind
 *   channel_server.c    the limits and HTTP pages of a TCP or WebSocket listener
 *   datagrams.c         the native protocol on UDP
 *   streams.c           the native protocol on TCP and WebSocket */
#pragma once

#include "host/listen/listener.h"
#include "link/quota.h"

/* Keeps the session of a client that has no connection. */
typedef struct tl_reconnect_slot {
  tl_client_id id;
  double kept_until;
  bool has_left; /* it will not return, and is kept only until the game has had its last messages */
  bool was_lost; /* it said no goodbye, so a ticket among those messages still keeps its place */
} tl_reconnect_slot;

/* A host's listeners, and what they share. */
typedef struct tl_listeners {
  tl_listener *first; /* the newest */
  tl_used_tokens used_tokens;
  tl_quota log_quota; /* limits the lines logged about connections */
  uint64_t reads;     /* see tl_host_note_read */

  /* reconnect_slots.c */
  TL_ARRAY(tl_reconnect_slot) reconnect_slots;
  tl_map clients_by_ticket; /* from a ticket's keyed hash to a client's id */
  tl_map takeover_counts;   /* how many players have each takeover key */
  uint8_t hash_key[16];
} tl_listeners;

/* ---- listener.c: each calls that function of every listener's kind ---- */

void tl_listeners_poll(tl_host *host);
void tl_listeners_update(tl_host *host, double now);
void tl_listeners_flush(tl_host *host);
void tl_listeners_close(tl_host *host);

/* ---- tokens.c ---- */

double tl_token_now(void); /* in Unix seconds */
tl_token_clock tl_listener_clock(const tl_listener *listener);

/* Whether a token names any of the host's listeners. It is then good at all of those that have its key. */
bool tl_host_is_named(const tl_host *host, const tl_connect_info *info);

/* These two say why a token is stale or early: as text, and as a warning that is logged at a limited rate. */
enum { TL_TOKEN_CAUSE_MAX = 160 };
void tl_listener_explain_token(const tl_listener *listener, tl_netcode_result result, const tl_token_stamp *stamp,
                               char cause[TL_TOKEN_CAUSE_MAX]);
void tl_listener_warn_of_token(void *listener, const tl_address *remote, tl_netcode_result result,
                               const tl_token_stamp *stamp);

/* ---- reconnect_slots.c ---- */

/* What a client has shown by the end of its handshake. */
typedef struct tl_handshake {
  const uint8_t *user_data; /* of its token */
  const uint8_t *ticket;    /* or NULL */
  uint32_t held_state_id;   /* of the state that it still holds, or 0 */
  uint32_t new_state_id;    /* for the state that begins if it does not resume */
} tl_handshake;

/* Whether a handshake may go on. At a full host, it may be that of a client that returns to its place. */
bool tl_host_may_connect(const tl_host *host);

/* Gives the holder of a token its session: the one kept for it, or else a new one. NULL if there is no room. */
tl_session *tl_host_connect(tl_host *host, const tl_handshake *handshake, const tl_transport_kind *transport_kind,
                            void *transport, bool *is_resumed);

/* For a client that presented no ticket, and whose game has now asked for it. */
void tl_host_take_ticket(tl_host *host, tl_session *session, const uint8_t *ticket);

/* The session's transport is gone. If that was an accident, a client that can return has the grace period. */
void tl_host_disconnect(tl_host *host, tl_session *session, bool was_accident);

/* Dismisses the clients that are no longer waited for. */
void tl_reconnect_slots_update(tl_host *host, double now);
