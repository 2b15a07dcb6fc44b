/* Where clients come in. Each transport has a kind of listener, whose struct starts with the common one. */
#pragma once

#include "host/plugin.h"
#include "link/netcode/token.h"
#include "uv/channel/channel.h"

enum { TL_PER_ADDRESS_DEFAULT = 64 };

typedef struct tl_listener tl_listener;

typedef struct tl_listener_kind {
  size_t size;
  /* Binds, and puts the real port in `local`. If it fails, `close` is still called. */
  tl_status (*open)(tl_listener *listener, tl_address *local, tl_error *error);
  void (*update)(tl_listener *listener, double now); /* before each tick */
  void (*flush)(tl_listener *listener);              /* after it; may be NULL */
  void (*close)(tl_listener *listener);              /* tells the clients, but not the game */
  void (*poll)(tl_listener *listener);               /* takes in what has arrived, without the loop */
  bool takes_tokens;
} tl_listener_kind;

struct tl_listener {
  tl_listener *next;
  tl_host *host;
  const tl_listener_kind *kind;
  tl_listen_options options; /* with defaults; of its pointers only `origins` and `files` outlast `open` */
  tl_address local;
  tl_address public[TL_TOKEN_ADDRESSES_MAX]; /* a port is 0 until `open` has bound, unless it was given */
  uint32_t public_count;                     /* 0 for a dialect */
  double bound_at, running_since;            /* the same moment, by the wall clock and by tl_now */
  double quiet_on_early, quiet_on_stale;     /* until when it logs no more of such tokens */
  uint8_t key[TL_KEY_BYTES];
  bool has_write_timeout; /* of the game's choosing */
  uint64_t guest_count;
  tl_certificate *certificate; /* NULL without TLS */
  tl_proxies *proxies;
  char bound[TL_ADDRESS_TEXT_MAX];
};

extern const tl_listener_kind tl_datagram_listener, tl_stream_listener;

/* listener.c */

/* The work of tl_host_listen, once the kind is chosen. */
tl_status tl_host_add_listener(tl_host *host, const tl_listener_kind *kind, tl_listen_options options,
                               const char **bound, tl_error *error);

/* Logs why a connection was refused or dropped, unless too many have been just now. `session` may be NULL. */
void tl_listener_report(tl_listener *listener, const tl_address *remote, const tl_session *session, const char *cause);

/* Everything about a channel server but its hooks, which get the listener as their context. */
tl_channel_server_options tl_listener_channel_options(tl_listener *listener);

/* certificates.c: each logs what came of it */
void tl_listener_follow_certificate(tl_listener *listener, double now);

/* addresses.c. The first two come before `open`, and the third after it. */
tl_status tl_listener_read_addresses(tl_listener *listener, tl_error *error);
tl_status tl_listener_check_families(const tl_listener *listener, tl_error *error);
void tl_listener_note_bound(tl_listener *listener);

const tl_listener *tl_host_token_listener(const tl_host *host); /* the newest that takes tokens, or NULL */

/* A token for any of a host's listeners is good at all that have its key. */
bool tl_host_is_named(const tl_host *host, const tl_connect_info *info);

enum { TL_ADDRESS_LIST_MAX = TL_TOKEN_ADDRESSES_MAX * TL_ADDRESS_TEXT_MAX };
void tl_listener_addresses_for_tokens(const tl_listener *listener, char text[TL_ADDRESS_LIST_MAX]);

/* token_times.c */
double tl_token_now(void); /* in Unix seconds */
tl_status tl_listener_take_lifetime(tl_listener *listener, tl_error *error);
void tl_listener_start_clock(tl_listener *listener); /* once it is bound */
tl_token_clock tl_listener_clock(const tl_listener *listener);

/* For a token that is stale or early. The warning is logged unless one like it has been just now. */
enum { TL_TOKEN_CAUSE_MAX = 160 };
void tl_listener_explain_token(const tl_listener *listener, tl_netcode_result result, const tl_token_stamp *stamp,
                               char cause[TL_TOKEN_CAUSE_MAX]);
void tl_listener_warn_of_token(tl_listener *listener, const tl_address *remote, tl_netcode_result result,
                               const tl_token_stamp *stamp);

/* seats.c */

/* Whether a newcomer's handshake should go on: on a full host it may be a player who is coming back. */
bool tl_host_may_connect(const tl_host *host);

/* Gives the holder of a token its session: the one that `ticket` holds, or else a new one. NULL if there is no room. */
tl_session *tl_host_connect(tl_host *host, const uint8_t user_data[TL_USER_DATA_BYTES], const uint8_t *ticket,
                            const tl_transport_kind *transport_kind, void *transport);

/* The session's transport is gone. If that was an accident, a client with a ticket has the grace period to return. */
void tl_host_disconnect(tl_host *host, tl_session *session, bool was_accident);
void tl_reconnect_slots_update(tl_host *host, double now);
void tl_reconnect_slots_destroy(tl_host *host);

/* site.c: the hooks of a WebSocket listener's HTTP side, whose context is the listener */
#define TL_ORIGIN_ADVICE                                                                   \
  "; list another site in origins (--origins), or if it is this one, have its proxy send " \
  "X-Forwarded-Host and list that in trusted_proxies (--trusted-proxies)"
bool tl_site_allows_origin(void *listener, const tl_http_request *request);
void tl_site_answer(void *listener, const tl_http_request *request, tl_http_exchange *exchange);

#define TL_BACKLOG_SILENCE_MAX 12.0 /* seconds */
#define TL_BACKLOG_SECONDS 3.0      /* in which it must arrive */

typedef struct tl_backlog {
  double rate, at;      /* messages in about the last second, and when the last came */
  double owed, owed_at; /* those that a silence held up, and when it ended */
} tl_backlog;

/* Counts one message, and says whether it is to be left out of a quota of that rate. A silence excuses what the client
 * would have sent at its earlier pace, less what the quota itself has saved, so the mean stays within the rate. */
static inline bool tl_backlog_excuses(tl_backlog *backlog, double rate, double now) {
  double silence = fmin(fmax(now - backlog->at, 0), TL_BACKLOG_SILENCE_MAX);
  if (now > backlog->owed_at + TL_BACKLOG_SECONDS) backlog->owed = 0;
  double owed = fmin(1.5 * backlog->rate, rate) * silence - rate * fmin(silence, 1);
  if (owed > 0) backlog->owed += owed, backlog->owed_at = now;
  backlog->owed = fmin(backlog->owed, rate * TL_BACKLOG_SILENCE_MAX);
  backlog->rate = backlog->rate / (1 + silence) + 1;
  backlog->at = now;
  return backlog->owed >= 1 && (backlog->owed--, true);
}
