#include "client/client.h"

#define FIRST_WAIT 0.25
#define LONGEST_WAIT 10.0
#define TOKEN_PATIENCE 10.0

/* They outlast the second in which a host that has just started refuses tokens that are dated in whole seconds. */
enum { FIRST_CONNECTION_RETRIES = 3 };

const uint8_t *tl_client_allow_retries(tl_client *client, uint32_t attempts_max, const tl_public_token *first) {
  client->retry.attempts_max = attempts_max;
  /* The end of the sealed part would do for randomness, but others may have seen that. */
  return memcpy(client->retry.ticket, first->info.down_key, TL_TICKET_BYTES);
}

static bool may_pass(const char *reason) {
  static const char *const passing[] = {"TIMED_OUT",     "CONNECTION_LOST", "NO_ANSWER", "SERVER_FULL",
                                        "TOKEN_EXPIRED", "TOKEN_REFUSED",   "NO_TOKEN"};
  for (size_t i = 0; i < TL_COUNT(passing); i++)
    if (!strcmp(reason, passing[i])) return true;
  return false;
}

/* Clients that lost one host together must not come back together. */
static double backoff(const tl_retry *retry, uint32_t failures) {
  uint64_t seed;
  memcpy(&seed, retry->ticket, sizeof seed);
  double share = (double)(tl_mix(seed + failures) >> 11) * 0x1p-53;
  return fmin(FIRST_WAIT * (double)TL_BIT(tl_min(failures, 16)), LONGEST_WAIT) * (1 - share / 4);
}

void tl_client_lose_link(tl_client *client, const char *reason, double now) {
  tl_retry *retry = &client->retry;
  /* A packet that was read later could be the hello, and pass for a new link's. */
  if (client->stats.connection != TL_DISCONNECTED) tl_inbox_release(&client->inbox, HUGE_VAL);
  tl_connection connection = client->stats.connection;
  retry->stage = TL_RETRY_IDLE;
  if (connection == TL_CONNECTED) retry->attempts = retry->refusals = 0;
  bool is_refusal = !strcmp(reason, "TOKEN_REFUSED");
  /* A host that has restarted refuses the token that was fetched while it was down. It is back, so the wait starts
   * afresh, and that attempt does not count. */
  if (is_refusal && !retry->refusals && retry->attempts) retry->attempts--;
  bool may_retry = connection == TL_CONNECTING ? is_refusal && retry->refusals < FIRST_CONNECTION_RETRIES
                                               : connection != TL_DISCONNECTED && may_pass(reason);
  if (!may_retry || retry->attempts >= retry->attempts_max) {
    /* What the host said tells more than that no other token was to be had. */
    bool lacks_another = connection == TL_CONNECTING && retry->refusals && !strcmp(reason, "NO_TOKEN");
    tl_client_disconnect(client, lacks_another ? "TOKEN_REFUSED" : reason);
    return;
  }
  if (connection != TL_CONNECTING) client->stats.connection = TL_RECONNECTING, client->stats.reason = reason;
  retry->stage = TL_RETRY_WAITING;
  retry->due_at = now + backoff(retry, is_refusal ? retry->refusals : retry->attempts);
  retry->refusals = is_refusal ? retry->refusals + 1 : 0;
  retry->attempts++;
}

bool tl_client_wants_token(tl_client *client, double now) {
  tl_retry *retry = &client->retry;
  if (retry->stage == TL_RETRY_IDLE || now < retry->due_at) return false;
  if (retry->stage == TL_RETRY_ASKING) return tl_client_lose_link(client, "NO_TOKEN", now), false;
  retry->stage = TL_RETRY_ASKING;
  retry->due_at = now + TOKEN_PATIENCE;
  return true;
}

bool tl_client_accept_token(tl_client *client) {
  if (client->retry.stage != TL_RETRY_ASKING) return false;
  client->retry.stage = TL_RETRY_IDLE;
  return true;
}

void tl_client_gain_link(tl_client *client) {
  if (client->stats.connection == TL_RECONNECTING && !tl_client_start_over(client))
    tl_client_disconnect(client, "OUT_OF_MEMORY");
}
