#include "client/network.h"

#include "base/crypto.h"

#define UPKEEP_SECONDS (1.0 / 60)
/* A client that only listens still takes in each packet at once, but plays and answers half as often. */
#define LISTENING_UPKEEP_SECONDS (1.0 / 30)
#define LISTENING_AFTER_SECONDS 1.0

enum { TURNS_MAX = 256, DRAIN_MILLISECONDS = 2 };

static double read_clock(void *context) {
  (void)context;
  return tl_now();
}

static double upkeep_interval(tl_network_connection *self, double now) {
  tl_client *client = self->base.client;
  if (!self->base.is_established || client->playback.was_sampled || client->send.has_unsent) self->busy_at = now;
  client->playback.was_sampled = false;
  return now - self->busy_at > LISTENING_AFTER_SECONDS ? LISTENING_UPKEEP_SECONDS : UPKEEP_SECONDS;
}

static void keep_up(uv_timer_t *timer) {
  tl_network_connection *self = timer->data;
  double now = tl_connection_wake(&self->base);
  tl_timer_arm(timer, keep_up, now + upkeep_interval(self, now) - 0.001);
  if (now - self->drawn_at >= self->idle_seconds) tl_client_frame(self->base.client);
  tl_client_acknowledge(self->base.client, now);
  tl_connection_keep_up(&self->base, now);
}

static double pump(void *connection) {
  tl_network_connection *self = connection;
  for (int turn = 0; self->own_loop && turn < TURNS_MAX; turn++) {
    self->base.reads = 0;
    uv_run(self->own_loop, UV_RUN_NOWAIT);
    /* One turn drains a UDP socket. */
    if (!self->base.reads || self->base.options.transport == TL_UDP) break;
  }
  self->drawn_at = tl_connection_wake(&self->base);
  if (self->own_loop)
    tl_connection_keep_up(&self->base, self->drawn_at);
  else if (self->base.has_paused)
    tl_connection_watch(&self->base, self->drawn_at);
  return self->drawn_at;
}

bool tl_connection_repeat(tl_client *client) {
  tl_sender *sender = &client->send.stream;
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
  tl_connection_close(client->connection, false);
  tl_client_disconnect(client, "CLOSED");
}

/* The caller's loop may be in the middle of a turn, so it is left alone. */
static void drain(tl_client_connection *self) {
  if (!self->is_established) return;
  if (!self->transport->poll) return (void)tl_connection_repeat(self->client);
  while (!tl_client_drain(self->client)) {
    uv_sleep(DRAIN_MILLISECONDS);
    if (self->is_open) self->transport->poll(self);
    tl_connection_watch(self, tl_now());
  }
}

static void destroy(void *connection) {
  tl_network_connection *self = connection;
  drain(&self->base);
  tl_connection_close(&self->base, true);
  tl_handle_close(self->timer);
  tl_loop_destroy(self->own_loop);
  tl_release((void *)self->base.options.address);
  tl_release((void *)self->base.options.trusted);
  sodium_memzero(self, sizeof *self);
  tl_release(self);
}

static tl_status check_options(const tl_client_options *options, tl_error *error) {
  TL_TRY(tl_allocator_check(options->allocator, error));
  if ((unsigned)options->transport > TL_WEBSOCKET) return tl_fail(error, TL_INVALID, "transport is not known");
  if (options->transport == TL_UDP && (options->address || options->tls))
    return tl_fail(error, TL_INVALID, "address and tls are for the tcp and websocket transports");
  if (options->send && (options->token || options->transport || options->renew))
    return tl_fail(error, TL_INVALID, "a client with send takes no token, transport or renew");
  if (options->send && options->ticket) return tl_fail(error, TL_INVALID, "a ticket needs a token");
  if (options->trusted && !options->tls) return tl_fail(error, TL_INVALID, "trusted needs tls");
  return tl_crypto_start(error);
}

static tl_status start(tl_network_connection *self, const tl_client_options *options, const tl_public_token *token,
                       tl_error *error) {
  tl_client_options *own = &self->base.options;
  own->address = options->address ? tl_copy_string(options->allocator, options->address) : NULL;
  own->trusted = options->trusted ? tl_copy_string(options->allocator, options->trusted) : NULL;
  self->loop = options->loop || options->send ? options->loop : (self->own_loop = tl_loop_create(options->allocator));
  if ((!self->loop && !options->send) ||
      (options->loop && !(self->timer = tl_timer_create(options->allocator, self->loop, self))) ||
      !own->address != !options->address || !own->trusted != !options->trusted)
    return tl_fail_memory(error);
  if (self->timer) tl_timer_arm(self->timer, keep_up, 0);
  const tl_client_transport *sockets = options->transport == TL_UDP ? &tl_udp_transport : &tl_stream_transport;
  return tl_connection_start(&self->base, options->send ? &tl_attached_transport : sockets, token, error);
}

tl_status tl_connection_open(const tl_client_options *given, double idle_seconds, tl_client **client, tl_error *error) {
  static const tl_client_driver driver = {tl_connection_send, pump, destroy};
  tl_client_options options;
  tl_public_token token = {0};
  *client = NULL;
  TL_TRY(tl_options_read(&options, sizeof options, given, error));
  TL_TRY(check_options(&options, error));
  if (!options.send) TL_TRY(tl_connection_read_token(options.token, &token, error));
  tl_network_connection *self = (void *)tl_connection_create(&options, sizeof *self, &driver, read_clock);
  if (!self) return tl_fail_memory(error);
  *client = self->base.client;
  self->idle_seconds = idle_seconds;
  tl_status status = start(self, &options, &token, error);
  if (status != TL_OK) tl_client_destroy(*client), *client = NULL;
  return status;
}

tl_status tl_client_connect(const tl_client_options *options, tl_client **client, tl_error *error) {
  return tl_connection_open(options, 1, client, error);
}
