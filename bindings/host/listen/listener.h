/* A listener is a bound address on which clients connect. This header is what a plug-in needs to add a kind of
 * listener, as the dialects do. Each kind's own struct starts with a tl_listener. */
#pragma once

#include "host/plugin.h"
#include "link/netcode/token.h"
#include "uv/channel/channel.h"

enum { TL_PER_ADDRESS_DEFAULT = 64 };

typedef struct tl_listener tl_listener;

typedef struct tl_listener_kind {
  size_t size; /* of the kind's own struct */
  /* Binds, and puts the real port in `local`. If it fails, `close` is still called. */
  tl_status (*open)(tl_listener *listener, tl_address *local, tl_error *error);
  void (*update)(tl_listener *listener, double now); /* before each tick */
  void (*flush)(tl_listener *listener);              /* after each tick; may be NULL */
  void (*close)(tl_listener *listener);              /* tells the clients, but not the game */
  void (*poll)(tl_listener *listener);               /* reads what has arrived, without running the loop */
  bool takes_tokens;
} tl_listener_kind;

struct tl_listener {
  tl_host *host;
  tl_listen_options options; /* with defaults; of its pointers only `origins` and `files` outlast `open` */

  /* The rest is private to bindings/host. */
  const tl_listener_kind *kind;
  tl_listener *next;
  tl_address local;
  char bound[TL_ADDRESS_TEXT_MAX]; /* `local` as text */

  /* For TCP and WebSocket. */
  tl_certificate *certificate; /* NULL without TLS */
  tl_proxies *proxies;
  bool has_write_timeout; /* the game gave one, so a token's timeout does not lengthen it */
  uint64_t guest_count;

  /* For checking tokens. */
  uint8_t key[TL_KEY_BYTES];
  tl_address public[TL_TOKEN_ADDRESSES_MAX]; /* the addresses by which tokens name this listener */
  uint32_t public_count;                     /* 0 if it takes no tokens */
  double bound_at, running_since;            /* when it was bound, by the wall clock and by tl_now */
  double quiet_on_early, quiet_on_stale;     /* no such token is warned of before these times */
};

/* The native protocol's listeners: one for UDP, and one for TCP and WebSocket. */
extern const tl_listener_kind tl_datagram_listener, tl_stream_listener;

/* The work of tl_host_listen, once the kind is chosen. */
tl_status tl_host_add_listener(tl_host *host, const tl_listener_kind *kind, tl_listen_options options,
                               const char **bound, tl_error *error);

/* Counts a connection that was refused or dropped, and logs why, at a limited rate. `session` may be NULL. */
void tl_listener_report(tl_listener *listener, const tl_address *remote, const tl_session *session, const char *cause);

/* The options for a TCP or WebSocket listener's channel server. The caller adds the hooks, whose context is the
 * listener. */
tl_channel_server_options tl_listener_channel_options(tl_listener *listener);
