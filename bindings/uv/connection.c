/* A client on a UDP socket. */
#include "uv/connection.h"

#include <sodium.h>
#include <stdlib.h>

#include "base/error.h"
#include "client/client.h"
#include "uv/loop.h"

#define UPKEEP_SECONDS (1.0 / 60)

/* libuv reads this many datagrams at most in a turn. */
enum { READS_PER_TURN = 32, TURNS_MAX = 256 };

typedef struct connection {
  tl_client *client;
  uv_loop_t *loop, *own_loop;
  uv_timer_t *timer;
  tl_socket *sockets[2]; /* IPv4, IPv6 */
  double idle_seconds, drawn_at;
  uint64_t reads;
  tl_netcode_client netcode;
} connection;

static void send_datagram(void *context, const tl_address *to, const uint8_t *bytes, size_t size) {
  tl_socket *socket = ((connection *)context)->sockets[to->family - 1];
  if (socket) tl_socket_send(socket, to, bytes, size);
}

static void take_datagram(void *context, const tl_address *from, const uint8_t *bytes, size_t size) {
  connection *self = context;
  double now = tl_now();
  tl_opened payload;
  self->reads++;
  self->client->stats.dropped +=
      tl_netcode_client_receive(&self->netcode, from, bytes, size, now, &payload) != TL_ACCEPTED;
  if (payload.size) tl_client_receive(self->client, payload.bytes, payload.size, now);
}

static void keep_up(connection *self, double now) {
  tl_netcode_client_update(&self->netcode, now);
  if (self->netcode.stage == TL_ENDED)
    tl_client_disconnect(self->client, self->netcode.reason);
  else if (self->client->stats.connection == TL_DISCONNECTED)
    tl_netcode_client_stop(&self->netcode, now);
}

static void fire(uv_timer_t *timer) {
  connection *self = timer->data;
  double now = tl_now();
  tl_timer_arm(timer, fire, now + UPKEEP_SECONDS - 0.001);
  if (now - self->drawn_at >= self->idle_seconds) tl_client_frame(self->client);
  tl_client_acknowledge(self->client, now);
  keep_up(self, now);
}

static void port_send(void *transport, const uint8_t *bytes, size_t size) {
  tl_netcode_client_send(&((connection *)transport)->netcode, bytes, size, tl_now());
}

static double port_pump(void *transport) {
  connection *self = transport;
  for (int turn = 0; self->own_loop && turn < TURNS_MAX; turn++) {
    self->reads = 0;
    uv_run(self->own_loop, UV_RUN_NOWAIT);
    if (self->reads < READS_PER_TURN) break;
  }
  self->drawn_at = tl_now();
  if (self->own_loop) keep_up(self, self->drawn_at);
  return self->drawn_at;
}

static void port_close(void *transport) {
  connection *self = transport;
  tl_netcode_client_stop(&self->netcode, tl_now());
  tl_handle_close(self->timer);
  tl_handle_close(self->sockets[0]);
  tl_handle_close(self->sockets[1]);
  tl_loop_destroy(self->own_loop);
  sodium_memzero(self, sizeof *self);
  free(self);
}

static bool is_loopback(const tl_address *address) {
  static const uint8_t six[16] = {[15] = 1};
  return address->family == 1 ? address->bytes[0] == 127 : !memcmp(address->bytes, six, sizeof six);
}

/* A client of a host on this machine is not reachable from outside either. */
static tl_status open_sockets(connection *self, tl_error *error) {
  const tl_grant *grant = &self->netcode.token.grant;
  tl_status status = TL_OK;
  for (uint16_t family = 1; family <= 2; family++) {
    bool is_used = false, stays_local = true;
    for (uint32_t i = 0; i < grant->address_count; i++)
      if (grant->addresses[i].family == family) is_used = true, stays_local &= is_loopback(&grant->addresses[i]);
    if (!is_used) continue;
    tl_address local = {.family = family};
    if (stays_local) tl_address_parse(family == 1 ? "127.0.0.1:0" : "[::1]:0", &local, NULL);
    status = tl_socket_open(self->loop, &local, take_datagram, self, &self->sockets[family - 1], error);
  }
  return self->sockets[0] || self->sockets[1] ? TL_OK : status;
}

static tl_status start(connection *self, const tl_client_options *options, tl_error *error) {
  if (!options->token || !tl_token_read(options->token, &self->netcode.token))
    return tl_fail(error, TL_INVALID, "token: not a Tidelock connect token");
  if (sodium_init() < 0) return tl_fail(error, TL_IO, "libsodium cannot start");
  self->loop = options->loop ? options->loop : (self->own_loop = tl_loop_create());
  if (!self->loop || (options->loop && !(self->timer = tl_timer_create(self->loop, self))))
    return tl_fail_memory(error);
  TL_TRY(open_sockets(self, error));
  self->netcode.context = self;
  self->netcode.send = send_datagram;
  tl_netcode_client_start(&self->netcode, tl_now());
  if (self->timer) tl_timer_arm(self->timer, fire, 0);
  return TL_OK;
}

tl_status tl_connection_open(const tl_client_options *given, double idle_seconds, tl_client **client, tl_error *error) {
  static const tl_client_port port = {port_send, port_pump, port_close};
  tl_client_options options;
  TL_TRY(tl_options_read(&options, sizeof options, given, error));
  connection *self = calloc(1, sizeof *self);
  *client = self ? tl_client_create(&port, self) : NULL;
  if (!*client) return free(self), tl_fail_memory(error);
  self->client = *client;
  self->idle_seconds = idle_seconds;
  tl_status status = start(self, &options, error);
  if (status != TL_OK) tl_client_destroy(*client), *client = NULL;
  return status;
}

tl_status tl_client_connect(const tl_client_options *options, tl_client **client, tl_error *error) {
  return tl_connection_open(options, 1, client, error);
}
