/* When a client whose link is lost tries again. Each attempt needs a fresh token. */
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

/* Whether the client is waiting for a token. If so, the caller now dials with it or else loses the link. */
bool tl_client_accept_token(tl_client *client);

/* Call once for each link that is established, before its first payload. What an earlier link brought despawns. */
void tl_client_gain_link(tl_client *client);
