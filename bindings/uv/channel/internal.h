/* What the layers of a channel share. From the bottom up, each layer calls only those before it:
 *
 *   socket.c         the failure state, and the transport for plain TCP
 *   web/tls.c        the transport for TLS
 *   admission.c      a server's limits on its connections
 *   web/http.c       HTTP requests and responses
 *   web/upgrade.c    the opening handshake of a WebSocket
 *   web/websocket.c  WebSocket frames
 *   channel.c        a channel on the event loop: framing, hooks, timeouts and closing
 *   dial.c accept.c  the two ways to get a channel
 *
 * A transport moves bytes between the socket and the queues `input` and `output`. Hooks, limits and timeouts work on
 * those two queues alone. In a build with no TLS or WebSocket, without_web.c stands in for web/. */
#pragma once

#include "base/little_endian.h"
#include "base/map.h"
#include "uv/channel/channel.h"
#include "uv/channel/fifo.h"
#include "uv/tcp.h"

enum { TL_LENGTH_BYTES = 4, TL_READ_BYTES = 1 << 16, TL_UPGRADE_PROOF_BYTES = 29 };

#define TL_CLOSED_BY_PEER "the other end closed the connection"

typedef struct ssl_ctx_st tl_tls; /* OpenSSL's SSL_CTX */
typedef struct tl_http_parser tl_http_parser;

typedef struct tl_channel_transport {
  /* Handles the socket's events, with a bounded amount of work. It runs none of the channel's hooks. */
  void (*serve)(tl_channel *channel, int events);
  /* Writes until the system takes no more, and sets `is_blocked` if bytes are left. */
  void (*write)(tl_channel *channel);
  /* Ends the protocol cleanly if it can, and closes the socket. */
  void (*release)(tl_channel *channel);
} tl_channel_transport;

/* Where a dialled channel goes. This outlives the channel if the name is still being looked up. */
typedef struct tl_dial_target {
  uv_getaddrinfo_t lookup;
  tl_channel *channel; /* NULL once the channel is freed */
  bool is_looking_up;
  struct addrinfo *found; /* or NULL, if the channel was given its address */
  void (*also_found)(void *context, const tl_address *address);
  char name[256], port[6], authority[264];
  char proof[TL_UPGRADE_PROOF_BYTES]; /* the Sec-WebSocket-Accept to expect; "" until the upgrade is requested */
  char path[];
} tl_dial_target;

struct tl_channel {
  uv_timer_t timer; /* closing it frees the channel */
  uv_poll_t *poll;
  int descriptor, events;
  const tl_channel_transport *stream;    /* plain TCP or TLS */
  const tl_channel_transport *transport; /* `stream`, or WebSocket on top of it; NULL with no socket */
  tl_channel_config config;
  tl_channel_hooks hooks;
  void *owner; /* the context, until the channel is opened */
  tl_address remote;

  tl_fifo input, output;           /* framed messages; those of a WebSocket are behind a length here */
  tl_fifo wire_input, wire_output; /* HTTP and WebSocket, as they are on the stream */
  size_t partial_input;            /* bytes at the end of `input`, of a message whose end is known not to have come */
  size_t partial_output;           /* bytes at the start of `output`, of a message whose start has been sent */

  /* The stages of its life, in order. */
  bool is_connected; /* TCP is up */
  bool has_stream;   /* any TLS handshake is over */
  bool is_ready;     /* any WebSocket upgrade is over */
  bool is_opened;    /* the `opened` hook has run */
  bool is_closed;

  bool is_blocked;      /* it waits for the socket to be writable */
  bool cannot_write;    /* a write failed, but what the other end sent is still to be read */
  bool is_in_message;   /* the transport holds part of a message that `input` does not show */
  bool has_responded;   /* it has no owner and only finishes sending a response, so its end is not a refusal */
  bool has_error_reply; /* it has failed, and `wire_output` ends with an HTTP status or close frame that says why */
  bool is_write_shut;   /* its response has been sent, and the socket is shut down for writing */
  bool has_pong, is_ping_due, is_receiving_text;
  double reading_since, blocked_since, timer_due; /* each is INFINITY when it does not apply */

  tl_channel_fault fault;
  int error;       /* see tl_channel_error */
  char cause[320]; /* "" until it has failed */

  tl_dial_target *target;    /* if it was dialled */
  tl_channel_server *server; /* if it was accepted */
  tl_channel *older, *newer; /* in the server's list of handshakes */
  bool is_handshake, is_counted, is_from_proxy;
  uint64_t count_key; /* its entry in the server's `counts`, if `is_counted` */

  tl_tls *tls;
  struct ssl_st *ssl;
};

struct tl_channel_server {
  uv_timer_t timer; /* ends a pause in accepting; closing it frees the server */
  uv_poll_t *poll;  /* NULL once closed */
  int descriptor;
  tl_channel_server_options options;
  tl_http_parser *parser;
  tl_channel *oldest, *newest; /* the list of handshakes: the channels that are not settled */
  uint32_t handshakes;
  double quiet_until; /* no shortage is reported before this */
  tl_memory memory;
  tl_map counts;      /* of connections, by network */
  uint8_t secret[16]; /* for tl_network_hash */
};

static inline bool tl_channel_has_failed(const tl_channel *channel) { return *channel->cause; }
static inline bool tl_channel_is_websocket(const tl_channel *channel) {
  return channel->config.framing == TL_FRAMING_WEBSOCKET;
}

static inline size_t tl_length_read(const uint8_t *at) { return (size_t)tl_load_le(at, TL_LENGTH_BYTES); }
static inline void tl_length_write(uint8_t *at, size_t length) { tl_store_le(at, length, TL_LENGTH_BYTES); }

/* The queues that plain TCP or TLS fills and drains. */
static inline tl_fifo *tl_stream_input(tl_channel *channel) {
  return tl_channel_is_websocket(channel) ? &channel->wire_input : &channel->input;
}
static inline tl_fifo *tl_stream_output(tl_channel *channel) {
  return tl_channel_is_websocket(channel) ? &channel->wire_output : &channel->output;
}

/* Plain TCP or TLS calls this once it can carry data. */
static inline void tl_stream_begin(tl_channel *channel) {
  channel->has_stream = true;
  channel->is_ready |= !tl_channel_is_websocket(channel);
}

/* The size of the next message in `output` with its length prefix, or of the rest of one that is partly sent. */
static inline size_t tl_channel_next_size(const tl_channel *channel) {
  TL_ASSERT(channel->output.size && channel->config.framing != TL_FRAMING_NEWLINE);
  return channel->partial_output ? channel->partial_output
                                 : TL_LENGTH_BYTES + tl_length_read(tl_fifo_front(&channel->output));
}

/* Drops `size` bytes of that message from `output`. */
static inline void tl_channel_note_sent(tl_channel *channel, size_t size) {
  TL_ASSERT(size <= tl_channel_next_size(channel));
  channel->partial_output = tl_channel_next_size(channel) - size;
  tl_fifo_drop(&channel->output, size);
}

/* ---- socket.c ---- */

/* Records a failure, unless there is one already. The loop reports it and closes the channel afterward. */
TL_PRINTF(3) void tl_channel_fail(tl_channel *channel, tl_channel_fault fault, const char *format, ...);
void tl_channel_fail_memory(tl_channel *channel);

/* Fails the channel, and returns false, if a message of that size is over the limit. */
bool tl_channel_check_size(tl_channel *channel, uint64_t size);

extern const tl_channel_transport tl_plain_transport;

/* ---- web/tls.c ---- */

tl_status tl_tls_for_server(const char *certificate, const char *private_key, tl_tls **tls, tl_error *error);
tl_status tl_tls_for_client(const char *trusted, tl_tls **tls, tl_error *error);
tl_tls *tl_tls_share(tl_tls *tls); /* adds a reference */
void tl_tls_release(tl_tls *tls);
extern const tl_channel_transport tl_tls_transport;

/* ---- certificate.c ---- */

/* The TLS context of the certificate now in force, or NULL for NULL. */
tl_tls *tl_certificate_tls(const tl_certificate *certificate);

/* ---- admission.c ---- */

/* Counts the channel against its address, and fails it if that is over the limit. */
void tl_admission_count(tl_channel *channel, bool is_proxied_request);

/* For a request with a proxy's headers. A trusted proxy's channel is then counted under its client's address. */
void tl_admission_note_forwarding(tl_channel *channel, const char *forwarded_for, bool is_upgrade);
void tl_admission_begin_handshake(tl_channel *channel);

/* Takes a closing channel out of its server's list and counts. */
void tl_admission_remove(tl_channel *channel);

/* Tells the server's owner why connections cannot be accepted, at most every 10 s. `cause` is an errno. */
void tl_admission_warn(tl_channel_server *server, int cause);
void tl_admission_fail_out_of_files(tl_channel *channel);

/* ---- web/http.c and web/websocket.c ---- */

tl_status tl_http_parser_create(tl_http_parser **parser, tl_error *error);
void tl_http_parser_destroy(tl_http_parser *parser);
tl_status tl_websocket_check_built(tl_error *error);
extern const tl_channel_transport tl_websocket_transport;

/* ---- channel.c ---- */

tl_channel *tl_channel_create(uv_loop_t *loop, const tl_channel_config *config, const tl_channel_hooks *hooks,
                              void *context);

/* Gives the channel its socket, which may still be connecting. */
void tl_channel_start(tl_channel *channel, int descriptor);

/* Fails the channel if a timeout has passed. */
void tl_channel_check_deadlines(tl_channel *channel);

/* Ends a callback of the loop: closes the channel and runs its last hook if it has failed, and else flushes it. */
void tl_channel_finish_turn(tl_channel *channel);

/* Frees the target. If a lookup is under way, cancels that instead, and its callback must call this again. */
void tl_dial_target_release(tl_dial_target *target);
