/* A client on a real network: its upkeep, and its attempts to connect. */
#include "client/connection.h"

#include "base/crypto.h"
#include "base/error.h"
#include "client/transport.h"

#define UPKEEP_SECONDS (1.0 / 60)
/* A client that only listens still takes in each packet at once, but plays and answers half as often. */
#define LISTENING_UPKEEP_SECONDS (1.0 / 30)
#define LISTENING_AFTER_SECONDS 1.0
#define BACKLOG_SECONDS 0.05

enum { TURNS_MAX = 256, DRAIN_MILLISECONDS = 2 };

static void begin_turn(tl_dialler *self, double now) {
  self->has_paused |= tl_silence_turn(&self->silence, self->client, now, BACKLOG_SECONDS);
}

void tl_dialler_take(tl_dialler *self, tl_stage stage, const uint8_t *bytes, size_t size, double now) {
  self->reads++;
  begin_turn(self, now);
  if (stage == TL_ESTABLISHED && !self->is_established) {
    self->is_established = true;
    tl_silence_start(&self->silence, self->timeout, self->options.transport != TL_UDP, now);
    tl_client_gain_link(self->client);
  }
  if (size) tl_client_take_packet(self->client, bytes, size, now);
  tl_silence_hear(&self->silence, self->client, now);
}

static void close_route(tl_dialler *self, bool says_goodbye) {
  if (self->is_open) self->route->close(self, says_goodbye);
  self->is_open = self->is_established = false;
}

static tl_status open_route(tl_dialler *self, const tl_public_token *token, tl_error *error) {
  self->is_open = true;
  self->timeout = token->info.timeout;
  tl_status status = self->route->open(self, token, error);
  if (status != TL_OK) close_route(self, false);
  return status;
}

static void poll_route(tl_dialler *self) {
  if (self->is_open && self->route->poll) self->route->poll(self);
}

/* A loop runs timers before sockets, and what waited through a pause may hold the host's last words. */
static void watch_route(tl_dialler *self, double now) {
  if (self->has_paused) poll_route(self);
  self->has_paused = false;
  const char *ending = self->is_open ? self->route->update(self, now) : NULL;
  if (!ending && self->is_established && tl_silence_has_timed_out(&self->silence, self->client, now))
    ending = "TIMED_OUT";
  if (ending) close_route(self, false), tl_client_lose_link(self->client, ending, now);
}

static void keep_up(tl_dialler *self, double now) {
  watch_route(self, now);
  if (self->client->stats.connection == TL_DISCONNECTED)
    close_route(self, true);
  else if (tl_client_wants_token(self->client, now))
    self->options.renew(self->options.context, self->client);
}

static double upkeep_interval(tl_dialler *self, double now) {
  if (!self->is_established || self->client->was_sampled || self->client->messages.has_news) self->busy_at = now;
  self->client->was_sampled = false;
  return now - self->busy_at > LISTENING_AFTER_SECONDS ? LISTENING_UPKEEP_SECONDS : UPKEEP_SECONDS;
}

static void fire(uv_timer_t *timer) {
  tl_dialler *self = timer->data;
  double now = tl_now();
  begin_turn(self, now);
  tl_timer_arm(timer, fire, now + upkeep_interval(self, now) - 0.001);
  if (now - self->drawn_at >= self->idle_seconds) tl_client_frame(self->client);
  tl_client_acknowledge(self->client, now);
  keep_up(self, now);
}

static void port_send(void *transport, const uint8_t *bytes, size_t size) {
  tl_dialler *self = transport;
  if (self->is_established) self->route->send(self, bytes, size);
}

static double port_pump(void *transport) {
  tl_dialler *self = transport;
  for (int turn = 0; self->own_loop && turn < TURNS_MAX; turn++) {
    self->reads = 0;
    uv_run(self->own_loop, UV_RUN_NOWAIT);
    /* One turn drains a UDP socket. */
    if (!self->reads || self->options.transport == TL_UDP) break;
  }
  self->drawn_at = tl_now();
  begin_turn(self, self->drawn_at);
  if (self->own_loop)
    keep_up(self, self->drawn_at);
  else if (self->has_paused)
    watch_route(self, self->drawn_at);
  return self->drawn_at;
}

bool tl_connection_repeat(tl_client *client) {
  tl_sender *sender = &client->messages.sender;
  for (int copies = 0; !tl_client_drain(client);) {
    if (tl_sender_has_work(sender))
      uv_sleep(DRAIN_MILLISECONDS);
    else if (++copies == TL_DRAIN_COPIES)
      return true;
    else
      tl_sender_expire(sender, INT64_MAX);
  }
  return false;
}

void tl_connection_detach(tl_client *client) {
  close_route(client->transport, false);
  tl_client_disconnect(client, "CLOSED");
}

/* The caller's loop may be in the middle of a turn, so it is left alone. */
static void drain(tl_dialler *self) {
  if (!self->is_established) return;
  if (!self->route->poll) return (void)tl_connection_repeat(self->client);
  while (!tl_client_drain(self->client)) {
    uv_sleep(DRAIN_MILLISECONDS);
    poll_route(self);
    watch_route(self, tl_now());
  }
}

static void port_close(void *transport) {
  tl_dialler *self = transport;
  drain(self);
  close_route(self, true);
  tl_handle_close(self->timer);
  tl_loop_destroy(self->own_loop);
  tl_release((void *)self->options.address);
  tl_release((void *)self->options.trusted);
  sodium_memzero(self, sizeof *self);
  tl_release(self);
}

static const tl_client_port port = {port_send, port_pump, port_close};

static tl_status read_token(const uint8_t *bytes, tl_public_token *token, tl_error *error) {
  return bytes && tl_token_read(bytes, token) ? TL_OK
                                              : tl_fail(error, TL_INVALID, "token: not a Tidelock connect token");
}

static tl_status check_options(const tl_client_options *options, tl_error *error) {
  TL_TRY(tl_allocator_check(options->allocator, error));
  if ((unsigned)options->transport > TL_WEBSOCKET) return tl_fail(error, TL_INVALID, "transport is not known");
  if (options->transport == TL_UDP && (options->address || options->tls))
    return tl_fail(error, TL_INVALID, "address and tls are for the tcp and websocket transports");
  if (options->send && (options->token || options->transport || options->renew))
    return tl_fail(error, TL_INVALID, "a client with send takes no token, transport or renew");
  if (options->trusted && !options->tls) return tl_fail(error, TL_INVALID, "trusted needs tls");
  return tl_crypto_start(error);
}

static tl_status start(tl_dialler *self, const tl_client_options *options, tl_error *error) {
  const tl_allocator *allocator = self->client->memory.allocator;
  tl_public_token token = {0};
  if (!options->send) TL_TRY(read_token(options->token, &token, error));
  self->options = *options;
  self->options.address = options->address ? tl_copy_string(allocator, options->address) : NULL;
  self->options.trusted = options->trusted ? tl_copy_string(allocator, options->trusted) : NULL;
  self->loop = options->loop || options->send ? options->loop : (self->own_loop = tl_loop_create(options->allocator));
  if ((!self->loop && !options->send) ||
      (options->loop && !(self->timer = tl_timer_create(options->allocator, self->loop, self))) ||
      !self->options.address != !options->address || !self->options.trusted != !options->trusted)
    return tl_fail_memory(error);
  if (options->renew)
    self->ticket =
        tl_client_allow_retries(self->client, options->attempts ? options->attempts : TL_ATTEMPTS_DEFAULT, &token);
  self->route = options->send ? &tl_caller_route : options->transport == TL_UDP ? &tl_datagram_route : &tl_stream_route;
  if (self->timer) tl_timer_arm(self->timer, fire, 0);
  return open_route(self, &token, error);
}

tl_status tl_connection_open(const tl_client_options *given, double idle_seconds, tl_client **client, tl_error *error) {
  tl_client_options options;
  *client = NULL;
  TL_TRY(tl_options_read(&options, sizeof options, given, error));
  TL_TRY(check_options(&options, error));
  tl_dialler *self = tl_allocate_from(options.allocator, sizeof *self);
  *client = self ? tl_client_create(options.allocator, &port, self) : NULL;
  if (!*client) return tl_release(self), tl_fail_memory(error);
  self->client = *client;
  self->idle_seconds = idle_seconds;
  tl_status status = start(self, &options, error);
  if (status != TL_OK) tl_client_destroy(*client), *client = NULL;
  return status;
}

tl_status tl_client_connect(const tl_client_options *options, tl_client **client, tl_error *error) {
  return tl_connection_open(options, 1, client, error);
}

bool tl_connection_is_attached(const tl_client *client) {
  return client->port == &port && ((const tl_dialler *)client->transport)->options.send;
}

tl_status tl_client_receive(tl_client *client, const uint8_t *bytes, size_t size, tl_error *error) {
  tl_dialler *self = client->transport;
  if (!tl_connection_is_attached(client))
    return tl_fail(error, TL_INVALID, "only a client with send is handed packets");
  if (size > TL_PAYLOAD_MAX)
    return tl_fail(error, TL_LIMIT, "a packet of %zu bytes is over the limit of %d", size, TL_PAYLOAD_MAX);
  if (self->is_open) tl_dialler_take(self, TL_ESTABLISHED, bytes, size, tl_now());
  return TL_OK;
}

tl_status tl_client_renew(tl_client *client, const uint8_t *bytes, tl_error *error) {
  tl_public_token token;
  if (bytes) TL_TRY(read_token(bytes, &token, error));
  if (client->port != &port || !tl_client_accept_token(client))
    return tl_fail(error, TL_FULL, "the client is not waiting for a token");
  if (!bytes || open_route(client->transport, &token, NULL) != TL_OK)
    tl_client_lose_link(client, bytes ? "NO_ANSWER" : "NO_TOKEN", tl_now());
  return TL_OK;
}
