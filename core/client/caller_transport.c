/* A client whose caller carries its packets: `send` in the options takes them out, and tl_client_receive brings them
 * in. With tl_client_open the caller supplies the clock too, so that nothing but the core is needed. */
#include "base/crypto.h"
#include "client/connection.h"

_Static_assert(TL_DATAGRAM_BYTES_MAX == TL_DATAGRAM_MAX, "the public header gives netcode's limit");

static tl_status open_attached(tl_client_connection *self, const tl_public_token *token, tl_error *error) {
  (void)token, (void)error;
  self->is_established = true;
  return TL_OK;
}

static void send_attached(tl_client_connection *self, const uint8_t *bytes, size_t size) {
  self->options.send(self->options.context, bytes, size);
}

const tl_client_transport tl_attached_transport = {.open = open_attached, .send = send_attached};

void tl_datagrams_open(tl_client_connection *self, const tl_public_token *token, tl_send_datagram *send) {
  self->netcode = (tl_netcode_client){self, send, self->ticket, self->state_id, .token = *token};
  tl_netcode_client_start(&self->netcode, tl_connection_now(self));
}

void tl_datagrams_take(void *connection, const tl_address *from, const uint8_t *bytes, size_t size) {
  tl_client_connection *self = connection;
  double now = tl_connection_now(self);
  tl_netcode_packet payload;
  if (tl_netcode_client_receive(&self->netcode, from, bytes, size, now, &payload) == TL_ACCEPTED)
    tl_connection_take(self, self->netcode.stage, payload.bytes, payload.size, now);
  else
    self->client->stats.dropped++;
}

void tl_datagrams_send(tl_client_connection *self, const uint8_t *bytes, size_t size) {
  tl_netcode_client_send(&self->netcode, bytes, size, tl_connection_now(self));
}

const char *tl_datagrams_update(tl_client_connection *self, double now) {
  tl_netcode_client_update(&self->netcode, now);
  return self->netcode.reason;
}

void tl_datagrams_close(tl_client_connection *self, bool says_goodbye) {
  if (says_goodbye) tl_netcode_client_stop(&self->netcode, tl_connection_now(self));
}

static void send_datagram(void *connection, const tl_address *to, const uint8_t *bytes, size_t size) {
  (void)to;
  send_attached(connection, bytes, size);
}

/* The caller's transport leads to one host, so the token's first address stands for that host. */
static tl_status open_datagrams(tl_client_connection *self, const tl_public_token *given, tl_error *error) {
  (void)error;
  tl_public_token token = *given;
  token.info.address_count = 1;
  tl_datagrams_open(self, &token, send_datagram);
  return TL_OK;
}

static const tl_client_transport datagram_transport = {open_datagrams, tl_datagrams_send, NULL, tl_datagrams_update,
                                                       tl_datagrams_close};

bool tl_connection_is_attached(const tl_client *client) {
  return client->connection && client->connection->options.send;
}

tl_status tl_client_receive(tl_client *client, const uint8_t *bytes, size_t size, tl_error *error) {
  if (!tl_connection_is_attached(client))
    return tl_fail(error, TL_INVALID, "only a client with send is handed packets");
  tl_client_connection *self = client->connection;
  if (self->transport == &datagram_transport) {
    if (self->is_open) tl_datagrams_take(self, self->netcode.token.info.addresses, bytes, size);
    return TL_OK;
  }
  if (size > TL_PAYLOAD_MAX)
    return tl_fail(error, TL_LIMIT, "a packet of %zu bytes is over the limit of %d", size, TL_PAYLOAD_MAX);
  if (self->is_open) tl_connection_take(self, TL_ESTABLISHED, bytes, size, tl_connection_now(self));
  return TL_OK;
}

static double pump(void *connection) {
  tl_client_connection *self = connection;
  double now = tl_connection_wake(self);
  if (self->transport == &datagram_transport) tl_connection_keep_up(self, now);
  return now;
}

static void destroy(void *connection) {
  tl_connection_close(connection, true);
  sodium_memzero(connection, sizeof(tl_client_connection));
  tl_release(connection);
}

tl_status tl_client_open(const tl_client_options *given, double (*now)(void *context), tl_client **client,
                         tl_error *error) {
  static const tl_client_driver driver = {tl_connection_send, pump, destroy};
  tl_client_options options;
  *client = NULL;
  TL_TRY(tl_options_read(&options, sizeof options, given, error));
  TL_TRY(tl_allocator_check(options.allocator, error));
  if (!options.send || !now) return tl_fail(error, TL_INVALID, "tl_client_open needs send and a clock");
  if (options.loop || options.transport || options.address || options.tls || options.trusted)
    return tl_fail(error, TL_INVALID, "tl_client_open takes no loop, transport, address, tls or trusted");
  if (options.renew && !options.token) return tl_fail(error, TL_INVALID, "renew needs a token");
  if (options.ticket && !options.token) return tl_fail(error, TL_INVALID, "a ticket needs a token");
  TL_TRY(tl_crypto_start(error));
  tl_public_token token = {0};
  if (options.token) TL_TRY(tl_connection_read_token(options.token, &token, error));
  tl_client_connection *self = tl_connection_create(&options, sizeof *self, &driver, now);
  if (!self) return tl_fail_memory(error);
  *client = self->client;
  tl_status status =
      tl_connection_start(self, options.token ? &datagram_transport : &tl_attached_transport, &token, error);
  if (status != TL_OK) tl_client_destroy(*client), *client = NULL;
  return status;
}
