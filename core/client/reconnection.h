/* When a client's link counts as lost, and when the client tries again. Each attempt needs a fresh token. */
#pragma once

#include "link/netcode/token.h"
#include "tidelock/client.h"

enum { TL_ATTEMPTS_DEFAULT = 10 };

typedef struct tl_retry {
  enum { TL_RETRY_IDLE, TL_RETRY_WAITING, TL_RETRY_ASKING } stage;
  uint32_t attempts, attempts_max; /* since it was last connected; with no maximum it never retries */
  uint32_t refusals;               /* of its tokens, in a row */
  double due_at;
  uint8_t ticket[TL_TICKET_BYTES];
} tl_retry;

/* Turns retrying on, and returns the ticket to present with every token, this first one too. */
const uint8_t *tl_client_allow_retries(tl_client *client, uint32_t attempts_max, const tl_public_token *first);

/* Call once for each link that ends. It disconnects the client, or has it wait to try again. */
void tl_client_lose_link(tl_client *client, const char *reason, double now);

/* True once for each attempt: ask for a token then. An attempt that gets none in time has failed. */
bool tl_client_wants_token(tl_client *client, double now);

/* Whether the client is waiting for a token. If so, the caller now connects with it or else loses the link. */
bool tl_client_accept_token(tl_client *client);

/* Times a link out by the host's silence, allowing for pauses of the client's own thread. What waited in the socket
 * during a pause may be old, and the host has heard nothing in that time either. */
typedef struct tl_link_timeout {
  double seconds; /* the token's; 0 for none */
  bool is_stream;
  bool paused_too_long; /* a pause was longer than the timeout */
  double heard_at, resumed_at;
} tl_link_timeout;

/* Call once for each link that is established, before its first payload. It starts the timeout, and despawns what an
 * earlier link brought. */
void tl_client_gain_link(tl_client *client, tl_link_timeout *timeout, int32_t seconds, bool is_stream, double now);

/* Call it whenever the thread runs. It calls tl_clock_wake, and returns whether there was a pause. */
bool tl_timeout_wake(tl_link_timeout *timeout, tl_client *client, double now, double backlog);

/* Call it after each message from the host has been taken in. */
void tl_timeout_hear(tl_link_timeout *timeout, const tl_client *client, double now);

/* Take in what has arrived first. */
bool tl_timeout_has_expired(const tl_link_timeout *timeout, const tl_client *client, double now);
