/* What the parts of a channel share. A carrier moves bytes between the socket and `input` and `output`, which hold
   messages as TCP frames them whatever the wire; hooks, limits and timeouts work on those queues alone. */
#pragma once

#include "base/little_endian.h"
#include "uv/channel.h"
#include "uv/channel/queue.h"

enum { TL_LENGTH_BYTES = 4, TL_READ_BYTES = 1 << 16 };

static inline size_t tl_length_read(const uint8_t *at) { return (size_t)tl_load_le(at, TL_LENGTH_BYTES); }
static inline void tl_length_write(uint8_t *at, size_t length) { tl_store_le(at, length, TL_LENGTH_BYTES); }

#define TL_CLOSED_BY_PEER "the other end closed the connection"

typedef struct tl_tls tl_tls;
typedef struct tl_web tl_web;
typedef struct tl_dialling tl_dialling;

typedef struct tl_carrier {
  /* Takes one bounded turn, and runs none of the channel's hooks. */
  void (*serve)(tl_channel *channel, int events);
  /* Writes until the system takes no more, and says in `is_blocked` whether that happened. */
  void (*write)(tl_channel *channel);
  /* Says goodbye and lets go of the socket. */
  void (*release)(tl_channel *channel);
} tl_carrier;

struct tl_channel {
  uv_timer_t timer; /* closing it frees the channel */
  uv_poll_t *poll;
  int descriptor, events;
  const tl_carrier *carrier;
  tl_channel_terms terms;
  tl_channel_hooks hooks;
  void *owner; /* the context, until it is opened */
  tl_address remote;

  tl_queue input, output;
  tl_queue wire_input, wire_output; /* the bytes of HTTP and WebSocket, as they are on the stream */
  bool has_stream;                  /* any TLS handshake is over */
  bool is_connected, is_ready, is_opened, is_closed;
  bool is_blocked;     /* it waits for the socket to be writable */
  bool cannot_write;   /* what the other end sent before it went is still to be read */
  bool is_in_message;  /* the carrier has part of one that `input` does not show */
  bool is_answered;    /* it has no owner and says no more, so its end is no refusal */
  bool has_last_words; /* it has failed, and `wire_output` ends with why */
  bool is_shut;        /* its answer or its last words have gone */
  bool has_pong, owes_ping;
  double reading_since, blocked_since, timer_due; /* INFINITY when not */

  tl_channel_fault fault;
  char cause[320]; /* set once it has failed */

  tl_channel_server *server;
  tl_channel *older, *newer; /* among the server's handshakes */
  bool is_handshake, is_counted, is_from_proxy;
  uint64_t count_key; /* where the server counts it */
  tl_dialling *dialling;

  tl_tls *tls;
  struct ssl_st *session;
  bool is_taking_text;
  size_t unfinished; /* bytes at the end of `input`, of a WebSocket message whose end is to come */
  size_t unsent;     /* bytes at the start of `output`, of one whose start has gone */
};

/* What the carriers for TCP and TLS fill and drain, and tell when they can. */
static inline tl_queue *tl_stream_input(tl_channel *channel) {
  return channel->terms.is_websocket ? &channel->wire_input : &channel->input;
}
static inline tl_queue *tl_stream_output(tl_channel *channel) {
  return channel->terms.is_websocket ? &channel->wire_output : &channel->output;
}
static inline void tl_stream_begin(tl_channel *channel) {
  channel->has_stream = true;
  channel->is_ready |= !channel->terms.is_websocket;
}

/* channel.c */
tl_channel *tl_channel_create(uv_loop_t *loop, const tl_channel_terms *terms, const tl_channel_hooks *hooks,
                              void *context);
void tl_channel_start(tl_channel *channel, int descriptor); /* gives it the socket, and a carrier */
void tl_channel_unwatch(tl_channel *channel);
void tl_channel_wake(tl_channel *channel);

/* Only notes the first failure; tl_channel_end tells of it and closes, and is for the loop's callbacks alone. */
TL_PRINTF(3) void tl_channel_fail(tl_channel *channel, tl_channel_fault fault, const char *format, ...);
void tl_channel_end(tl_channel *channel);

/* Fails the channel if a message of that size is too long. */
bool tl_channel_admits(tl_channel *channel, uint64_t size);

static inline void tl_channel_fail_memory(tl_channel *channel) {
  tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "out of memory");
}

/* Of the next message in `output`, with its length; or of the rest of one whose start has gone. */
static inline size_t tl_channel_next_size(const tl_channel *channel) {
  return channel->unsent ? channel->unsent : TL_LENGTH_BYTES + tl_length_read(tl_queue_front(&channel->output));
}

/* Drops that many of those bytes. */
static inline void tl_channel_note_sent(tl_channel *channel, size_t size) {
  channel->unsent = tl_channel_next_size(channel) - size;
  tl_queue_drop(&channel->output, size);
}

/* stream.c */
extern const tl_carrier tl_stream_carrier;

/* server.c */
const tl_channel_server_options *tl_server_options(const tl_channel_server *server);
tl_web *tl_server_web(const tl_channel_server *server);
void tl_server_forget(tl_channel *channel);

/* Keeps a failed channel among the handshakes, until the other end has read its last words and closed. */
void tl_server_linger(tl_channel *channel);

/* Fails the channel for want of a file descriptor. */
void tl_server_starve(tl_channel *channel);

/* For a request with a proxy's headers. A trusted proxy's channel becomes its client's, and may then fail the limit. */
void tl_server_take_forwarding(tl_channel *channel, const char *forwarded_for, bool is_upgrade);

/* certificate.c: the pair in force, or NULL for NULL */
tl_tls *tl_certificate_tls(const tl_certificate *certificate);

/* dial.c */
enum { TL_UPGRADE_PROOF_BYTES = 29 };

struct tl_dialling {
  uv_getaddrinfo_t lookup;
  tl_channel *channel; /* NULL once closed */
  bool is_looking_up;
  struct addrinfo *found; /* or NULL, if the channel was given its address */
  void (*also_found)(void *context, const tl_address *address);
  char name[256], port[6], authority[264];
  char proof[TL_UPGRADE_PROOF_BYTES]; /* that a WebSocket's server must give; "" until it is asked */
  char path[];
};

/* Does nothing while the name is being looked up. */
void tl_dial_connect(tl_channel *channel);
void tl_dial_forget(tl_channel *channel);

/* web/tls.c; or without_web.c, as for all below */
tl_status tl_tls_for_server(const char *certificate, const char *private_key, tl_tls **tls, tl_error *error);
tl_status tl_tls_for_client(const char *trusted, tl_tls **tls, tl_error *error);
tl_tls *tl_tls_share(tl_tls *tls);
void tl_tls_release(tl_tls *tls);
const tl_carrier *tl_tls_carrier(void);

static inline const tl_carrier *tl_stream_of(const tl_channel *channel) {
  return channel->tls ? tl_tls_carrier() : &tl_stream_carrier;
}

/* web/context.c: a server's parser of requests */
tl_status tl_web_create(tl_web **web, tl_error *error);
void tl_web_destroy(tl_web *web);

/* web/websocket.c */
tl_status tl_web_check_built(tl_error *error);
const tl_carrier *tl_web_carrier(void);
