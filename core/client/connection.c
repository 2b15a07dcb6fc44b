/* A connection's life: opening its transport, timing it out, trying again with a fresh token, and draining it. */
#include "client/connection.h"

#include "base/error.h"

/* After a pause, what arrived meanwhile is taken in within this. */
#define BACKLOG_SECONDS 0.05
/* After a pause, a host that is still there is heard within this and a round trip. */
#define ANSWER_SECONDS 1.0
/* A host sends at least this often on a stream, even to a client that does not read. */
#define FRESH_SECONDS 0.75

#define FIRST_WAIT 0.25
#define LONGEST_WAIT 10.0
#define TOKEN_WAIT 10.0

/* The first connection's retries outlast the second in which a host that has just started refuses tokens that are dated
 * in whole seconds. */
enum { ATTEMPTS_DEFAULT = 10, FIRST_CONNECTION_RETRIES = 3 };

tl_client_connection *tl_connection_create(const tl_client_options *options, size_t size,
                                           const tl_client_driver *driver, double (*clock)(void *context)) {
  tl_client_connection *self = tl_allocate_from(options->allocator, size);
  if (!self || !(self->client = tl_client_create(options->allocator, driver, self))) return tl_release(self), NULL;
  self->options = *options;
  self->clock = clock;
  self->backlog_seconds = BACKLOG_SECONDS;
  return self->client->connection = self;
}

void tl_connection_close(tl_client_connection *self, bool says_goodbye) {
  if (self->is_open && self->transport->close) self->transport->close(self, says_goodbye);
  self->is_open = self->is_established = false;
}

static tl_status open_transport(tl_client_connection *self, const tl_public_token *token, tl_error *error) {
  TL_ASSERT(!self->is_open);
  self->is_open = true;
  self->token_timeout = token->info.timeout;
  tl_status status = self->transport->open(self, token, error);
  if (status != TL_OK) tl_connection_close(self, false);
  return status;
}

tl_status tl_connection_read_token(const uint8_t *bytes, tl_public_token *token, tl_error *error) {
  if (bytes && tl_token_read(bytes, token)) return TL_OK;
  return tl_fail(error, TL_INVALID, "token: not a Tidelock connect token");
}

tl_status tl_connection_start(tl_client_connection *self, const tl_client_transport *transport,
                              const tl_public_token *token, tl_error *error) {
  const uint8_t *given = self->options.ticket;
  if (self->options.renew)
    self->retry.attempts_max = self->options.attempts ? self->options.attempts : ATTEMPTS_DEFAULT;
  /* The keys are the token's only secret randomness. The game may store the ticket, so it gives away neither. */
  for (size_t i = 0; i < TL_TICKET_BYTES; i++)
    self->own_ticket[i] = given ? given[i] : token->info.up_key[i] ^ token->info.down_key[i];
  if (self->options.renew || given) self->ticket = self->own_ticket;
  self->transport = transport;
  return open_transport(self, token, error);
}

/* The host keeps a lost client's place only if it has a ticket for it. So that is held back until it can be of use. */
tl_status tl_client_ticket(tl_client *client, uint8_t ticket[TL_TICKET_BYTES], tl_error *error) {
  tl_client_connection *self = client->connection;
  if (!self || (self->options.send && !self->options.token))
    return tl_fail(error, TL_INVALID, "only a client with a token has a ticket");
  if (!self->ticket) {
    uint8_t message[1 + TL_TICKET_BYTES] = {TL_MESSAGE_TICKET};
    memcpy(message + 1, self->own_ticket, TL_TICKET_BYTES);
    if (!tl_sender_add(&client->memory, &client->send.stream, message, sizeof message)) return tl_fail_memory(error);
    client->send.has_unsent = true;
    self->ticket = self->own_ticket;
  }
  memcpy(ticket, self->ticket, TL_TICKET_BYTES);
  return TL_OK;
}

static bool is_transient(const char *reason) {
  static const char *const transient[] = {"TIMED_OUT",     "CONNECTION_LOST", "NO_ANSWER", "SERVER_FULL",
                                          "TOKEN_EXPIRED", "TOKEN_REFUSED",   "NO_TOKEN"};
  for (size_t i = 0; i < TL_COUNT(transient); i++)
    if (!strcmp(reason, transient[i])) return true;
  return false;
}

/* Exponential, with jitter so that clients that lost one host together do not come back together. */
static double backoff(const tl_client_connection *self, uint32_t failures) {
  double share = (double)(tl_mix(tl_load_le(self->own_ticket, 8) + failures) >> 11) * 0x1p-53;
  return fmin(FIRST_WAIT * (double)TL_BIT(tl_min(failures, 16)), LONGEST_WAIT) * (1 - share / 4);
}

/* Runs once for each attempt or link that ends. It disconnects the client, or has it wait to try again. */
static void lose_link(tl_client_connection *self, const char *reason, double now) {
  tl_client *client = self->client;
  tl_retry *retry = &self->retry;
  tl_connection_close(self, false);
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
    return tl_client_disconnect(client, lacks_another ? "TOKEN_REFUSED" : reason);
  }
  if (connection != TL_CONNECTING) client->stats.connection = TL_RECONNECTING, client->stats.reason = reason;
  retry->stage = TL_RETRY_WAITING;
  retry->due_at = now + backoff(self, is_refusal ? retry->refusals : retry->attempts);
  retry->refusals = is_refusal ? retry->refusals + 1 : 0;
  retry->attempts++;
}

/* Asks for a token once for each attempt. An attempt that gets none in time has failed. */
static void retry_if_due(tl_client_connection *self, double now) {
  tl_retry *retry = &self->retry;
  if (retry->stage == TL_RETRY_IDLE || now < retry->due_at) return;
  if (retry->stage == TL_RETRY_ASKING) return lose_link(self, "NO_TOKEN", now);
  TL_ASSERT(retry->attempts && retry->attempts <= retry->attempts_max);
  retry->stage = TL_RETRY_ASKING;
  retry->due_at = now + TOKEN_WAIT;
  self->options.renew(self->options.context, self->client);
}

tl_status tl_client_renew(tl_client *client, const uint8_t *bytes, tl_error *error) {
  tl_client_connection *self = client->connection;
  tl_public_token token;
  if (bytes) TL_TRY(tl_connection_read_token(bytes, &token, error));
  if (!self || self->retry.stage != TL_RETRY_ASKING)
    return tl_fail(error, TL_FULL, "the client is not waiting for a token");
  self->retry.stage = TL_RETRY_IDLE;
  if (!bytes || open_transport(self, &token, NULL) != TL_OK)
    lose_link(self, bytes ? "NO_ANSWER" : "NO_TOKEN", tl_connection_now(self));
  return TL_OK;
}

/* The hello alone is not worth waiting for. */
static bool owes_messages(const tl_client *client) {
  return client->transport && client->stats.connection == TL_CONNECTED && client->send.stream.bytes.count &&
         tl_sender_end(&client->send.stream) > client->send.hello_end;
}

bool tl_client_drain(tl_client *client) {
  if (client->connection) {
    client->connection->retry.attempts_max = 0;
    client->connection->retry.stage = TL_RETRY_IDLE;
  }
  if (client->stats.connection == TL_RECONNECTING) tl_client_disconnect(client, client->stats.reason);
  if (owes_messages(client)) {
    double now = client->driver->pump(client->transport);
    tl_client_acknowledge(client, now);
    double answer_time = client->stats.rtt + client->host.report.fastest_period / client->host.tick_rate;
    if (owes_messages(client))
      return tl_drain_has_expired(&client->send.drain, client->send.stream.delivered, answer_time, now);
  }
  client->send.drain = (tl_drain){0};
  return true;
}

void tl_connection_send(void *connection, const uint8_t *bytes, size_t size) {
  tl_client_connection *self = connection;
  if (self->is_established) self->transport->send(self, bytes, size);
}

static double wake_at(tl_client_connection *self, double now) {
  tl_link_timeout *timeout = &self->timeout;
  tl_clock *clock = &self->client->playback.clock;
  if (!tl_clock_wake(clock, now, self->backlog_seconds)) return now;
  self->has_paused = true;
  timeout->paused_too_long |= timeout->seconds > 0 && now - clock->paused_at > timeout->seconds;
  return timeout->resumed_at = now;
}

double tl_connection_wake(tl_client_connection *self) { return wake_at(self, tl_connection_now(self)); }

static void establish(tl_client_connection *self, double now) {
  tl_client *client = self->client;
  bool is_stream = self->options.transport != TL_UDP;
  self->is_established = true;
  self->timeout = (tl_link_timeout){.seconds = self->token_timeout, .heard_at = now, .resumed_at = now};
  bool is_reconnecting = client->stats.connection == TL_RECONNECTING;
  if (is_reconnecting && (is_stream ? self->stream.is_resumed : self->netcode.is_resumed))
    return tl_client_resume(client, now);
  const tl_connect_info *info = is_stream ? &self->stream.token.info : &self->netcode.token.info;
  self->state_id = tl_state_id(info->up_key, info->down_key);
  if (is_reconnecting && !tl_client_start_over(client)) tl_client_out_of_memory(client);
}

void tl_connection_take(tl_client_connection *self, tl_stage stage, const uint8_t *bytes, size_t size, double now) {
  tl_client *client = self->client;
  self->reads++;
  wake_at(self, now);
  if (stage == TL_ESTABLISHED && !self->is_established) establish(self, now);
  if (size) tl_client_take_packet(client, bytes, size, now);
  const tl_clock *clock = &client->playback.clock;
  self->timeout.heard_at = fmax(self->timeout.heard_at, tl_clock_earliest_arrival(clock, now));
  /* On a stream a host says when it gives up, so a recent tick shows that it has not. On UDP it only falls silent. */
  if (self->options.transport != TL_UDP && clock->samples && now + clock->offset - clock->newest < FRESH_SECONDS)
    self->timeout.paused_too_long = false;
}

static bool has_timed_out(const tl_client_connection *self, double now) {
  const tl_link_timeout *timeout = &self->timeout;
  if (!self->is_established || timeout->seconds <= 0 || now < timeout->deferred_until) return false;
  return timeout->paused_too_long || (now - timeout->heard_at > timeout->seconds &&
                                      now - timeout->resumed_at > ANSWER_SECONDS + self->client->stats.rtt);
}

/* A loop runs timers before sockets, and what waited through a pause may hold the host's reason for disconnecting. */
void tl_connection_watch(tl_client_connection *self, double now) {
  if (self->has_paused && self->is_open && self->transport->poll) self->transport->poll(self);
  self->has_paused = false;
  const char *reason = self->is_open && self->transport->update ? self->transport->update(self, now) : NULL;
  if (reason || has_timed_out(self, now)) lose_link(self, reason ? reason : "TIMED_OUT", now);
}

void tl_connection_keep_up(tl_client_connection *self, double now) {
  tl_connection_watch(self, now);
  if (self->client->stats.connection == TL_DISCONNECTED) return tl_connection_close(self, true);
  retry_if_due(self, now);
}

const char *tl_streams_update(tl_client_connection *self, double now) {
  tl_happy_eyeballs_update(&self->race, now);
  return self->stream.reason;
}
