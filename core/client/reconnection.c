#include "client/client.h"

#define FIRST_WAIT 0.25
#define LONGEST_WAIT 10.0
#define TOKEN_WAIT 10.0

/* After a pause, a host that is still there is heard within this and a round trip. */
#define ANSWER_SECONDS 1.0
/* A host sends at least this often on a stream, even to a client that does not read. */
#define FRESH_SECONDS 0.75

/* These retries outlast the second in which a host that has just started refuses tokens that are dated in whole
 * seconds. */
enum { FIRST_CONNECTION_RETRIES = 3 };

const uint8_t *tl_client_allow_retries(tl_client *client, uint32_t attempts_max, const tl_public_token *first) {
  client->retry.attempts_max = attempts_max;
  /* The end of the token's sealed part would do for randomness, but others may have seen that. */
  return memcpy(client->retry.ticket, first->info.down_key, TL_TICKET_BYTES);
}

static bool is_transient(const char *reason) {
  static const char *const transient[] = {"TIMED_OUT",     "CONNECTION_LOST", "NO_ANSWER", "SERVER_FULL",
                                          "TOKEN_EXPIRED", "TOKEN_REFUSED",   "NO_TOKEN"};
  for (size_t i = 0; i < TL_COUNT(transient); i++)
    if (!strcmp(reason, transient[i])) return true;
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
  if (client->stats.connection != TL_DISCONNECTED) tl_inbox_release(&client->receive.inbox, HUGE_VAL);
  tl_connection connection = client->stats.connection;
  retry->stage = TL_RETRY_IDLE;
  if (connection == TL_CONNECTED) retry->attempts = retry->refusals = 0;
  bool is_refusal = !strcmp(reason, "TOKEN_REFUSED");
  /* A host that has restarted refuses the token that was fetched while it was down. It is back, so the wait starts
   * afresh, and that attempt does not count. */
  if (is_refusal && !retry->refusals && retry->attempts) retry->attempts--;
  bool may_retry = connection == TL_CONNECTING ? is_refusal && retry->refusals < FIRST_CONNECTION_RETRIES
                                               : connection != TL_DISCONNECTED && is_transient(reason);
  if (!may_retry || retry->attempts >= retry->attempts_max) {
    /* The host's refusal tells the game more than the lack of another token does. */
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
  TL_ASSERT(retry->attempts && retry->attempts <= retry->attempts_max);
  retry->stage = TL_RETRY_ASKING;
  retry->due_at = now + TOKEN_WAIT;
  return true;
}

bool tl_client_accept_token(tl_client *client) {
  if (client->retry.stage != TL_RETRY_ASKING) return false;
  client->retry.stage = TL_RETRY_IDLE;
  return true;
}

void tl_client_gain_link(tl_client *client, tl_link_timeout *timeout, int32_t seconds, bool is_stream, double now) {
  *timeout = (tl_link_timeout){.seconds = fmax(seconds, 0), .is_stream = is_stream, .heard_at = now, .resumed_at = now};
  if (client->stats.connection == TL_RECONNECTING && !tl_client_start_over(client)) tl_client_out_of_memory(client);
}

bool tl_timeout_wake(tl_link_timeout *timeout, tl_client *client, double now, double backlog) {
  if (!tl_clock_wake(&client->playback.clock, now, backlog)) return false;
  timeout->paused_too_long |= timeout->seconds > 0 && now - client->playback.clock.paused_at > timeout->seconds;
  timeout->resumed_at = now;
  return true;
}

/* On a stream a host says when it gives up, so a recent tick shows that it has not. On UDP it only falls silent. */
void tl_timeout_hear(tl_link_timeout *timeout, const tl_client *client, double now) {
  const tl_clock *clock = &client->playback.clock;
  timeout->heard_at = fmax(timeout->heard_at, tl_clock_earliest_arrival(clock, now));
  if (timeout->is_stream && clock->samples && now + clock->offset - clock->newest < FRESH_SECONDS)
    timeout->paused_too_long = false;
}

bool tl_timeout_has_expired(const tl_link_timeout *timeout, const tl_client *client, double now) {
  return timeout->paused_too_long || (timeout->seconds > 0 && now - timeout->heard_at > timeout->seconds &&
                                      now - timeout->resumed_at > ANSWER_SECONDS + client->stats.rtt);
}
