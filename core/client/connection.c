#include "client/connection.h"

#include "base/error.h"

/* After a pause, what arrived meanwhile is taken in within this. */
#define BACKLOG_SECONDS 0.05

tl_client_connection *tl_connection_create(const tl_client_options *options, size_t size,
                                           const tl_client_driver *driver, double (*clock)(void *context)) {
  tl_client_connection *self = tl_allocate_from(options->allocator, size);
  if (!self || !(self->client = tl_client_create(options->allocator, driver, self))) return tl_release(self), NULL;
  self->options = *options;
  self->clock = clock;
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
  return bytes && tl_token_read(bytes, token) ? TL_OK
                                              : tl_fail(error, TL_INVALID, "token: not a Tidelock connect token");
}

tl_status tl_connection_start(tl_client_connection *self, const tl_client_transport *transport,
                              const tl_public_token *token, tl_error *error) {
  uint32_t attempts = self->options.attempts ? self->options.attempts : TL_ATTEMPTS_DEFAULT;
  if (self->options.renew) self->ticket = tl_client_allow_retries(self->client, attempts, token);
  self->transport = transport;
  return open_transport(self, token, error);
}

tl_status tl_client_renew(tl_client *client, const uint8_t *bytes, tl_error *error) {
  tl_public_token token;
  if (bytes) TL_TRY(tl_connection_read_token(bytes, &token, error));
  if (!client->connection || !tl_client_accept_token(client))
    return tl_fail(error, TL_FULL, "the client is not waiting for a token");
  if (!bytes || open_transport(client->connection, &token, NULL) != TL_OK)
    tl_client_lose_link(client, bytes ? "NO_ANSWER" : "NO_TOKEN", tl_connection_now(client->connection));
  return TL_OK;
}

void tl_connection_send(void *connection, const uint8_t *bytes, size_t size) {
  tl_client_connection *self = connection;
  if (self->is_established) self->transport->send(self, bytes, size);
}

static double wake_at(tl_client_connection *self, double now) {
  self->has_paused |= tl_timeout_wake(&self->timeout, self->client, now, BACKLOG_SECONDS);
  return now;
}

double tl_connection_wake(tl_client_connection *self) { return wake_at(self, tl_connection_now(self)); }

void tl_connection_take(tl_client_connection *self, tl_stage stage, const uint8_t *bytes, size_t size, double now) {
  self->reads++;
  wake_at(self, now);
  if (stage == TL_ESTABLISHED && !self->is_established) {
    self->is_established = true;
    tl_client_gain_link(self->client, &self->timeout, self->token_timeout, self->options.transport != TL_UDP, now);
  }
  if (size) tl_client_take_packet(self->client, bytes, size, now);
  tl_timeout_hear(&self->timeout, self->client, now);
}

/* A loop runs timers before sockets, and what waited through a pause may hold the host's reason for disconnecting. */
void tl_connection_watch(tl_client_connection *self, double now) {
  if (self->has_paused && self->is_open && self->transport->poll) self->transport->poll(self);
  self->has_paused = false;
  const char *reason = self->is_open && self->transport->update ? self->transport->update(self, now) : NULL;
  if (!reason && self->is_established && tl_timeout_has_expired(&self->timeout, self->client, now))
    reason = "TIMED_OUT";
  if (reason) tl_connection_close(self, false), tl_client_lose_link(self->client, reason, now);
}

void tl_connection_keep_up(tl_client_connection *self, double now) {
  tl_connection_watch(self, now);
  if (self->client->stats.connection == TL_DISCONNECTED)
    tl_connection_close(self, true);
  else if (tl_client_wants_token(self->client, now))
    self->options.renew(self->options.context, self->client);
}
