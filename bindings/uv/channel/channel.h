/* A channel carries whole messages over TCP, with or without TLS. Hosts, clients, dialects, the inspector and peers all
 * use channels. A WebSocket server also answers plain HTTP. channel/internal.h lists the layers.
 *
 * Hooks run only from the loop or from tl_channel_poll, and may make any call here. */
#pragma once

#include "uv/address.h"
#include "uv/channel/certificate.h"
#include "uv/channel/proxies.h"
#include "uv/loop.h"

typedef struct tl_channel tl_channel;
typedef struct tl_channel_server tl_channel_server;

typedef enum tl_channel_fault {
  TL_CHANNEL_UNREACHABLE, /* dialling failed */
  TL_CHANNEL_UNTRUSTED,   /* TLS failed, as with a wrong certificate */
  TL_CHANNEL_LOST,        /* the other end went away */
  TL_CHANNEL_BROKE_LIMIT  /* a message too large or malformed, or a timeout */
} tl_channel_fault;

typedef struct tl_channel_hooks {
  /* TLS and the upgrade are done. Returns the owner that the other hooks get, or NULL to close it. */
  void *(*opened)(void *context, tl_channel *channel, const tl_address *remote);
  void (*message)(void *owner, const uint8_t *bytes, size_t size);
  /* The last hook; the channel is closed. A dialled channel that never opened passes its context as the owner. */
  void (*closed)(void *owner, tl_channel_fault fault, const char *cause);
  void (*pong)(void *owner); /* may be NULL */
} tl_channel_hooks;

/* How the end of each message is marked. */
typedef enum tl_channel_framing {
  TL_FRAMING_LENGTH,  /* a little-endian u32 length comes before it */
  TL_FRAMING_NEWLINE, /* a newline comes after it, so it must hold none */
  TL_FRAMING_WEBSOCKET
} tl_channel_framing;

/* How a channel behaves. A timeout of 0 never passes. */
typedef struct tl_channel_config {
  tl_channel_framing framing;
  bool is_text;          /* WebSocket messages are text both ways, rather than binary */
  bool has_single_reads; /* the other end takes a message in one read, so no segment or TLS record may end within one */
  bool uses_system_timeout; /* the system buffers all that it can, and ends a connection that is dead for 20 s */
  bool closes_at_once;  /* tl_channel_close closes the socket itself, not on the loop's next turn; not for WebSocket */
  uint32_t message_max; /* a longer message ends the channel as soon as its length shows */
  double read_timeout;  /* for TLS and the upgrade together, and then for each message from its first byte */
  double write_timeout; /* for queued bytes of which the system takes none */
  const tl_allocator *allocator;
} tl_channel_config;

/* Absent headers are "". From a trusted proxy, `host` and `remote` are those that it forwards. */
typedef struct tl_http_request {
  const char *method;
  const char *path;  /* decoded */
  const char *query; /* its arguments, each decoded and ended by a zero byte, then one more zero */
  const char *host, *origin, *authorization;
  bool is_forwarded; /* it has X-Forwarded-For or X-Forwarded-Host, trusted or not */
  tl_address remote;
} tl_http_request;

typedef struct tl_http_exchange tl_http_exchange;

typedef struct tl_channel_server_options {
  tl_channel_config config;
  const tl_certificate *certificate; /* for TLS; or NULL */
  uint32_t handshakes_max;  /* connections that are not settled, as HTTP ones never are; the oldest is dropped */
  uint32_t per_address_max; /* connections from one address; 0 for no limit */
  bool exempts_loopback;    /* from that limit */
  void *context;
  tl_channel_hooks hooks;
  /* A connection ended before it was opened, for a limit, a timeout, its origin or TLS. */
  void (*refused)(void *context, const tl_address *remote, const char *cause);
  bool (*allows_upgrade)(void *context, const tl_http_request *request); /* NULL allows all */
  /* Must call tl_http_respond before it returns. With NULL, every request gets 404. */
  void (*request)(void *context, const tl_http_request *request, tl_http_exchange *exchange);
  const tl_proxies *proxies; /* or NULL; their clients count toward `per_address_max` in their place */
  /* NULL, or text to append to the cause of a refusal: of what looks like a proxy at its limit, and of an origin. */
  const char *proxy_advice, *origin_advice;
  /* If set, is told now and then why connections cannot be accepted, and the remedy. It must not close the server. */
  void (*cannot_accept)(void *context, const char *cause);
  /* NULL, or called each time that accepting fails for lack of a file descriptor. */
  void (*out_of_files)(void *context);
  /* The owner limits connections itself, in `opened`. The server then accepts only one on each turn of the loop, and
   * keeps no file descriptors in reserve. */
  bool owner_sets_limits;
} tl_channel_server_options;

/* `address` gets the port that was bound. What the options point to must outlast the server. */
tl_status tl_channel_listen(uv_loop_t *loop, tl_address *address, const tl_channel_server_options *options,
                            tl_channel_server **server, tl_error *error);

/* Close the server's opened channels first. No hook runs after this. NULL is allowed. */
void tl_channel_server_close(tl_channel_server *server);

/* `headers` is NULL, or names and values in turn, ended by NULL; one with a control character is left out. All is
 * copied. HEAD gets no body, and the connection ends after the answer. */
void tl_http_respond(tl_http_exchange *exchange, int status, const char *content_type, const char *const *headers,
                     const void *body, size_t size);

typedef struct tl_channel_dial_options {
  tl_channel_config config;
  const char *address; /* "name:port", "127.0.0.1:port" or "[::1]:port"; for a WebSocket, a path may follow */
  bool uses_tls;       /* the certificate must be for that name or address */
  const char *trusted; /* a PEM file of the authorities to trust in place of the system's; or NULL */
  void *context;
  tl_channel_hooks hooks;
  /* A channel goes to one address: `remote`, or if that is NULL the name's first. `also_found` is told of the name's
   * others, from the loop and before any hook; it may be NULL. */
  const tl_address *remote;
  void (*also_found)(void *context, const tl_address *address);
} tl_channel_dial_options;

tl_status tl_channel_dial(uv_loop_t *loop, const tl_channel_dial_options *options, tl_channel **channel,
                          tl_error *error);

/* Says that the owner's own handshake is over, so that the channel no longer counts toward `handshakes_max`. */
void tl_channel_settle(tl_channel *channel);

/* Queues a message until the next flush; false when out of memory. The caller bounds the backlog. */
bool tl_channel_send(tl_channel *channel, const uint8_t *bytes, size_t size);

/* Hands what is queued to the system, in as few writes as it can; the rest follows as the loop runs. */
void tl_channel_flush(tl_channel *channel);

/* Bytes that the system has not taken yet. */
size_t tl_channel_backlog(const tl_channel *channel);

/* The backlog, and the bytes that the system has taken but the other end has not acknowledged. */
size_t tl_channel_undelivered(const tl_channel *channel);

/* What has gone wrong, as a libuv code: UV_EMSGSIZE for a message over the limit, UV_ENOMEM, or an error of the socket.
 * Otherwise 0, as when the other end closed cleanly. It may still be called from the `closed` hook. */
int tl_channel_error(const tl_channel *channel);

/* Reads and writes what it can without the loop, and runs the hooks. Not for a hook to call. */
void tl_channel_poll(tl_channel *channel);

/* Sends a WebSocket ping, whose answer runs the `pong` hook. Does nothing with another framing. */
void tl_channel_ping(tl_channel *channel);

/* Queued messages are sent first if the system takes them at once, even if the loop only runs to finish closing. No
 * hook runs after this. NULL is allowed. */
void tl_channel_close(tl_channel *channel);
