/* A listener for a dialect on UDP. An address is a client from its first sound datagram until it falls silent. */
#include <sodium.h>

#include "dialects/dialect.h"
#include "host/listen/listener.h"
#include "uv/udp.h"

enum { NEWCOMERS_PER_TICK = 64 };

typedef struct dialect_listener {
  tl_listener common;
  tl_socket *socket;
  tl_field_map map;
  tl_map senders;  /* an address's keyed hash to its sender */
  tl_map crowding; /* a network's to how many senders it has */
  uint32_t newcomers;
  uint8_t hash_key[16];
} dialect_listener;

typedef struct sender {
  dialect_listener *listener;
  tl_dialect_client *dialect_client;
  tl_local_address local;
  double heard_at;
} sender;

static void send_datagram(void *transport, const uint8_t *bytes, size_t size) {
  const sender *self = transport;
  tl_socket_reply(self->listener->socket, &self->local, &self->dialect_client->remote, bytes, size);
}

static void destroy(void *transport) {
  sender *self = transport;
  dialect_listener *listener = self->listener;
  tl_memory *memory = tl_host_memory(listener->common.host);
  tl_map_remove(&listener->senders, tl_address_hash(&self->dialect_client->remote, listener->hash_key));
  tl_map_count(memory, &listener->crowding, tl_network_hash(&self->dialect_client->remote, listener->hash_key), -1);
  tl_release(self);
}

static bool may_come(dialect_listener *listener, const tl_address *from, uint64_t network) {
  const tl_listen_options *options = &listener->common.options;
  uint32_t per_tick = options->max_handshakes ? options->max_handshakes : NEWCOMERS_PER_TICK;
  uint32_t per_address = options->max_per_address;
  if (!per_address) per_address = tl_address_is_loopback(from) ? UINT32_MAX : TL_PER_ADDRESS_DEFAULT;
  return listener->newcomers++ < per_tick && tl_map_get(&listener->crowding, network) < per_address;
}

static sender *add_sender(dialect_listener *listener, const tl_address *from) {
  static const tl_passage passage = {send_datagram, destroy, 0};
  tl_memory *memory = tl_host_memory(listener->common.host);
  uint64_t network = tl_network_hash(from, listener->hash_key);
  if (!may_come(listener, from, network) || !tl_map_reserve(memory, &listener->senders, 1) ||
      !tl_map_reserve(memory, &listener->crowding, 1))
    return NULL;
  sender *self = tl_allocate(memory, sizeof *self);
  if (!self || !(self->dialect_client = tl_dialect_client_create(&listener->map, &passage, self)))
    return tl_release(self), NULL;
  self->listener = listener;
  self->dialect_client->listener = &listener->common;
  self->dialect_client->remote = *from;
  tl_map_put(memory, &listener->senders, tl_address_hash(from, listener->hash_key), (uintptr_t)self);
  tl_map_count(memory, &listener->crowding, network, 1);
  return self;
}

static void take_datagram(void *context, const tl_address *from, const uint8_t *bytes, size_t size) {
  dialect_listener *listener = context;
  tl_host *host = listener->common.host;
  sender *self = (sender *)(uintptr_t)tl_map_get(&listener->senders, tl_address_hash(from, listener->hash_key));
  tl_host_note_read(host);
  if (size > TL_PAYLOAD_MAX || !listener->map.dialect->recognizes(bytes, size)) {
    tl_host_counters(host)->malformed++;
  } else if (!self && !(self = add_sender(listener, from))) {
    tl_host_counters(host)->denied++;
  } else {
    self->heard_at = tl_now();
    self->local = tl_socket_destination(listener->socket);
    tl_dialect_client_receive(self->dialect_client, bytes, size);
  }
}

static void update(tl_listener *common, double now) {
  ((dialect_listener *)common)->newcomers = 0;
  for (uint32_t i = 0; i < tl_dialect_client_count(common->host); i++) {
    tl_dialect_client *dialect_client = tl_dialect_client_at(common->host, i);
    if (dialect_client->listener == common &&
        now - ((sender *)dialect_client->transport)->heard_at > common->options.read_timeout)
      tl_dialect_client_drop(dialect_client, NULL);
  }
}

static tl_status open_socket(tl_listener *common, tl_address *local, tl_error *error) {
  dialect_listener *listener = (dialect_listener *)common;
  randombytes_buf(listener->hash_key, sizeof listener->hash_key);
  tl_status status = tl_field_map_init(&listener->map, common->host, common->options.dialect, error);
  return status == TL_OK ? tl_socket_open(tl_host_memory(common->host)->allocator, tl_host_loop(common->host), local,
                                          take_datagram, listener, &listener->socket, error)
                         : status;
}

static void poll_socket(tl_listener *listener) { tl_socket_poll(((dialect_listener *)listener)->socket); }

static void close_socket(tl_listener *common) {
  dialect_listener *listener = (dialect_listener *)common;
  tl_handle_close(listener->socket);
  tl_map_destroy(&listener->senders);
  tl_map_destroy(&listener->crowding);
  tl_field_map_destroy(&listener->map);
}

const tl_listener_kind tl_dialect_datagram_listener = {
    sizeof(dialect_listener), open_socket, update, NULL, close_socket, poll_socket, false};
