/* A client's connection: it opens a transport with each token, watches it, and asks for a new token when it is lost.
 * It does no I/O itself. bindings/client has the transports on sockets, bindings/web/link.c the browser's, and
 * caller_transport.c those on the caller's callbacks. */
#pragma once

#include "client/client.h"
#include "link/happy_eyeballs.h"
#include "link/netcode/client.h"

typedef struct tl_client_connection tl_client_connection;

/* One way to reach a host. Each attempt opens it anew. `poll`, `update` and `close` may be NULL. */
typedef struct tl_client_transport {
  tl_status (*open)(tl_client_connection *self, const tl_public_token *token, tl_error *error); /* closed if it fails */
  void (*send)(tl_client_connection *self, const uint8_t *bytes, size_t size);
  void (*poll)(tl_client_connection *self);                      /* takes in what has arrived, without an event loop */
  const char *(*update)(tl_client_connection *self, double now); /* returns the disconnect reason, or NULL */
  void (*close)(tl_client_connection *self, bool says_goodbye);
} tl_client_transport;

/* When a lost connection is tried again. Each attempt needs a fresh token. */
typedef struct tl_retry {
  enum { TL_RETRY_IDLE, TL_RETRY_WAITING, TL_RETRY_ASKING } stage;
  uint32_t attempts, attempts_max; /* since the client was last connected; with no maximum it never retries */
  uint32_t refusals;               /* of its tokens, in a row */
  double due_at;
} tl_retry;

/* Times a link out by the host's silence, allowing for pauses of the client's own thread. What waited in the socket
 * during a pause may be old, and the host has heard nothing in that time either. */
typedef struct tl_link_timeout {
  double seconds;       /* the token's; 0 or less for none */
  bool paused_too_long; /* a pause was longer than the timeout */
  double heard_at, resumed_at;
  double deferred_until; /* a transport that cannot poll sets this, to take in what waited through such a pause */
} tl_link_timeout;

struct tl_client_connection {
  tl_client *client;
  const tl_client_transport *transport;
  tl_client_options options;
  double (*clock)(void *context); /* in seconds; its context is that of the options */
  uint8_t own_ticket[TL_TICKET_BYTES];
  const uint8_t *ticket; /* that one, to present with every token; NULL while the game has no use for it */
  uint32_t state_id;     /* of the state that the client holds, or 0 */
  uint64_t reads;        /* of the host's messages */
  bool is_open, is_established;
  bool has_paused; /* the thread was held up since the transport was last polled */
  int32_t token_timeout;
  double backlog_seconds; /* after a pause, how long the transport takes to hand over what arrived meanwhile */
  tl_link_timeout timeout;
  tl_retry retry;
  tl_netcode_client netcode; /* for a transport of datagrams */
  tl_stream_client stream;   /* for a transport of streams, as is `race` */
  tl_happy_eyeballs race;
};

static inline double tl_connection_now(const tl_client_connection *self) { return self->clock(self->options.context); }

/* Makes a client with a zeroed connection of `size` bytes, which starts with this struct. NULL when out of memory.
 * The driver's `send` is tl_connection_send, and its `close` releases the connection. */
tl_client_connection *tl_connection_create(const tl_client_options *options, size_t size,
                                           const tl_client_driver *driver, double (*clock)(void *context));
void tl_connection_send(void *connection, const uint8_t *bytes, size_t size);

tl_status tl_connection_read_token(const uint8_t *bytes, tl_public_token *token, tl_error *error);

/* Makes the first attempt. A client that its host has attached has a zeroed token. */
tl_status tl_connection_start(tl_client_connection *self, const tl_client_transport *transport,
                              const tl_public_token *token, tl_error *error);

/* A transport calls this for each of the host's messages that it takes in, with the payload if there was one. */
void tl_connection_take(tl_client_connection *self, tl_stage stage, const uint8_t *bytes, size_t size, double now);

/* Call it whenever the thread runs, so that pauses are noticed. Returns the time. */
double tl_connection_wake(tl_client_connection *self);

/* Updates the transport, and closes it if it has ended or timed out. */
void tl_connection_watch(tl_client_connection *self, double now);

/* Does tl_connection_watch, and then says goodbye or asks for a token if either is due. */
void tl_connection_keep_up(tl_client_connection *self, double now);
void tl_connection_close(tl_client_connection *self, bool says_goodbye);

/* The `update` of any transport of streams. */
const char *tl_streams_update(tl_client_connection *self, double now);

/* caller_transport.c */

/* Packets go as they are through `send` in the options, to a host that has attached the client. */
extern const tl_client_transport tl_attached_transport;

/* Whether the client's packets go through `send` in its options. */
bool tl_connection_is_attached(const tl_client *client);

/* The parts of a transport of netcode datagrams that do not depend on what carries them. */
void tl_datagrams_open(tl_client_connection *self, const tl_public_token *token, tl_send_datagram *send);
void tl_datagrams_take(void *connection, const tl_address *from, const uint8_t *bytes, size_t size);
void tl_datagrams_send(tl_client_connection *self, const uint8_t *bytes, size_t size);
const char *tl_datagrams_update(tl_client_connection *self, double now);
void tl_datagrams_close(tl_client_connection *self, bool says_goodbye);
