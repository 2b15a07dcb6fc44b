/* The listeners for dialects: one for TCP and WebSocket, and one for UDP. */
#include <sodium.h>

#include "dialects/endpoint.h"
#include "uv/segments.h"
#include "uv/udp.h"

/* Messages a second. It is well above the actor protocol's own limit, since what is over this one gets no answer. */
enum { RATE_DEFAULT = 1000 };

typedef struct dialect_listener {
  tl_listener common;
  tl_dialect_endpoint *endpoint;
  tl_channel_server *server; /* for TCP and WebSocket */
  /* For UDP: */
  tl_socket *socket;
  tl_map clients;     /* by the keyed hash of their address */
  tl_map per_network; /* how many clients there are, by the keyed hash of their network */
  uint32_t newcomers; /* on this tick */
  uint8_t hash_key[16];
} dialect_listener;

/* Steps through the listener's clients that have not ended. Start with an index of 0. */
static void *next_client(const tl_listener *listener, uint32_t *index) {
  for (tl_dialect_client *client; (client = tl_dialect_client_at(listener->host, (*index)++));)
    if (client->endpoint->listener == listener && !client->has_ended) return client;
  return NULL;
}

static void close_listener(tl_listener *common) {
  dialect_listener *listener = (dialect_listener *)common;
  tl_channel_server_close(listener->server);
  tl_handle_close(listener->socket);
  tl_map_destroy(&listener->clients);
  tl_map_destroy(&listener->per_network);
  tl_dialect_endpoint_destroy(listener->endpoint);
}

/* TCP and WebSocket: each connection is a client. */

/* Without BACKLOG_MAX, the answers to a client that sends but does not read would pile up until its write timeout. */
enum { BACKLOG_MAX = 64 << 20, FRAMING_BYTES = 4 };

typedef struct dialect_stream {
  tl_dialect_client client;
  tl_channel *channel; /* NULL once it is lost */
  double pinged_at;    /* or when it connected */
  bool awaits_pong;
  /* For a dialect that is paced: */
  uint64_t sent;       /* bytes so far */
  tl_ring ends;        /* the value of `sent` after each message that has yet to be delivered */
  double delivered_at; /* when a message was last delivered, or none was waiting */
} dialect_stream;

static void send_on_stream(tl_dialect_client *client, const uint8_t *bytes, size_t size) {
  dialect_stream *self = (dialect_stream *)client;
  if (tl_channel_backlog(self->channel) > BACKLOG_MAX || !tl_channel_send(self->channel, bytes, size))
    return tl_dialect_client_drop(client, "too much waits for it to read");
  if (!client->endpoint->dialect->is_paced) return;
  if (!tl_ring_reserve(client->memory, &self->ends, uint64_t, 1))
    return tl_dialect_client_drop(client, TL_DIALECT_NO_MEMORY);
  *tl_ring_at(&self->ends, uint64_t, self->ends.tail++) = self->sent += FRAMING_BYTES + size;
}

static void close_stream(tl_dialect_client *client) {
  tl_channel_close(((dialect_stream *)client)->channel);
  tl_release(((dialect_stream *)client)->ends.items);
}

static void *accept_channel(void *listener, tl_channel *channel, const tl_address *remote) {
  static const tl_dialect_transport transport = {sizeof(dialect_stream), send_on_stream, close_stream, FRAMING_BYTES};
  dialect_stream *self = (void *)tl_dialect_client_create(((dialect_listener *)listener)->endpoint, &transport);
  if (!self) return NULL;
  self->client.remote = *remote;
  self->channel = channel;
  self->pinged_at = self->delivered_at = tl_now();
  return self;
}

static void lose_channel(void *stream, tl_channel_fault fault, const char *cause) {
  ((dialect_stream *)stream)->channel = NULL;
  tl_dialect_client_drop(stream, fault == TL_CHANNEL_LOST ? NULL : cause);
}

static void take_pong(void *stream) {
  dialect_stream *self = stream;
  if (self->awaits_pong && self->client.session) tl_session_set_rtt(self->client.session, tl_now() - self->pinged_at);
  self->awaits_pong = false;
}

static void follow_delivery(dialect_stream *self, double now) {
  tl_ring *ends = &self->ends;
  uint64_t first = ends->head, waiting = first == ends->tail ? 0 : tl_channel_undelivered(self->channel);
  while (ends->head != ends->tail && *tl_ring_at(ends, uint64_t, ends->head) + waiting <= self->sent) ends->head++;
  self->client.pace.undelivered = ends->tail - ends->head;
  if (ends->head != first || !waiting) self->delivered_at = now;
}

/* A paced client is sent too little to fill the system's buffer, so the channel's own write timeout would never pass.
 * That is why it is checked here too. */
static void watch_stream(dialect_stream *self, const tl_listen_options *options, double now) {
  tl_channel_settle(self->channel);
  tl_player_of(self->client.session)->is_blocked = tl_channel_backlog(self->channel) > 0;
  follow_delivery(self, now);
  double since_ping = now - self->pinged_at;
  if (fmax(now - self->delivered_at, self->awaits_pong ? since_ping : 0) > options->write_timeout)
    tl_dialect_client_drop(&self->client, "it has not read its messages within write_timeout");
  if (self->awaits_pong || since_ping < options->ping_interval || options->transport != TL_WEBSOCKET) return;
  self->awaits_pong = true;
  self->pinged_at = now;
  tl_channel_ping(self->channel);
}

static void update_streams(tl_listener *listener, double now) {
  dialect_stream *self;
  for (uint32_t i = 0; (self = next_client(listener, &i));)
    if (self->client.session)
      watch_stream(self, &listener->options, now);
    else if (now - self->pinged_at > listener->options.read_timeout)
      tl_dialect_client_drop(&self->client, "it did not join within read_timeout");
}

static void flush_streams(tl_listener *listener) {
  dialect_stream *self;
  for (uint32_t i = 0; (self = next_client(listener, &i));) tl_channel_flush(self->channel);
}

static void poll_streams(tl_listener *listener) {
  dialect_stream *self;
  for (uint32_t i = 0; (self = next_client(listener, &i));) tl_channel_poll(self->channel);
}

static tl_status open_server(tl_listener *common, tl_address *local, tl_error *error) {
  dialect_listener *listener = (dialect_listener *)common;
  TL_TRY(tl_dialect_endpoint_create(common->host, common, common->options.dialect, &listener->endpoint, error));
  tl_channel_server_options options = tl_listener_channel_options(common);
  options.config.is_text = listener->endpoint->dialect->is_text;
  options.config.has_single_reads = listener->endpoint->dialect->has_single_reads;
  /* Under TLS a reader gets a record whole, however many segments it took. */
  if (options.config.has_single_reads && !options.certificate)
    listener->endpoint->update_max = TL_SEGMENT_BYTES - FRAMING_BYTES;
  options.hooks = (tl_channel_hooks){accept_channel, tl_dialect_client_receive, lose_channel, take_pong};
  return tl_channel_listen(tl_host_loop(common->host), local, &options, &listener->server, error);
}

static const tl_listener_kind stream_kind = {sizeof(dialect_listener), open_server,  update_streams, flush_streams,
                                             close_listener,           poll_streams, false};

/* UDP: an address is a client from its first well-formed datagram until it falls silent. */

enum { NEWCOMERS_PER_TICK = 64 };

typedef struct dialect_udp_client {
  tl_dialect_client client;
  tl_local_address local; /* where its last datagram arrived, which is where replies must come from */
  double heard_at;
} dialect_udp_client;

static void send_datagram(tl_dialect_client *client, const uint8_t *bytes, size_t size) {
  const dialect_listener *listener = (dialect_listener *)client->endpoint->listener;
  tl_socket_reply(listener->socket, &((dialect_udp_client *)client)->local, &client->remote, bytes, size);
}

static void forget_address(tl_dialect_client *client) {
  dialect_listener *listener = (dialect_listener *)client->endpoint->listener;
  tl_map_remove(&listener->clients, tl_address_hash(&client->remote, listener->hash_key));
  tl_map_count(client->memory, &listener->per_network, tl_network_hash(&client->remote, listener->hash_key), -1);
}

static bool has_room(dialect_listener *listener, const tl_address *from, uint64_t network) {
  const tl_listen_options *options = &listener->common.options;
  uint32_t per_tick = options->max_handshakes ? options->max_handshakes : NEWCOMERS_PER_TICK;
  uint32_t per_address = options->max_per_address;
  if (!per_address) per_address = tl_address_is_loopback(from) ? UINT32_MAX : TL_PER_ADDRESS_DEFAULT;
  return listener->newcomers++ < per_tick && tl_map_get(&listener->per_network, network) < per_address;
}

/* NULL if the address is new, and there is no room for it. */
static dialect_udp_client *find_or_add(dialect_listener *listener, const tl_address *from) {
  static const tl_dialect_transport transport = {sizeof(dialect_udp_client), send_datagram, forget_address, 0};
  uint64_t key = tl_address_hash(from, listener->hash_key), known = tl_map_get(&listener->clients, key);
  if (known) return (dialect_udp_client *)(uintptr_t)known;
  tl_memory *memory = tl_host_memory(listener->common.host);
  uint64_t network = tl_network_hash(from, listener->hash_key);
  if (!has_room(listener, from, network)) return NULL;
  if (!tl_map_reserve(memory, &listener->clients, 1) || !tl_map_reserve(memory, &listener->per_network, 1)) return NULL;
  tl_dialect_client *client = tl_dialect_client_create(listener->endpoint, &transport);
  if (!client) return NULL;
  client->remote = *from;
  tl_map_put(memory, &listener->clients, key, (uintptr_t)client);
  tl_map_count(memory, &listener->per_network, network, 1);
  return (dialect_udp_client *)client;
}

static void take_datagram(void *context, const tl_address *from, const uint8_t *bytes, size_t size) {
  dialect_listener *listener = context;
  tl_host *host = listener->common.host;
  dialect_udp_client *self;
  tl_host_note_read(host);
  if (size > TL_PAYLOAD_MAX || !listener->endpoint->dialect->recognizes(bytes, size)) {
    tl_host_counters(host)->malformed++;
  } else if (!(self = find_or_add(listener, from))) {
    tl_host_counters(host)->denied++;
  } else {
    self->heard_at = tl_now();
    self->local = tl_socket_destination(listener->socket);
    tl_dialect_client_receive(&self->client, bytes, size);
  }
}

static void update_socket(tl_listener *listener, double now) {
  ((dialect_listener *)listener)->newcomers = 0;
  dialect_udp_client *self;
  for (uint32_t i = 0; (self = next_client(listener, &i));)
    if (now - self->heard_at > listener->options.read_timeout) tl_dialect_client_drop(&self->client, NULL);
}

static void poll_socket(tl_listener *listener) { tl_socket_poll(((dialect_listener *)listener)->socket); }

static tl_status open_socket(tl_listener *common, tl_address *local, tl_error *error) {
  dialect_listener *listener = (dialect_listener *)common;
  randombytes_buf(listener->hash_key, sizeof listener->hash_key);
  TL_TRY(tl_dialect_endpoint_create(common->host, common, common->options.dialect, &listener->endpoint, error));
  return tl_socket_open(tl_host_memory(common->host)->allocator, tl_host_loop(common->host), local, take_datagram,
                        listener, &listener->socket, error);
}

static const tl_listener_kind datagram_kind = {sizeof(dialect_listener), open_socket, update_socket, NULL,
                                               close_listener,           poll_socket, false};

tl_status tl_dialect_listen(tl_host *host, tl_listen_options *options, const char **bound, tl_error *error) {
  const tl_dialect_kind *dialect = tl_dialect_of(options->dialect);
  if (!dialect) return tl_fail(error, TL_INVALID, "dialect is not known");
  if (!tl_host_settings(host)->admit)
    return tl_fail(error, TL_INVALID, "the %s format has no credentials, so the game needs an admit function",
                   dialect->name);
  if (options->key || options->guests || options->public_address || options->token_lifetime != 0)
    return tl_fail(error, TL_INVALID,
                   "a dialect has no tokens, so it takes no key, guests, public_address or token_lifetime");
  if (options->transport && options->transport != dialect->transport)
    return tl_fail(error, TL_INVALID, "the %s format does not go over that transport", dialect->name);
  options->transport = dialect->transport;
  if (!options->max_message) options->max_message = dialect->message_max;
  if (!options->max_rate) options->max_rate = RATE_DEFAULT;
  if (options->read_timeout == 0) options->read_timeout = 10;
  const tl_listener_kind *kind = options->transport == TL_UDP ? &datagram_kind : &stream_kind;
  return tl_host_add_listener(host, kind, *options, bound, error);
}
